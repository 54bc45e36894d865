//! Loop devices as targets, checked with sgdisk, wipefs and strace.

mod aliases;
mod logical;
mod udev;

use std::os::unix::fs::{FileExt, FileTypeExt, OpenOptionsExt};

use tinplate_rig::data::{MIB, is_all, noise};
use tinplate_rig::scripted::{Reply, Server};
use tinplate_rig::{ActionRun, needs, paths};

use crate::fixture::{Fixture, O_EXCL};

/// image2disk, set to write `url` to `target` as it is.
fn write(fixture: &Fixture, url: &str, target: &str) -> ActionRun {
    fixture.action("image2disk").set("IMG_URL", url).set("DEST_DISK", target)
}

/// The disk's GUID, and each partition's place, type, GUID and name.
fn layout(fixture: &Fixture, disk: &str) -> String {
    fixture.sh(&format!("sfdisk -d {disk} 2>/dev/null | sed -n '/^label-id/p; s/.* : //p'"))
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_disk_in_use_is_refused_with_its_user() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    fixture.make_gpt_image(512);
    let disk = fixture.loop_device("disk", 64, 512);
    let path = &disk.path;
    write(fixture, "raw", path).succeeds();
    // The mount is in a namespace of its own, so that it cannot outlive the test. The comparisons
    // leave out the mounted partition, from 1 to 9 MiB, which the kernel may write to.
    let binary = paths::built("image2disk").unwrap();
    let script = format!(
        "mke2fs -qF -t ext4 {path}p1; mkdir point
             unshare -m sh -ec 'mount {path}p1 point; sync; cp disk before
                 IMG_URL=raw DEST_DISK={path} \"$0\" || echo exit $?; cmp -i 9M disk before; cmp -n 1M disk before' {binary:?}"
    );
    let log = fixture.sh(&script);
    let expected =
        format!("{path} is in use: {path}p1 is mounted at {}", fixture.path("point").display());
    assert!(log.contains(&expected) && log.ends_with("exit 1"), "{log}");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_disk_is_held_from_before_the_first_byte_arrives() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    let disk = fixture.loop_device("disk", 8, 512);
    let path = disk.path.clone();
    // The server gives the image only if it finds the disk claimed.
    let server = Server::start(move |_| {
        let claim = std::fs::File::options().read(true).custom_flags(O_EXCL).open(&path);
        Reply::new(if claim.is_err() { 200 } else { 403 }, noise(1, MIB))
    })
    .unwrap();
    write(fixture, &server.url("a"), &disk.path).succeeds();
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_partition_works_as_the_target() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    fixture.make_gpt_image(512);
    let disk = fixture.loop_device("disk", 64, 512);
    write(fixture, "raw", &disk.path).succeeds();
    let before = fixture.get("disk");
    fixture.sh("mke2fs -q -t ext4 -L fresh filesystem 8M");
    write(fixture, "filesystem", &format!("{}p1", disk.path)).succeeds();
    let after = fixture.get("disk");
    // The partition runs from 1 to 9 MiB, and nothing else has changed.
    assert!(after == [&before[..MIB], &fixture.get("filesystem"), &before[9 * MIB..]].concat());
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_image_for_another_sector_size_is_refused() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    for (image, other) in [(512, 4096), (4096, 512)] {
        fixture.make_gpt_image(image);
        fixture.sh("zstd -qf raw; qemu-img convert -c -O qcow2 raw raw.qcow2");
        let wrong = fixture.loop_device("disk", 64, other);
        for file in ["raw", "raw.zst", "raw.qcow2"] {
            let sizes = [format!("made for {image}-byte"), format!("has {other}-byte")];
            write(fixture, file, &wrong.path).fails_with(&[&sizes[0], &sizes[1]]);
        }
        fixture.assert_untouched();
        let right = fixture.loop_device(&format!("right-{image}"), 64, image);
        write(fixture, "raw.zst", &right.path).set("VERIFY_WRITE", "true").succeeds();
        assert!(fixture.sh(&format!("sgdisk -v {}", right.path)).contains("No problems found"));
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn old_signatures_at_the_end_are_removed() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    fixture.make_image(32);
    let disk = fixture.loop_device("disk", 256, 512);
    fixture.sh(&format!("sgdisk -Z {0} || true; sgdisk -n 1:0:0 {0}", disk.path));
    let device = std::fs::File::options().write(true).open(&disk.path).unwrap();
    let end = 256 * MIB as u64;
    // md's metadata 1.0: the magic number, the version, and at byte 144 its own sector.
    let raid = [
        &0xa92b_4efc_u32.to_le_bytes()[..],
        &1_u32.to_le_bytes(),
        &[0; 136],
        &(end / 512 - 16).to_le_bytes(),
    ];
    device.write_all_at(&raid.concat(), end - 8192).unwrap();
    // ZFS: the magic numbers of uberblocks, in the second halves of the last two labels.
    for slot in 0..8 {
        for label in [end - (512 << 10), end - (256 << 10)] {
            device
                .write_all_at(&0x00ba_b10c_u64.to_le_bytes(), label + (128 << 10) + slot * 1024)
                .unwrap();
        }
    }
    device.sync_all().unwrap();
    drop(device);
    let signatures = || {
        fixture.sh(&format!("wipefs --noheadings --output TYPE {} | sort -u | xargs", disk.path))
    };
    assert_eq!(signatures(), "PMBR gpt linux_raid_member zfs_member");
    write(fixture, "raw", &disk.path).succeeds();
    assert_eq!(signatures(), "");
    assert!(is_all(&fixture.get("disk")[255 * MIB..], 0));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_backup_gpt_moves_to_the_end_and_nodes_appear() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    fixture.make_gpt_image(512);
    let disk = fixture.loop_device("disk", 256, 512);
    let path = &disk.path;
    // An earlier install with three partitions, whose third node must go.
    fixture.sh("truncate -s 256M old; sgdisk -n 1:0:+1M -n 2:0:+1M -n 3:0:0 old");
    write(fixture, "old", path).succeeds();
    write(fixture, "raw", path).succeeds();
    let report = fixture.sh(&format!("sgdisk -v {path}"));
    assert!(report.contains("No problems found"), "{report}");
    assert!(layout(fixture, "raw").contains("name=\"META\""));
    assert_eq!(layout(fixture, path), layout(fixture, "raw"));
    assert!(fixture.get("disk")[MIB..31 * MIB] == fixture.get("raw")[MIB..31 * MIB]);
    let is_node = |number| {
        std::fs::metadata(format!("{path}p{number}"))
            .is_ok_and(|metadata| metadata.file_type().is_block_device())
    };
    assert_eq!([1, 2, 3].map(is_node), [true, true, false]);
    fixture.sh(&format!("cmp -n 16M -i 0:9M {path}p2 raw"));

    write(fixture, "raw", path).set("FIX_GPT", "false").succeeds();
    fixture.assert_written("FIX_GPT=false");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_table_shows_early_that_an_image_is_too_large_or_truncated() {
    let fixture = &Fixture::new();
    fixture.sh("truncate -s 65M big; sgdisk -n 1:0:+1M big; gzip big");
    fixture.image2disk("big.gz").fails_with(&["partition table", "too large", "65.0 MiB"]);
    fixture.assert_untouched();
    fixture.make_gpt_image(512);
    fixture.sh("head -c 20M raw >cut; gzip -k cut");
    fixture.image2disk("cut").fails_with(&["truncated", "20.0 MiB", "25.0 MiB"]);
    fixture.assert_untouched();
    fixture.image2disk("cut.gz").fails_with(&["truncated"]);
    fixture.assert_not_bootable("a truncated image");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_old_install_elsewhere_is_warned_of_and_wiped_only_when_named() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    let [disk, twin, talos] =
        ["disk", "twin", "talos"].map(|name| fixture.loop_device(name, 40, 512));
    fixture.make_gpt_image(512);
    write(fixture, "raw", &talos.path).succeeds();
    // The image is made anew, so only `twin` shares its GUID with what `disk` gets.
    fixture.make_gpt_image(512);
    write(fixture, "raw", &twin.path).succeeds();
    // The warning about the disk at `path`, or nothing.
    let warning = |log: &str, path: &str| {
        let mut about =
            log.lines().filter(|line| line.contains("WARN") && line.contains(&format!("{path} (")));
        about.next().unwrap_or_default().to_owned()
    };
    let log = write(fixture, "raw", &disk.path).succeeds().log;
    assert!(warning(&log, &twin.path).contains("same GUID"), "{log}");
    assert!(warning(&log, &talos.path).contains("old Talos install (META)"), "{log}");

    let before = fixture.get("talos");
    let log = write(fixture, "raw", &disk.path).set("WIPE_DISKS", &twin.path).succeeds().log;
    assert_eq!(warning(&log, &twin.path), "");
    assert_eq!(fixture.sh(&format!("wipefs {0}; ls {0}p* 2>/dev/null || true", twin.path)), "");
    assert!(fixture.get("talos") == before);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_kernel_sees_direct_writes_zero_outs_and_the_first_mib_last() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    fixture.put("raw", [noise(1, 2 * MIB), vec![0; 40 * MIB], noise(2, MIB)].concat());
    let disk = fixture.loop_device("disk", 64, 512);
    let path = &disk.path;
    let binary = paths::built("image2disk").unwrap();
    // sed leaves one call a line, without its process, descriptor, buffer and result.
    let trace = fixture.sh(&format!(
        "IMG_URL=raw DEST_DISK={path} strace -f -qq -s 0 -o trace -P {path} \
                 -e openat,fcntl,pwrite64,fsync,ioctl {binary:?} >/dev/null
             sed -nE 's/^[0-9]+ +//; s/ +=.*//; s/\\([0-9]+(, (\"\"\\.\\.\\., )?)?/(/; /O_EXCL|F_SETFL|write|sync|ZERO/p' trace"
    ));
    let calls: Vec<_> = trace.lines().collect();
    assert!(calls[0].contains("O_EXCL") && calls[1].contains("O_DIRECT"), "{trace}");
    let after_opening = &calls[2..];

    // The zero-outs fall where the disk happens to be idle, so they are checked apart.
    let (zero_outs, others): (Vec<&str>, Vec<&str>) =
        after_opening.iter().partition(|call| call.contains("BLKZEROOUT"));
    let write_mib = |number: usize| format!("pwrite64({MIB}, {})", number * MIB);
    let sync = || "fsync()".to_owned();
    let up_to_the_data = [
        // The old tables go first, at the start and at the end.
        write_mib(0),
        sync(),
        write_mib(63),
        sync(),
        // Then comes the image's data, without its first MiB.
        write_mib(1),
        write_mib(42),
    ];
    // The first MiB makes the disk bootable, so it follows when all else is synced.
    let after_the_data = [sync(), write_mib(63), sync(), write_mib(0), sync()];
    let expected = [&up_to_the_data[..], &after_the_data].concat();
    assert_eq!(others[..expected.len()], expected, "{trace}");
    // Every zero-out comes before the sync of the data.
    let ending = &after_opening[up_to_the_data.len() + zero_outs.len()..];
    assert_eq!(ending[..after_the_data.len()], after_the_data, "{trace}");

    // A zero-out ends with `[offset, length])`.
    let length = |call: &&str| {
        let last_word = call.rsplit(' ').next().unwrap();
        last_word.trim_end_matches("])").parse::<usize>().unwrap()
    };
    assert_eq!(zero_outs.iter().map(length).sum::<usize>(), 40 * MIB, "{trace}");
    fixture.assert_written("a traced run");
}
