//! A target for the actions that write what they fetch into a filesystem.

use tinplate_rig::{ActionRun, LoopDevice, paths, sandbox};

use crate::fixture::Fixture;

/// A loop device with one filesystem, for the actions that write files.
pub struct Filesystem<'a> {
    fixture: &'a Fixture,
    device: LoopDevice<'a>,
}

impl<'a> Filesystem<'a> {
    /// An empty ext4 in the file `name`.
    pub fn new(fixture: &'a Fixture, name: &str) -> Self {
        fixture.sh(&format!("mke2fs -q -t ext4 -b 4096 -I 256 {name} 16M"));
        Self { fixture, device: LoopDevice::attach(fixture, name, 512).unwrap() }
    }

    /// A disk with only the partition that userdata2disk knows Bottlerocket by.
    pub fn bottlerocket(fixture: &'a Fixture) -> Self {
        fixture.sh("truncate -s 10M disk; sgdisk -n 1:1M:+8M -c 1:BOTTLEROCKET-PRIVATE disk
            mke2fs -q -t ext4 -E offset=1048576 disk 8M");
        let device = LoopDevice::attach(fixture, "disk", 512).unwrap();
        fixture.sh(&format!("partx --update {}", device.path));
        Self { fixture, device }
    }

    /// userdata2disk, set to fetch `url`.
    pub fn user_data(&self, url: &str) -> ActionRun {
        self.action("userdata2disk").set("USER_DATA_URL", url).set("NODE_MAC", "52:54:00:00:00:01")
    }

    /// The action `name`, which sees no other disk.
    pub fn action(&self, name: &str) -> ActionRun {
        let disks = std::slice::from_ref(&self.device);
        let run = sandbox::action(self.fixture, &paths::built(name).unwrap(), disks);
        run.set("DEST_DISK", &self.device.path)
    }

    /// writefile, set to write `/file`.
    pub fn write_file(&self) -> ActionRun {
        self.action("writefile").set("DEST_PATH", "/file")
    }

    /// The content of the file at `path`, read without mounting.
    pub fn read(&self, path: &str) -> Vec<u8> {
        self.fixture.sh(&format!("debugfs -R 'cat {path}' {} >content", self.device.path));
        self.fixture.get("content")
    }
}
