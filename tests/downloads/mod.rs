//! Documents, sums files and busy servers, as every action that fetches meets them.

mod encoding;
mod retry_after;
mod secrets;
mod sums;

use tinplate_rig::{ActionRun, LoopDevice, paths, sandbox};

use crate::bench::Bench;

/// A loop device with one filesystem, for the actions that write files.
struct Filesystem<'a> {
    bench: &'a Bench,
    device: LoopDevice<'a>,
}

impl<'a> Filesystem<'a> {
    /// An empty ext4 in the file `name`.
    fn new(bench: &'a Bench, name: &str) -> Self {
        bench.sh(&format!("mke2fs -q -t ext4 -b 4096 -I 256 {name} 16M"));
        Self { bench, device: LoopDevice::attach(bench, name, 512).unwrap() }
    }

    /// A disk with only the partition that userdata2disk knows Bottlerocket by.
    fn bottlerocket(bench: &'a Bench) -> Self {
        bench.sh("truncate -s 10M disk; sgdisk -n 1:1M:+8M -c 1:BOTTLEROCKET-PRIVATE disk
            mke2fs -q -t ext4 -E offset=1048576 disk 8M");
        let device = LoopDevice::attach(bench, "disk", 512).unwrap();
        bench.sh(&format!("partx --update {}", device.path));
        Self { bench, device }
    }

    /// userdata2disk, set to fetch `url`.
    fn user_data(&self, url: &str) -> ActionRun {
        self.action("userdata2disk").set("USER_DATA_URL", url).set("NODE_MAC", "52:54:00:00:00:01")
    }

    /// The action `name`, which sees no other disk.
    fn action(&self, name: &str) -> ActionRun {
        let disks = std::slice::from_ref(&self.device);
        let run = sandbox::action(self.bench, &paths::built(name).unwrap(), disks);
        run.set("DEST_DISK", &self.device.path)
    }

    /// writefile, set to write `/file`.
    fn write_file(&self) -> ActionRun {
        self.action("writefile").set("DEST_PATH", "/file")
    }

    fn read(&self, path: &str) -> Vec<u8> {
        self.bench.sh(&format!("debugfs -R 'cat {path}' {} >content", self.device.path));
        self.bench.get("content")
    }
}
