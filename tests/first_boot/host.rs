//! The machine on which these tests run their actions.

use std::ops::Deref;
use std::os::unix::fs::OpenOptionsExt;

use tinplate_rig::{ActionRun, LoopDevice, needs, paths, sandbox};
use tinplate_vm::process::shell_quote;

use crate::fixture::{Fixture, O_EXCL};

/// The address of the machine's network card.
pub const MAC: &str = "52:54:00:12:34:56";

/// A machine whose disks are loop devices. Its actions see no others.
pub struct Host<'a> {
    pub fixture: &'a Fixture,
    pub disks: Vec<LoopDevice<'a>>,
}

impl Deref for Host<'_> {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        self.fixture
    }
}

impl<'a> Host<'a> {
    /// A machine with no disks yet. Without root it is `None`, and the test is reported as skipped.
    pub fn new(fixture: &'a Fixture) -> Option<Self> {
        needs::root().then(|| Self { fixture, disks: Vec::new() })
    }

    /// Makes the file `name` a disk, with nodes for its partitions, and gives its path.
    pub fn attach(&mut self, name: &str) -> String {
        let disk = LoopDevice::attach(self.fixture, name, 512).unwrap();
        let path = disk.path.clone();
        self.disks.push(disk);
        // This fails on a disk without a table.
        let _ = self.run(&format!("partx --add {path}"));
        path
    }

    /// A disk that is one ext4 filesystem, with what is in the directory `files`.
    pub fn attach_ext4(&mut self, name: &str) -> String {
        self.sh(&format!("mkdir -p files; mke2fs -q -t ext4 -b 4096 -I 256 -d files {name} 32M"));
        self.attach(name)
    }

    /// The action `name`, in a sandbox whose /dev has only the disks that are attached now.
    pub fn action(&self, name: &str) -> ActionRun {
        sandbox::action(self.fixture, &paths::built(name).unwrap(), &self.disks)
    }

    /// userdata2disk, set to put `user_data` on `disk`.
    pub fn userdata2disk(&self, disk: &str, user_data: &str) -> ActionRun {
        self.put("user-data", user_data);
        self.action("userdata2disk")
            .set("DEST_DISK", disk)
            .set("USER_DATA_URL", "user-data")
            .set("NODE_MAC", MAC)
    }

    /// Fills the directory `files` with a system that has no /dev, /proc, /sys or /run.
    pub fn busybox_system(&self) {
        let busybox =
            self.tools.sysroots.iter().find_map(|root| root.program("busybox").ok()).unwrap();
        self.put("files/etc/passwd", "root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/:/bin/sh\n");
        self.put("files/etc/group", "root:x:0:\n");
        self.sh(&format!("mkdir files/bin; cp {busybox:?} files/bin; for name in $(files/bin/busybox --list); do [ $name = busybox ] || echo $name; done | xargs -I@ ln -s busybox files/bin/@"));
    }

    /// cexec, set to run `script` in the system on `device`.
    pub fn in_chroot(&self, device: &str, script: &str) -> ActionRun {
        let run = self
            .action("cexec")
            .set("BLOCK_DEVICE", device)
            .set("FS_TYPE", "ext4")
            .set("CHROOT", "y");
        run.set("DEFAULT_INTERPRETER", "sh -ec").set("CMD_LINE", script)
    }

    /// writefile, set to put `path` itself into the file `path`.
    pub fn write_own_path(&self, device: &str, path: &str) -> ActionRun {
        self.action("writefile")
            .set("DEST_DISK", device)
            .set("DEST_PATH", path)
            .set("CONTENTS", path)
    }

    /// archive2disk, set to unpack all of the directory `archive` with its checksum.
    pub fn unpack_archive(&self, device: &str) -> ActionRun {
        self.sh("tar -C archive --sort=name -cf archive.tar .");
        self.action("archive2disk")
            .set("DEST_DISK", device)
            .set("ARCHIVE_URL", "archive.tar")
            .set("TARFILE_CHECKSUM", self.sha256("archive.tar"))
    }

    /// Runs `script` in the tree that the kernel makes of `mounts`. Each is the arguments of a
    /// `mount`, which end with the path in the system.
    #[track_caller]
    pub fn sh_as_booted(&self, mounts: &[String], script: &str) -> String {
        let mut commands = String::new();
        for mount in mounts {
            let (arguments, point) = mount.rsplit_once(' ').unwrap();
            commands += &format!("mkdir -p mounted{point}; mount {arguments} mounted{point}\n");
        }
        let script = shell_quote(format!("{commands}cd mounted; {script}"));
        self.sh(&format!("unshare --mount bash -euo pipefail -c {script}"))
    }

    /// Runs `script` at the top of the filesystem on `device`.
    #[track_caller]
    pub fn sh_on(&self, device: &str, script: &str) -> String {
        let script = shell_quote(format!("mount {device} mounted; cd mounted; {script}"));
        self.sh(&format!("mkdir -p mounted; unshare --mount bash -euo pipefail -c {script}"))
    }

    /// Asserts that nothing has `device` mounted, in any namespace.
    #[track_caller]
    pub fn assert_unmounted(&self, device: &str) {
        // Only a device that nothing has mounted can be claimed.
        std::fs::File::options().read(true).custom_flags(O_EXCL).open(device).unwrap();
    }

    /// Asserts that nothing has `device` mounted, and that its ext4 is clean.
    #[track_caller]
    pub fn assert_released(&self, device: &str) {
        self.assert_unmounted(device);
        let header = self.sh(&format!("debugfs -R 'stats -h' {device}"));
        assert!(header.contains("has_journal") && !header.contains("needs_recovery"), "{header}");
    }
}
