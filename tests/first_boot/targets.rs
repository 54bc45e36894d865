//! What the actions that mount one filesystem say when they are given something else.

use tinplate_rig::ActionRun;

use super::host::Host;
use super::layouts::{self, Partition};
use crate::fixture::Fixture;
use crate::process::Running;

impl Host<'_> {
    /// writefile, cexec and archive2disk, each set to do something small on `device`.
    fn mounting_actions(&self, device: &str) -> [ActionRun; 3] {
        self.sh("mkdir -p empty; tar -cf a.tar empty");
        [
            self.action("writefile").set("DEST_DISK", device).set("DEST_PATH", "/a"),
            self.action("cexec").set("BLOCK_DEVICE", device).set("CMD_LINE", "/action --version"),
            self.action("archive2disk")
                .set("DEST_DISK", device)
                .set("ARCHIVE_URL", "a.tar")
                .set("INSECURE_NO_TARFILE_CHECKSUM_VERIFICATION", "1"),
        ]
        .map(|run| run.set("FS_TYPE", "ext4"))
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_target_on_lvm_is_refused_with_lvm_as_the_reason() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    layouts::write_disk(
        host,
        "disk",
        &[
            Partition::new(1, 4).named("boot").filled_by("mke2fs -q -t ext4 part"),
            Partition::new(2, 16).of_type(layouts::LVM),
        ],
    );
    let disk = host.attach("disk");
    // These keep lvm to the test's own device, and away from the kernel's device mapper.
    let isolation = format!(
        "--devices {disk}p2 --driverloaded n --nolocking --config 'backup {{backup=0 archive=0}} global {{activation=0}}'"
    );
    host.sh(&format!("export LVM_SYSTEM_DIR=$PWD; lvm vgcreate {isolation} vg_main {disk}p2; lvm lvcreate {isolation} -an -Zn -L 8M -n lv_root vg_main"));
    // These wait for the node, so they wait together.
    let waiting = host.mounting_actions("/dev/vg_main/lv_root").map(Running::start);
    for run in
        host.mounting_actions(&format!("{disk}p2")).into_iter().chain(host.mounting_actions(&disk))
    {
        run.fails_with(&["LVM2_member", "vgchange"]);
    }
    host.userdata2disk(&disk, "#!").fails_with(&["partition 2 (LVM2_member)", "vgchange"]);
    for running in waiting {
        running.wait().assert_failed_with(&["there is LVM on", "partition 2", "vgchange"]);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_late_node_is_waited_for_and_a_whole_disk_is_explained() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    layouts::ubuntu(host, "disk");
    let disk = host.attach("disk");
    for run in host.mounting_actions("late").into_iter().chain([host.userdata2disk("late", "#!")]) {
        let mut running = Running::start(run);
        running.wait_for_line(&["retrying", "late does not exist"]);
        host.sh(&format!("cp -a {disk}p1 late"));
        running.wait().assert_succeeded();
        host.sh("rm late");
    }
    for run in host.mounting_actions(&disk) {
        run.fails_with(&[
            "is a whole disk",
            "partition 1 (cloudimg-rootfs, ext4)",
            "partition 15 (UEFI, vfat)",
        ]);
    }
    for run in host.mounting_actions(&disk) {
        run.set("PARTITION", "16").succeeds();
    }
    for run in host.mounting_actions("LABEL=BOOT") {
        run.succeeds();
    }
    assert_eq!(host.sh_on(&format!("{disk}p16"), "ls -d a empty | xargs"), "a empty");
    host.assert_released(&format!("{disk}p16"));
}
