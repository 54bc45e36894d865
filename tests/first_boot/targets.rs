//! What the actions that mount one filesystem say when they are given something else.

use std::io::{BufRead, BufReader};

use tinplate_rig::ActionRun;

use super::{Host, layouts};
use crate::fixture::Fixture;

impl Host<'_> {
    /// writefile, cexec and archive2disk, each set to do something small on `device`.
    fn each_on(&self, device: &str) -> [ActionRun; 3] {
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
    layouts::disk(
        host,
        "disk",
        &[(1, 4, "boot", "8300", "mke2fs -q -t ext4 part"), (2, 16, "", "8e00", "")],
    );
    let disk = host.plug("disk");
    let only = format!(
        "--devices {disk}p2 --driverloaded n --nolocking --config 'backup {{backup=0 archive=0}} global {{activation=0}}'"
    );
    host.sh(&format!("export LVM_SYSTEM_DIR=$PWD; lvm vgcreate {only} vg_main {disk}p2; lvm lvcreate {only} -an -Zn -L 8M -n lv_root vg_main"));
    // These wait for the node, so they wait together.
    let waiting = host.each_on("/dev/vg_main/lv_root").map(|run| run.spawn().unwrap());
    for run in host.each_on(&format!("{disk}p2")).into_iter().chain(host.each_on(&disk)) {
        run.fails_with(&["LVM2_member", "vgchange"]);
    }
    host.configure(&disk, "#!").fails_with(&["partition 2 (LVM2_member)", "vgchange"]);
    for child in waiting {
        tinplate_rig::Finished::from(child.wait_with_output()).assert_failed_with(&[
            "there is LVM on",
            "partition 2",
            "vgchange",
        ]);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_late_node_is_waited_for_and_a_whole_disk_is_explained() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    layouts::ubuntu(host, "disk");
    let disk = host.plug("disk");
    for run in host.each_on("late").into_iter().chain([host.configure("late", "#!")]) {
        let mut child = run.spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(
            lines.any(|line| line.contains("retrying") && line.contains("late does not exist"))
        );
        host.sh(&format!("cp -a {disk}p1 late"));
        let rest: String = lines.collect();
        assert!(child.wait().unwrap().success(), "{rest}");
        host.sh("rm late");
    }
    for run in host.each_on(&disk) {
        run.fails_with(&[
            "is a whole disk",
            "partition 1 (cloudimg-rootfs, ext4)",
            "partition 15 (UEFI, vfat)",
        ]);
    }
    for run in host
        .each_on(&disk)
        .map(|run| run.set("PARTITION", "16"))
        .into_iter()
        .chain(host.each_on("LABEL=BOOT"))
    {
        run.succeeds();
    }
    assert_eq!(host.inside(&format!("{disk}p16"), "ls -d a empty | xargs"), "a empty");
    host.assert_released(&format!("{disk}p16"));
}
