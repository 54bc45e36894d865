//! Zeroing in the moments when a disk would wait for its source.

use std::io::Write;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use tinplate_rig::data::{MIB, is_all, noise, write_used_disk};
use tinplate_rig::{Finished, LoopDevice, Nginx, needs};

use crate::fixture::Fixture;

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_images_far_end_is_zeroed_while_the_source_stalls_and_nothing_past_it() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    let zeros = |mib| vec![0; mib * MIB];
    fixture.put(
        "raw",
        [noise(1, 6 * MIB), zeros(40), noise(2, 3 * MIB + 512), zeros(50), noise(3, 999)].concat(),
    );
    fixture.sh("zstd -q raw; mkfifo pipe");
    let disk = LoopDevice::without_write_zeroes(fixture, 128 * MIB).unwrap();
    write_used_disk(&disk.file, 128).unwrap();
    let run = fixture.action("image2disk").set("IMG_URL", "pipe").set("DEST_DISK", &disk.path);
    let child = run.set("VERIFY_WRITE", "true").spawn().unwrap();

    let (packed, device) = (fixture.get("raw.zst"), std::fs::File::open(&disk.path).unwrap());
    let mut pipe = std::fs::File::options().write(true).open(fixture.path("pipe")).unwrap();
    pipe.write_all(&packed[..5 * MIB]).unwrap();
    let (mut probe, deadline) = ([1; 512], Instant::now() + Duration::from_secs(60));
    // Data is yet to come for this place.
    while !is_all(&probe, 0) {
        assert!(Instant::now() < deadline, "the disk stayed idle");
        std::thread::sleep(Duration::from_millis(20));
        device.read_exact_at(&mut probe, 47 * MIB as u64).unwrap();
    }
    pipe.write_all(&packed[5 * MIB..]).unwrap();
    drop((pipe, device));

    let finished = Finished::from(child.wait_with_output());
    finished.assert_succeeded();
    let (raw, found) = (fixture.get("raw"), std::fs::read(&disk.path).unwrap());
    assert!(found.starts_with(&raw) && is_all(&found[raw.len()..127 * MIB], 0xff));
}

/// The table lies behind the data, and the data in no order, so two passes give it piecemeal.
#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn early_zeros_spare_the_data_of_a_qcow2_that_comes_slowly_and_out_of_order() {
    let fixture = &Fixture::new();
    if !needs::root() {
        return;
    }
    fixture.sh("qemu-img create -f qcow2 -o cluster_size=4096 file 100M
            qemu-io -c 'write -P 1 90M 1M' -c 'write -P 2 0 2M' -c 'write -P 3 45M 1M' -c 'write -P 4 5M 9k' file
            qemu-img snapshot -c old file; qemu-io -c 'write -P 5 89M 64k' file; qemu-img resize file 140M
            qemu-img convert -O raw file raw");
    let nginx = Nginx::start(fixture, "sendfile off; limit_rate 6m;").unwrap();
    let disk = fixture.loop_device("disk", 160, 4096);
    let run =
        fixture.action("image2disk").set("IMG_URL", nginx.url("file")).set("DEST_DISK", &disk.path);
    run.set("VERIFY_WRITE", "true").succeeds().assert_logged(&["read once more"]);
    fixture.assert_written("a slow qcow2");
    assert!(is_all(&fixture.get("disk")[140 * MIB..159 * MIB], 0xff));
}
