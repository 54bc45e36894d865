//! A work directory with the steps that many tests share.

use std::ffi::OsStr;
use std::ops::Deref;

use tinplate_rig::data::{self, MIB, is_all};
use tinplate_rig::{ActionRun, LoopDevice, WorkDir, paths};

pub const DISK_MIB: usize = 64;

pub struct Fixture(WorkDir);

impl Deref for Fixture {
    type Target = WorkDir;

    fn deref(&self) -> &WorkDir {
        &self.0
    }
}

impl Fixture {
    pub fn new() -> Self {
        Self(WorkDir::new().unwrap())
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.run(script).unwrap()
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn get(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Makes the file `raw`: data, text and zeros, with no partition table.
    pub fn make_image(&self, mib: usize) {
        self.put("raw", data::image(1, mib * MIB));
    }

    /// Makes the file `raw`: 32 MiB with two partitions in a GPT for `sector_size`.
    pub fn make_gpt_image(&self, sector_size: u32) {
        self.put("raw", [vec![0; MIB], data::image(2, 30 * MIB), vec![0; MIB]].concat());
        self.sh(&format!(r"printf 'g\nn\n\n\n+8M\nn\n\n\n+16M\nx\nn\n2\nMETA\nr\nw\n' | fdisk -b {sector_size} raw"));
    }

    pub fn loop_device(&self, name: &str, mib: usize, sector_size: u32) -> LoopDevice<'_> {
        LoopDevice::used(self, name, mib, sector_size).unwrap()
    }

    /// A built action that runs in this directory.
    pub fn action(&self, name: &str) -> ActionRun {
        let mut run = ActionRun::new(paths::built(name).unwrap());
        run.0.current_dir(self.path(""));
        run
    }

    /// `action`, set to write `url` to the file `disk`, which is first filled with 0xFF.
    pub fn imaging_action(&self, action: &str, url: impl AsRef<OsStr>) -> ActionRun {
        data::write_used_disk(&self.path("disk"), DISK_MIB).unwrap();
        self.action(action).set("IMG_URL", url).set("DEST_DISK", "disk")
    }

    pub fn image2disk(&self, url: impl AsRef<OsStr>) -> ActionRun {
        self.imaging_action("image2disk", url)
    }

    /// Asserts that `disk` starts with the file `raw`.
    #[track_caller]
    pub fn assert_written(&self, what: &str) {
        assert!(self.get("disk").starts_with(&self.get("raw")), "wrong bytes from {what}");
    }

    #[track_caller]
    pub fn assert_untouched(&self) {
        assert!(is_all(&self.get("disk"), 0xff), "the disk has been written to");
    }

    /// Asserts that `disk` is untouched or has a blank first MiB.
    #[track_caller]
    pub fn assert_not_bootable(&self, what: &str) {
        let disk = self.get("disk");
        assert!(
            is_all(&disk[..MIB], 0) || is_all(&disk, 0xff),
            "{what} left a disk that looks bootable"
        );
    }
}
