//! Recognising an image's format by its first bytes.

use tinplate_codec::is_compressed;
use tinplate_untar::tarfile::is_tar;

/// How many bytes [`Format::of`] wants.
pub const SNIFF_LEN: usize = 512;

#[derive(Debug, PartialEq)]
pub enum Format {
    Compressed,
    Tar,
    Qcow2,
    Raw,
    /// Not something to write to a disk, and why.
    Refused(String),
}

const QEMU_IMG: &str = "qemu-img convert -O raw FILE disk.raw";

/// Formats that are known and not read: offset, magic, name, and the command that converts them.
const FOREIGN: [(usize, &[u8], &str, &str); 16] = [
    (0, b"KDMV", "vmdk", QEMU_IMG),
    (0, b"COWD", "vmdk", QEMU_IMG),
    (0, b"# Disk DescriptorFile", "vmdk", QEMU_IMG),
    (0, b"vhdxfile", "vhdx", QEMU_IMG),
    (0, b"conectix", "vhd", QEMU_IMG),
    (64, b"\x7f\x10\xda\xbe", "vdi", QEMU_IMG),
    (0, b"QED\0", "qed", QEMU_IMG),
    (0, b"QFI\xfb\0\0\0\x01", "qcow version 1", QEMU_IMG),
    (0, b"PK\x03\x04", "zip", "unzip FILE"),
    (0, b"7z\xbc\xaf\x27\x1c", "7z", "7z x FILE"),
    (0, b"Rar!\x1a\x07", "rar", "unrar x FILE"),
    (0, b"LZIP\x01", "lzip", "lzip -d FILE"),
    (0, b"\x89LZO\0", "lzop", "lzop -d FILE"),
    (0, b"\x5d\0\0", "lzma", "xz -d --format=lzma FILE"),
    (0, b"\x1f\x9d\x90", "compress (.Z)", "gzip -d FILE"),
    (0, b"\x3a\xff\x26\xed", "Android sparse", "simg2img FILE disk.raw"),
];

impl Format {
    pub fn of(start: &[u8]) -> Self {
        let has = |at: usize, magic| start.get(at..).is_some_and(|rest| rest.starts_with(magic));
        if is_tar(start) {
            Self::Tar
        } else if is_compressed(start) {
            Self::Compressed
        } else if let Some((.., name, command)) = FOREIGN.iter().find(|row| has(row.0, row.1)) {
            Self::Refused(format!(
                "it is in the {name} format, which is not read here; convert it with `{command}`"
            ))
        } else if has(0, b"QFI\xfb") {
            Self::Qcow2
        } else if let Some(what) = text_in_place_of_an_image(start) {
            Self::Refused(format!("it is {what}, not a disk image; use the URL of the file itself"))
        } else {
            Self::Raw
        }
    }
}

/// Whether `file`, which is all of one, is a note or an error message: text, and not whole sectors.
pub fn is_message(file: &[u8]) -> bool {
    !file.len().is_multiple_of(512)
        && tinplate_action::document::decode(file).is_ok_and(|text| is_text(text.as_bytes()))
}

fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

fn text_in_place_of_an_image(start: &[u8]) -> Option<&'static str> {
    if !is_text(start) {
        return None;
    }
    match start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(start).trim_ascii_start() {
        [b'<', next, ..] if next.is_ascii_alphabetic() || b"!?".contains(next) => {
            Some("a web page (HTML or XML)")
        }
        [b'{', rest @ ..] if rest.trim_ascii_start().starts_with(b"\"") => Some("a JSON message"),
        text if text.starts_with(b"version https://git-lfs") => Some("a Git LFS pointer"),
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
                matches!(Format::of(start), Format::Refused(why) if why.contains(name)),
                "{name}"
            );
        }
    }

    #[test]
    fn zeros_and_boot_code_are_raw() {
        for start in [&[0; 512][..], b"\xeb\x63\x90", b"<a\0\x01", b"\x1f\x8b\x07", b"BZhx"] {
            assert_eq!(Format::of(start), Format::Raw);
        }
    }
}
