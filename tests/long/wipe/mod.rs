//! wipedisk and `RELEASE_DISK` in a virtual machine, where the real mdadm, lvm2 and wipefs make
//! the layouts and judge the results.

use tinplate_rig::paths;
use tinplate_vm::debian::{SUITE, Sysroot};
use tinplate_vm::{Initramfs, Installer};

use crate::checkout;
use crate::fixture::Fixture;
use crate::run_in_vm;
use crate::wipe::kill;
use crate::workflow::{Step, template, write_hardware, write_image_archive};

const PACKAGES: [&str; 6] = ["busybox-static", "fdisk", "lvm2", "mdadm", "nvme-cli", "util-linux"];
const PROGRAMS: [&str; 5] = ["lvm", "mdadm", "nvme", "sfdisk", "wipefs"];
const MODULES: [&str; 6] = ["dm_mod", "linear", "raid0", "raid1", "raid10", "raid456"];

/// Makes `tools.tar`: the image `tools`, which runs the file `script`. It has the file `raw` too, a disk image.
fn make_container_image(fixture: &Fixture, script: &str) {
    let kernel = Installer::prepare().unwrap().packages;
    let mut modules = Initramfs::new(&kernel, "").unwrap();
    modules.modules(&MODULES).unwrap();
    modules.write(&fixture.path("modules.cpio")).unwrap();
    let packages = Sysroot::of("wipe-judges", SUITE, &PACKAGES).unwrap();
    let mut programs = Initramfs::new(&packages, "").unwrap();
    for program in PROGRAMS {
        programs.program(program).unwrap();
    }
    programs.write(&fixture.path("programs.cpio")).unwrap();
    let read = |name| checkout::read(&format!("tests/long/wipe/{name}"));
    fixture.put("script", [read("common.sh"), read(script)].concat());
    fixture.put("system/old", "from the image");
    let dist = paths::tested();
    fixture.sh(&format!(
        "truncate -s 6M raw; sgdisk -n 1:1M:+4M raw
         mke2fs -qF -t ext4 -d system -E offset=1048576,nodiscard raw 4M
         mkdir root; bsdtar -xf modules.cpio -C root; bsdtar -xf programs.cpio -C root
         cp raw script {dist:?}/{{image2disk,wipedisk,writefile}} root
         tar -cf layer.tar -C root ."
    ));
    write_image_archive(fixture, "tools.tar", &["tools:latest"], &["/bin/sh", "-e", "/script"]);
}

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn nothing_comes_back_in_an_array_of_any_level_that_is_made_again() {
    let fixture = &Fixture::new();
    make_container_image(fixture, "levels.sh");
    write_hardware(fixture, &["/dev/vda", "/dev/vdb", "/dev/vdc", "/dev/vdd"], "");
    fixture.sh("truncate -s 24M a b c d");
    let options = "--hardware hardware.json --load tools.tar --disk a --disk b --disk c --disk d";
    let finished =
        run_in_vm::run(fixture, &template(&[Step::new("tools", "timeout: 1800")]), options);
    finished.assert_succeeded();
    finished.assert_logged(&["passed: --level 1", "passed: --level 10", "passed: nested"]);

    // The machine has left its nested arrays in the files.
    let listing = fixture.action("wipedisk").set("DISKS", "a,b,c,d").set("DRY_RUN", "true");
    listing.succeeds().assert_logged(&["swap in the volume nested/last"]);
    kill::assert_a_rerun_finishes(fixture, &["a", "b", "c", "d"]);
    assert_eq!(fixture.sh("grep -laE 'SWAPSPACE2|LABELONE|EFI PART' a b c d || true"), "");
}

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn a_busy_machine_is_provisioned_again_and_at_last_wiped_by_the_shipped_template() {
    let fixture = &Fixture::new();
    make_container_image(fixture, "busy.sh");
    write_hardware(fixture, &["/dev/vda", "/dev/vdb", "/dev/vdc", "/dev/nvme0n1"], "");
    fixture.sh("truncate -s 48M a b; truncate -s 16M c");
    // The script comes first in the template's own task, so that one boot does for both.
    let shipped = fixture.sh(&format!("{:?} new wipe", paths::built("tinplate").unwrap()));
    let script = "    actions:\n      - {name: script, image: tools, timeout: 1800}\n";
    let options = "--hardware hardware.json --load tools.tar --disk a --disk b --disk c \
        --drive bus=virtio --drive bus=virtio --drive bus=virtio --drive bus=nvme,size=16M \
        --drive controller=3,size=16M";
    let template = shipped.replace("    actions:\n", script).replace("1200", "3000");
    let finished = run_in_vm::run(fixture, &template, options);
    finished.assert_succeeded();
    finished.assert_logged(&[
        "passed: refusals",
        "passed: provisioned again",
        "passed: nvme-format",
        "passed: all",
        "passed: WIPE_DISKS",
        "stopped the array /dev/md0",
        "found ext4 in the volume old/root",
        "erased /dev/vda (serial disk0) by signatures",
        "The installer is gone (reboot: Power down)",
    ]);
    let left = "wipefs a b c; grep -laE 'LABELONE|EFI PART|lost\\+found' b c || true";
    assert_eq!(fixture.sh(left), "");
}
