//! `WIPE_DISKS` and `IMG_URL` that reach the target by another way.

use tinplate_rig::{LoopDevice, needs};

use super::write;
use crate::fixture::Fixture;

/// A loop device over `backing`, with more options for losetup.
fn attach<'a>(fixture: &'a Fixture, options: &str, backing: &str) -> LoopDevice<'a> {
    LoopDevice::attach(fixture, &format!("{options} {backing}"), 512).unwrap()
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn wipe_disks_never_damages_the_image() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    fixture.sh("truncate -s 6M raw; sgdisk -n 1:1M:+2M -n 2:3M:+2M raw; truncate -s 16M disk");
    // Five devices that all lead to the file `disk`.
    let whole = attach(fixture, "", "disk");
    let second = attach(fixture, "", "disk");
    let stacked = attach(fixture, "", &whole.path);
    let front = attach(fixture, "--sizelimit 8M", "disk");
    let back = attach(fixture, "--offset 8M", "disk");
    let partition = format!("{}p2", whole.path);
    let write_and_wipe = |target: &str, wiped: &str| {
        write(fixture, "raw", target).set("WIPE_DISKS", wiped).set("FIX_GPT", "false")
    };

    // Both start at the same byte of the file, so the wipe is skipped.
    for (target, wiped) in [
        ("disk", &*whole.path),
        (&whole.path, "disk"),
        (&whole.path, &second.path),
        (&stacked.path, "disk"),
        (&front.path, &whole.path),
    ] {
        fixture.sh("fallocate --punch-hole -l 16M disk");
        write_and_wipe(target, wiped).succeeds().assert_logged(&["skipping", wiped]);
        fixture.assert_written(&format!("{target} with {wiped}"));
    }

    // They overlap in another way, so nothing is written.
    let before = fixture.get("disk");
    for (target, wiped) in [
        ("disk", &*back.path),
        (&back.path, "disk"),
        ("disk", &partition),
        (&whole.path, &partition),
        (&partition, &second.path),
    ] {
        write_and_wipe(target, wiped).fails_with(&["WIPE_DISKS", "shares its storage"]);
    }
    write(fixture, "disk", &whole.path).fails_with(&["are the same"]);
    assert!(fixture.get("disk") == before);

    // Two parts of one file that do not overlap are two disks.
    write_and_wipe(&front.path, &back.path).succeeds().assert_logged(&["cleared", &back.path]);
    fixture.assert_written("the front, with the back wiped");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_alias_of_the_target_is_not_reported_as_an_old_install() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    fixture.sh("truncate -s 6M raw disk; sgdisk -n 1:0:0 raw");
    let lower = attach(fixture, "", "disk");
    let upper = attach(fixture, "", &lower.path);
    let log = write(fixture, "raw", &upper.path).succeeds().log;
    assert!(!log.contains("WIPE_DISKS"), "{log}");
}
