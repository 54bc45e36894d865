//! Recognising an image's format by its first bytes.

use tinplate_action::document;
use tinplate_codec::is_compressed;
use tinplate_untar::tarfile::is_tar;

use crate::target::SECTOR_LEN;

/// How many bytes [`Format::detect`] needs.
pub const SNIFF_LEN: usize = 512;

const QCOW_MAGIC: &[u8] = b"QFI\xfb";
const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";
const QEMU_IMG: &str = "qemu-img convert -O raw FILE disk.raw";

#[derive(Debug, PartialEq)]
pub enum Format {
    Compressed,
    Tar,
    Qcow2,
    Raw,
    /// Not something to write to a disk, and why.
    Refused(String),
}

impl Format {
    /// The format of a file that begins with `start`. Whatever is not recognised is raw.
    pub fn detect(start: &[u8]) -> Self {
        // A tar starts with a file's name, which could spell any magic number, so it comes first.
        if is_tar(start) {
            return Self::Tar;
        }
        if is_compressed(start) {
            return Self::Compressed;
        }
        // These come before qcow2, whose magic number qcow version 1 shares.
        if let Some(format) = UNSUPPORTED_FORMATS.iter().find(|format| format.matches(start)) {
            return Self::Refused(format!(
                "it is in the {} format, which is not read here; convert it with `{}`",
                format.name, format.convert_with
            ));
        }
        if start.starts_with(QCOW_MAGIC) {
            return Self::Qcow2;
        }
        match describe_web_reply(start) {
            Some(what) => Self::Refused(format!(
                "it is {what}, not a disk image; use the URL of the file itself"
            )),
            None => Self::Raw,
        }
    }
}

/// A format that is recognised only to refuse it, since as raw bytes it would not boot.
struct UnsupportedFormat {
    name: &'static str,
    magic: &'static [u8],
    magic_offset: usize,
    convert_with: &'static str,
}

impl UnsupportedFormat {
    const fn new(name: &'static str, magic: &'static [u8], convert_with: &'static str) -> Self {
        Self { name, magic, magic_offset: 0, convert_with }
    }

    fn matches(&self, start: &[u8]) -> bool {
        start.get(self.magic_offset..).is_some_and(|rest| rest.starts_with(self.magic))
    }
}

const UNSUPPORTED_FORMATS: &[UnsupportedFormat] = &[
    UnsupportedFormat::new("vmdk", b"KDMV", QEMU_IMG),
    UnsupportedFormat::new("vmdk", b"COWD", QEMU_IMG),
    UnsupportedFormat::new("vmdk", b"# Disk DescriptorFile", QEMU_IMG),
    UnsupportedFormat::new("vhdx", b"vhdxfile", QEMU_IMG),
    UnsupportedFormat::new("vhd", b"conectix", QEMU_IMG),
    UnsupportedFormat {
        name: "vdi",
        magic: b"\x7f\x10\xda\xbe",
        magic_offset: 64,
        convert_with: QEMU_IMG,
    },
    UnsupportedFormat::new("qed", b"QED\0", QEMU_IMG),
    UnsupportedFormat::new("qcow version 1", b"QFI\xfb\0\0\0\x01", QEMU_IMG),
    UnsupportedFormat::new("zip", b"PK\x03\x04", "unzip FILE"),
    UnsupportedFormat::new("7z", b"7z\xbc\xaf\x27\x1c", "7z x FILE"),
    UnsupportedFormat::new("rar", b"Rar!\x1a\x07", "unrar x FILE"),
    UnsupportedFormat::new("lzip", b"LZIP\x01", "lzip -d FILE"),
    UnsupportedFormat::new("lzop", b"\x89LZO\0", "lzop -d FILE"),
    UnsupportedFormat::new("lzma", b"\x5d\0\0", "xz -d --format=lzma FILE"),
    UnsupportedFormat::new("compress (.Z)", b"\x1f\x9d\x90", "gzip -d FILE"),
    UnsupportedFormat::new("Android sparse", b"\x3a\xff\x26\xed", "simg2img FILE disk.raw"),
];

/// Whether `whole_file` is a note or an error message: text, and not a whole number of sectors.
pub fn is_text_file(whole_file: &[u8]) -> bool {
    !whole_file.len().is_multiple_of(SECTOR_LEN)
        && document::decode(whole_file).is_ok_and(|text| has_no_control_bytes(text.as_bytes()))
}

fn has_no_control_bytes(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

/// What `start` is, if it is one of the texts that servers send in place of a file.
fn describe_web_reply(start: &[u8]) -> Option<&'static str> {
    if !has_no_control_bytes(start) {
        return None;
    }
    let text = start.strip_prefix(UTF8_BOM).unwrap_or(start).trim_ascii_start();
    match text {
        [b'<', next, ..] if next.is_ascii_alphabetic() || b"!?".contains(next) => {
            Some("a web page (HTML or XML)")
        }
        [b'{', rest @ ..] if rest.trim_ascii_start().starts_with(b"\"") => Some("a JSON message"),
        _ if text.starts_with(b"version https://git-lfs") => Some("a Git LFS pointer"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_name_the_format() {
        for (start, name) in [
            (&b"\xef\xbb\xbf\r\n<!DOCTYPE html>"[..], "web page"),
            (b"<?xml version=\"1.0\"?><Error>", "web page"),
            (b"{\n  \"error\": \"denied\"}", "JSON"),
            (b"KDMV\x01", "vmdk"),
            (b"PK\x03\x04", "`unzip"),
        ] {
            assert!(
                matches!(Format::detect(start), Format::Refused(why) if why.contains(name)),
                "{name}"
            );
        }
    }

    #[test]
    fn zeros_and_boot_code_are_raw() {
        for start in [&[0; 512][..], b"\xeb\x63\x90", b"<a\0\x01", b"\x1f\x8b\x07", b"BZhx"] {
            assert_eq!(Format::detect(start), Format::Raw);
        }
    }
}
