//! Actions beside udev, whose part the tests play: its locks, its rereads and its links.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;

use tinplate_rig::{ActionRun, LoopDevice, needs, paths};

use super::write;
use crate::fixture::{Fixture, O_EXCL};
use crate::process::Running;

/// Makes `raw`, which has the filesystems `old` and `new name`, and a disk that holds it.
fn imaged_disk(fixture: &Fixture) -> LoopDevice<'_> {
    fixture.sh("truncate -s 10M raw disk; sgdisk -n 1:1M:+4M -n 2:5M:+4M -c 2:second raw
        mke2fs -qF -t ext4 -L old -E offset=1048576,nodiscard raw 4M
        mke2fs -qF -t ext4 -L 'new name' -E offset=5242880,nodiscard raw 4M");
    let disk = LoopDevice::attach(fixture, "disk", 512).unwrap();
    write(fixture, "raw", &disk.path).succeeds();
    disk
}

/// Starts `run`, calls `release` once it has logged all of `words` in a line, and expects success.
#[track_caller]
fn succeeds_after(run: ActionRun, words: &[&str], release: impl FnOnce()) {
    let mut running = Running::start(run);
    running.wait_for_line(words);
    release();
    running.wait().assert_succeeded();
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_locked_disk_is_waited_for_and_opened_for_writing_once() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let disk = imaged_disk(fixture);
    let path = &disk.path;
    // udev holds a shared lock while it probes a disk.
    let probing = File::open(path).unwrap();
    probing.lock_shared().unwrap();
    let binary = paths::built("image2disk").unwrap();
    let traced = ActionRun(fixture.shell(&format!(
        "IMG_URL=raw DEST_DISK={path} strace -f -qq -o trace -P {path} -e open,openat {binary:?}"
    )));
    succeeds_after(traced, &["waiting up to 40", path], || probing.unlock().unwrap());
    // Each close after opening for writing would make udev probe again.
    assert_eq!(fixture.sh("grep -c O_RDWR trace"), "1");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_device_that_another_process_has_claimed_is_waited_for() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let disk = imaged_disk(fixture);
    let partition = format!("{}p1", disk.path);
    let writefile = fixture.action("writefile").set("DEST_DISK", &partition).set("DEST_PATH", "/a");
    let holder = format!("process {}", std::process::id());
    for (run, held) in [(writefile, &partition), (write(fixture, "raw", &disk.path), &disk.path)] {
        let claim = File::options().read(true).custom_flags(O_EXCL).open(held).unwrap();
        succeeds_after(run, &["waiting", &holder], || drop(claim));
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_partition_that_a_reread_has_removed_is_waited_for() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let disk = imaged_disk(fixture);
    let path = &disk.path;
    fixture.make_image(1);
    // udev holds an exclusive lock while it removes the partitions and adds them again.
    let rereading = File::open(path).unwrap();
    rereading.lock().unwrap();
    fixture.sh(&format!("partx --delete {path}"));
    succeeds_after(write(fixture, "raw", &format!("{path}p2")), &["waiting", path], || {
        fixture.sh(&format!("partx --add {path}"));
        rereading.unlock().unwrap();
    });
    fixture.sh(&format!("cmp -n 1M raw {path}p2"));
}

/// `action` with a /dev that has only `disk`, and the links that are in the directory `links`.
fn with_links(fixture: &Fixture, action: &str, disk: &LoopDevice) -> ActionRun {
    let path = &disk.path;
    let name = path.trim_start_matches("/dev/");
    let binary = paths::built(action).unwrap();
    let mut run = ActionRun(fixture.shell(&format!(
        "mkdir -p dev links; exec unshare --mount bash -O nullglob -ec '
            mount -t tmpfs tmpfs dev; cp -a {path} {path}p* dev; mkdir dev/disk
            mount --bind links dev/disk; mount --rbind dev /dev
            mount -t tmpfs tmpfs /sys/block; ln -s ../devices/virtual/block/{name} /sys/block
            exec {binary:?}'"
    )));
    run.0.stdout(std::process::Stdio::piped());
    run
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_link_that_is_stale_or_late_leads_to_the_right_device() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let disk = imaged_disk(fixture);
    let path = &disk.path;
    let uuid = fixture.sh(&format!("blkid -p -o value -s UUID {path}p2"));
    fixture.sh(&format!(
        r"mkdir -p links/{{by-id,by-label,by-partlabel}}
          ln -s {path}p1 'links/by-label/new\x20name'; ln -s {path}p1 links/by-partlabel/second"
    ));
    // The first two links lead to the wrong partition, and the third does not exist yet.
    let links = [r"by-label/new\x20name", "by-partlabel/second", &format!("by-uuid/{uuid}")];
    for (index, link) in links.iter().enumerate() {
        let run = with_links(fixture, "writefile", &disk).set("DEST_PATH", format!("/file{index}"));
        run.set("DEST_DISK", format!("/dev/disk/{link}")).succeeds();
    }
    let count_files = |number: u8| {
        fixture.sh(&format!("debugfs -R 'ls -p' {path}p{number} | grep -c /file || true"))
    };
    assert_eq!([1, 2].map(count_files), ["0", "3"]);

    // Copies of these nodes would go stale, since new partitions may get other numbers.
    fixture.sh(&format!("partx --delete {path}"));
    let run = with_links(fixture, "image2disk", &disk).set("IMG_URL", "raw");
    succeeds_after(run.set("DEST_DISK", "/dev/disk/by-id/late"), &["retrying", "late"], || {
        fixture.sh(&format!("ln -s {path} links/by-id/late"));
    });
}
