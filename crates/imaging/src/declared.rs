//! What an image's name and the settings say about its packing.
//!
//! The content decides how an image is read. But a packed file whose first bytes are damaged looks
//! like a raw image, and only what was declared about it tells the two apart.

use anyhow::bail;
use tinplate_disk::probe;
use tinplate_disk::table::{Table, has_protective_mbr};

use tinplate_codec::Codec;

/// The endings of names that mean something other than a raw image.
const PACKED_ENDINGS: &[&str] = &[
    "7z", "bz2", "bzip2", "gz", "gzip", "lz", "lz4", "lzma", "lzo", "ova", "qcow", "qcow2", "tar",
    "vdi", "vhdx", "vmdk", "xz", "zip", "zs", "zst", "zstd",
];

/// Short forms for a packed tar.
const TAR_ENDINGS: [(&str, &str); 5] =
    [("tbz", "bz2"), ("tbz2", "bz2"), ("tgz", "gz"), ("txz", "xz"), ("tzst", "zst")];

/// The layers of packing that have been declared and not found yet.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    /// The packed endings of the name, outermost last.
    endings: Vec<&'static str>,
    /// A setting that says that the file is packed, as the user would write it.
    setting: Option<&'static str>,
}

impl Declared {
    pub fn new(name: &str, setting: Option<&'static str>) -> Self {
        let name = name.to_ascii_lowercase();
        let endings = name.split_once('.').unwrap_or_default().1;
        let mut packed = Vec::new();
        for ending in endings.split('.') {
            if let Some((_, codec)) = TAR_ENDINGS.iter().find(|(short, _)| *short == ending) {
                packed.extend(["tar", codec]);
            } else if let Some(known) = PACKED_ENDINGS.iter().find(|known| **known == ending) {
                packed.push(*known);
            } else {
                // `disk.qcow2.raw` has been converted.
                packed.clear();
            }
        }
        Self { endings: packed, setting }
    }

    /// The same, and packed according to `source` if nothing else says so.
    pub fn or_by(self, source: &'static str) -> Self {
        Self { setting: self.setting.or(Some(source)), ..self }
    }

    /// What is left once a layer has been recognised. Files are often named after another codec
    /// than their own, so any layer will do.
    pub fn inside_layer(mut self) -> Self {
        self.endings.pop();
        self.setting = None;
        self
    }

    /// What is left once a server's Content-Encoding has been undone. That may have been the file's
    /// own packing, or a layer around it.
    pub fn inside_encoding(self, codec: Codec) -> Self {
        match (codec, self.endings.last().copied()) {
            (Codec::Gzip, Some("gz" | "gzip")) | (Codec::Zstd, Some("zs" | "zst" | "zstd")) => {
                self.inside_layer()
            }
            _ => Self { setting: None, ..self },
        }
    }

    /// Fails if `start`, in which no packing was recognised, should have some and is no disk either.
    pub fn ensure_raw(&self, start: &[u8]) -> anyhow::Result<()> {
        let source = match (self.endings.last(), self.setting) {
            (Some(ending), _) => format!("the .{ending} in its name"),
            (None, Some(setting)) => setting.to_owned(),
            (None, None) => return Ok(()),
        };
        let has_table = has_protective_mbr(start) || Table::parse(start, 512).is_some();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_endings_of_a_name_count() {
        for (name, endings) in [
            ("os-1.2.qcow2.XZ", &["qcow2", "xz"][..]),
            ("disk.tgz", &["tar", "gz"]),
            ("disk.qcow2.raw", &[]),
            ("gz", &[]),
        ] {
            assert_eq!(Declared::new(name, None).endings, endings, "{name}");
        }
    }
}
