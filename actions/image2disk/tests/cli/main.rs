//! The image2disk binary against files and scripted servers. Needs no root and no other program.
#![cfg(test)]

mod downloads;
mod registry;
mod targets;

use tinplate_rig::ActionRun;
use tinplate_rig::data::{self, MIB, is_all};

const DISK_MIB: usize = 12;

/// A used disk, as a file.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        data::write_used_disk(&scratch.path("disk"), DISK_MIB).unwrap();
        scratch
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, url: impl AsRef<std::ffi::OsStr>) -> ActionRun {
        ActionRun::new(env!("CARGO_BIN_EXE_image2disk"))
            .set("IMG_URL", url)
            .set("DEST_DISK", self.path("disk"))
    }

    fn write_bytes(&self, file: &[u8]) -> ActionRun {
        std::fs::write(self.path("image"), file).unwrap();
        self.write(self.path("image"))
    }

    fn disk(&self) -> Vec<u8> {
        std::fs::read(self.path("disk")).unwrap()
    }

    #[track_caller]
    fn assert_holds(&self, image: &[u8]) {
        assert!(self.disk().starts_with(image), "the disk does not hold the image");
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert!(is_all(&self.disk(), 0xff), "the disk has been written to");
    }

    #[track_caller]
    fn assert_blank(&self) {
        let disk = self.disk();
        assert!(
            is_all(&disk[..MIB], 0) && is_all(&disk[disk.len() - MIB..], 0),
            "an end is not blank"
        );
    }
}

fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes)))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packed, bytes).unwrap();
    packed.finish().unwrap()
}
