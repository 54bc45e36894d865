//! The ways to name one filesystem to the actions that write into it.

use tinplate_rig::ActionRun;

use super::host::Host;
use super::layouts;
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
fn a_late_node_is_waited_for_and_a_partition_is_named_by_number_or_label() {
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
        run.set("PARTITION", "16").succeeds();
    }
    for run in host.mounting_actions("LABEL=BOOT") {
        run.succeeds();
    }
    assert_eq!(host.sh_on(&format!("{disk}p16"), "ls -d a empty | xargs"), "a empty");
    host.assert_released(&format!("{disk}p16"));
}
