//! userdata2disk, writefile, cexec and archive2disk, and the templates that use them.

mod archive2disk;
mod cexec;
mod cloud_init;
mod join;
mod layouts;
mod targets;
mod templates;
mod userdata2disk;
mod workflow;
mod writefile;

use std::ops::Deref;

use tinplate_rig::{ActionRun, LoopDevice, needs, paths, sandbox};
use tinplate_vm::process::shell_quote;

use crate::fixture::Fixture;

/// A machine whose disks are loop devices. Its actions see no others.
pub struct Host<'a> {
    fixture: &'a Fixture,
    disks: Vec<LoopDevice<'a>>,
}

impl Deref for Host<'_> {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        self.fixture
    }
}

impl<'a> Host<'a> {
    /// A machine with no disks yet. Without root it is `None`, and the test is reported as skipped.
    fn new(fixture: &'a Fixture) -> Option<Self> {
        needs::root().then(|| Self { fixture, disks: Vec::new() })
    }

    /// Makes the file `name` a disk, with nodes for its partitions, and gives its path.
    fn plug(&mut self, name: &str) -> String {
        let disk = LoopDevice::attach(self.fixture, name, 512).unwrap();
        let path = disk.path.clone();
        self.disks.push(disk);
        // This fails on a disk without a table.
        let _ = self.run(&format!("partx --add {path}"));
        path
    }

    /// A disk that is one ext4 filesystem, with what is in the directory `files`.
    fn filesystem(&mut self, name: &str) -> String {
        self.sh(&format!("mkdir -p files; mke2fs -q -t ext4 -b 4096 -I 256 -d files {name} 32M"));
        self.plug(name)
    }

    fn action(&self, name: &str) -> ActionRun {
        sandbox::action(self.fixture, &paths::built(name).unwrap(), &self.disks)
    }

    /// Runs `script` at the top of the filesystem on `device`.
    #[track_caller]
    fn inside(&self, device: &str, script: &str) -> String {
        let script = shell_quote(format!("mount {device} mounted; cd mounted; {script}"));
        self.sh(&format!("mkdir -p mounted; unshare --mount bash -euo pipefail -c {script}"))
    }

    /// Asserts that nothing has `device` mounted, in any namespace, and that its ext4 is clean.
    #[track_caller]
    fn assert_released(&self, device: &str) {
        use std::os::unix::fs::OpenOptionsExt;
        const O_EXCL: i32 = 0o200;
        std::fs::File::options().read(true).custom_flags(O_EXCL).open(device).unwrap();
        let header = self.sh(&format!("debugfs -R 'stats -h' {device}"));
        assert!(header.contains("has_journal") && !header.contains("needs_recovery"), "{header}");
    }
}
