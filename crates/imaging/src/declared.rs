//! What an image's name and the settings say about its packing.
//!
//! The content decides how an image is read. But a packed file whose first bytes are damaged looks
//! like a raw image, and only what was declared about it tells the two apart.

use anyhow::bail;
use tinplate_codec::Codec;
use tinplate_disk::probe;
use tinplate_disk::table::{Table, has_protective_mbr};

use crate::target::SECTOR_LEN;

/// The extensions that mean something other than a raw image.
const PACKED_EXTENSIONS: &[&str] = &[
    "7z", "bz2", "bzip2", "gz", "gzip", "lz", "lz4", "lzma", "lzo", "ova", "qcow", "qcow2", "tar",
    "vdi", "vhdx", "vmdk", "xz", "zip", "zs", "zst", "zstd",
];

/// The layers of packing that have been declared and not found yet.
#[derive(Debug)]
pub struct DeclaredPacking {
    /// The name's extensions that stand for packing, outermost last.
    extensions: Vec<&'static str>,
    /// A setting or header that says that the file is packed, as a message would quote it.
    declared_by: Option<&'static str>,
}

impl DeclaredPacking {
    pub fn new(file_name: &str, declared_by: Option<&'static str>) -> Self {
        let mut extensions = Vec::new();
        for extension in file_name.to_ascii_lowercase().split('.').skip(1) {
            if let Some(compression) = compression_of_short_tar_extension(extension) {
                extensions.extend(["tar", compression]);
            } else if let Some(known) = PACKED_EXTENSIONS.iter().find(|known| **known == extension)
            {
                extensions.push(*known);
            } else {
                // Only the last extensions count: `disk.qcow2.raw` has been converted.
                extensions.clear();
            }
        }
        Self { extensions, declared_by }
    }

    /// Notes that `source` says that the file is packed, unless a setting says so already.
    pub fn or_declared_by(mut self, source: &'static str) -> Self {
        self.declared_by.get_or_insert(source);
        self
    }

    /// What is left once a layer has been recognised. Files are often named after another codec
    /// than their own, so any layer will do.
    pub fn inside_layer(mut self) -> Self {
        self.extensions.pop();
        self.declared_by = None;
        self
    }

    /// What is left once a server's Content-Encoding has been undone. That was the file's own
    /// packing if the extension names the same codec, and otherwise a layer around it.
    pub fn inside_encoding(self, codec: Codec) -> Self {
        match (codec, self.extensions.last().copied()) {
            (Codec::Gzip, Some("gz" | "gzip")) | (Codec::Zstd, Some("zs" | "zst" | "zstd")) => {
                self.inside_layer()
            }
            _ => Self { declared_by: None, ..self },
        }
    }

    /// For a file in whose `start` no packing was recognised. Fails if some was declared, unless
    /// the file plainly is a disk.
    pub fn ensure_may_be_raw(&self, start: &[u8]) -> anyhow::Result<()> {
        let source = match (self.extensions.last(), self.declared_by) {
            (Some(extension), _) => format!("the .{extension} in its name"),
            (None, Some(declared_by)) => declared_by.to_owned(),
            (None, None) => return Ok(()),
        };
        let has_table =
            has_protective_mbr(start) || Table::parse(start, SECTOR_LEN as u64).is_some();
        if has_table || probe::is_known(start) {
            return Ok(());
        }
        bail!(
            "{source} says that it is packed, but it starts like no packed format, partition table \
             or filesystem, so it is probably damaged; copy or upload it again, or set \
             IMG_FORMAT=raw to write the bytes as they come"
        )
    }
}

/// `gz` for `tgz`, which is short for `tar.gz`, and so on.
fn compression_of_short_tar_extension(extension: &str) -> Option<&'static str> {
    match extension {
        "tbz" | "tbz2" => Some("bz2"),
        "tgz" => Some("gz"),
        "txz" => Some("xz"),
        "tzst" => Some("zst"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_extensions_of_a_name_count() {
        for (name, extensions) in [
            ("os-1.2.qcow2.XZ", &["qcow2", "xz"][..]),
            ("disk.tgz", &["tar", "gz"]),
            ("disk.qcow2.raw", &[]),
            ("gz", &[]),
        ] {
            assert_eq!(DeclaredPacking::new(name, None).extensions, extensions, "{name}");
        }
    }
}
