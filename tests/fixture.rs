//! A test's scratch directory, and the steps that many tests take in it.
//!
//! Two files have the same name in most tests: `raw` is the disk image as it should end up, and
//! `disk` is the target. A target starts full of 0xFF, so that every write shows, zeros too.

use std::ffi::OsStr;
use std::ops::Deref;
use std::path::Path;

use tinplate_rig::data::{self, MIB, is_all};
use tinplate_rig::{ActionRun, LoopDevice, WorkDir, paths, talos};

/// The size of the target that [`Fixture::imaging_action`] makes.
pub const DISK_MIB: usize = 64;

/// The flag with which `open` claims a block device, and fails if it is mounted or claimed already.
pub const O_EXCL: i32 = 0o200;

/// A scratch directory, which is removed when this is dropped. File names are relative to it.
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

    /// Runs a Bash script that must succeed, and returns its trimmed stdout.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.run(script).unwrap()
    }

    /// Writes a file, and makes its directories.
    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Reads a file.
    pub fn get(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Reads a file that must be UTF-8.
    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.get(name)).unwrap()
    }

    /// A file's SHA-256 digest in hexadecimal, as coreutils computes it.
    pub fn sha256(&self, name: impl AsRef<Path>) -> String {
        self.sh(&format!("sha256sum <{:?} | cut -c -64", name.as_ref()))
    }

    /// Makes the file `name` a disk with Talos's partitions, boot loaders and kernel arguments.
    pub fn make_talos_disk(&self, name: &str) {
        self.sh(&format!("zstd -q -d {:?} -o {name}", talos::image().unwrap()));
    }

    /// Makes the file `raw`: data, text and zeros, with no partition table.
    pub fn make_image(&self, mib: usize) {
        self.put("raw", data::image(1, mib * MIB));
    }

    /// Makes the file `raw`: 32 MiB with two partitions in a GPT for `sector_size`.
    pub fn make_gpt_image(&self, sector_size: u32) {
        self.put("raw", [vec![0; MIB], data::image(2, 30 * MIB), vec![0; MIB]].concat());
        // fdisk's keys: a new GPT, partitions of 8 and 16 MiB, and the name META for the second.
        // Unlike sgdisk, it can be told the sector size of a file.
        self.sh(&format!(r"printf 'g\nn\n\n\n+8M\nn\n\n\n+16M\nx\nn\n2\nMETA\nr\nw\n' | fdisk -b {sector_size} raw"));
    }

    /// A loop device over the new file `name`, which is full of 0xFF.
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

    /// image2disk, as [`Self::imaging_action`] sets it up.
    pub fn image2disk(&self, url: impl AsRef<OsStr>) -> ActionRun {
        self.imaging_action("image2disk", url)
    }

    /// Asserts that `disk` starts with the file `raw`.
    #[track_caller]
    pub fn assert_written(&self, what: &str) {
        assert!(self.get("disk").starts_with(&self.get("raw")), "wrong bytes from {what}");
    }

    /// Asserts that `disk` is still full of 0xFF.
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
