//! A file that stands for a disk, and the making of images for it.

use std::ffi::OsStr;
use std::io::Write;
use std::path::PathBuf;

use flate2::write::GzEncoder;
use tempfile::TempDir;
use tinplate_rig::ActionRun;
use tinplate_rig::data::{self, MIB, is_all};

pub const DISK_LEN: usize = 12 * MIB;
/// What the disk is full of before an install.
pub const OLD_BYTE: u8 = 0xff;

/// A used disk, as a file in a temporary directory of its own.
pub struct TestDisk {
    directory: TempDir,
}

impl TestDisk {
    pub fn new() -> Self {
        let disk = Self { directory: tempfile::tempdir().unwrap() };
        data::write_used_disk(&disk.path(), DISK_LEN / MIB).unwrap();
        disk
    }

    pub fn path(&self) -> PathBuf {
        self.directory.path().join("disk")
    }

    /// Where [`TestDisk::install_file`] puts its file.
    pub fn image_path(&self) -> PathBuf {
        self.directory.path().join("image")
    }

    /// image2disk, ready to write the image at `url` to this disk.
    pub fn install(&self, url: impl AsRef<OsStr>) -> ActionRun {
        ActionRun::new(env!("CARGO_BIN_EXE_image2disk"))
            .set("IMG_URL", url)
            .set("DEST_DISK", self.path())
    }

    /// image2disk, ready to write a local file with these bytes to this disk.
    pub fn install_file(&self, file: &[u8]) -> ActionRun {
        std::fs::write(self.image_path(), file).unwrap();
        self.install(self.image_path())
    }

    pub fn content(&self) -> Vec<u8> {
        std::fs::read(self.path()).unwrap()
    }

    #[track_caller]
    pub fn assert_holds(&self, image: &[u8]) {
        assert!(self.content().starts_with(image), "the disk does not hold the image");
    }

    #[track_caller]
    pub fn assert_untouched(&self) {
        assert!(is_all(&self.content(), OLD_BYTE), "the disk has been written to");
    }

    /// Asserts that both copies of a partition table would be gone.
    #[track_caller]
    pub fn assert_blank(&self) {
        let content = self.content();
        assert!(is_all(&content[..MIB], 0), "the first MiB is not blank");
        assert!(is_all(&content[content.len() - MIB..], 0), "the last MiB is not blank");
    }
}

/// The checksum as `IMG_CHECKSUM` and registries spell it.
pub fn sha256(bytes: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    format!("sha256:{}", hex::encode(digest))
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
