//! Reading a format's label and UUID. Offsets count from the start of the device.

use uuid::Uuid;

use super::filesystem_type::FilesystemType;
use super::format::{Format, Usage};
use super::start;
use crate::bytes::bytes_at;

/// What a superblock says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Superblock {
    /// The type as `blkid` names it. ext2 and ext3 are given as ext4, whose driver mounts them.
    /// To tell types apart, use [`Superblock::filesystem_type`].
    pub kind: &'static str,
    /// The filesystem's label, or empty.
    pub label: String,
    /// The filesystem's UUID as `blkid` prints it, or empty.
    pub uuid: String,
}

/// Where a format keeps its label and its UUID.
struct Fields {
    label_at: usize,
    label_len: usize,
    uuid_at: Option<usize>,
}

const BTRFS: Fields = Fields { label_at: 0x1012b, label_len: 256, uuid_at: Some(0x10020) };
const EXT4: Fields = Fields { label_at: 1144, label_len: 16, uuid_at: Some(1128) };
const ISO9660: Fields = Fields { label_at: 0x8028, label_len: 32, uuid_at: None };
const SWAP: Fields = Fields { label_at: 1052, label_len: 16, uuid_at: Some(1036) };
const XFS: Fields = Fields { label_at: 108, label_len: 12, uuid_at: Some(32) };

// FAT has a serial number in place of a UUID, and the label follows it.
const FAT16_SERIAL_AT: usize = 39;
const FAT32_SERIAL_AT: usize = 67;
const FAT_LABEL_LEN: usize = 11;
const FAT_NO_LABEL: &str = "NO NAME";

impl Superblock {
    /// Whether it holds files, unlike swap or a member of a larger volume.
    pub fn is_filesystem(&self) -> bool {
        self.format().usage() == Usage::Filesystem
    }

    /// The filesystem that it belongs to, if it belongs to one.
    pub fn filesystem_type(&self) -> Option<FilesystemType> {
        FilesystemType::from_name(self.kind)
    }

    /// Whether it is the header of a swap area.
    pub fn is_swap(&self) -> bool {
        self.format() == Format::SWAP
    }

    pub(crate) fn format(&self) -> Format {
        Format(self.kind)
    }

    /// The superblock of `format`, whose signature is in `start`. `None` for a filesystem that is
    /// known only by its magic number, whose driver the user must name.
    pub(super) fn read(format: Format, start: &[u8]) -> Option<Self> {
        let with = |fields| Self::with_fields(format, fields, start);
        let superblock = match FilesystemType::from_name(format.name()) {
            Some(FilesystemType::Btrfs) => with(BTRFS),
            Some(FilesystemType::Ext4) => with(EXT4),
            Some(FilesystemType::Iso9660) => with(ISO9660),
            Some(FilesystemType::Xfs) => with(XFS),
            Some(FilesystemType::Vfat) => Self::of_fat(start),
            Some(FilesystemType::Ntfs | FilesystemType::Squashfs) => Self::unnamed(format),
            None if format == Format::SWAP => with(SWAP),
            None if format.usage() == Usage::Filesystem => return None,
            None => Self::unnamed(format),
        };
        Some(superblock)
    }

    fn unnamed(format: Format) -> Self {
        Self { kind: format.name(), label: String::new(), uuid: String::new() }
    }

    fn with_fields(format: Format, fields: Fields, start: &[u8]) -> Self {
        let uuid = fields.uuid_at.and_then(|offset| bytes_at(start, offset)).map(Uuid::from_bytes);
        Self {
            kind: format.name(),
            label: label_at(start, fields.label_at, fields.label_len),
            uuid: uuid.map(|uuid| uuid.to_string()).unwrap_or_default(),
        }
    }

    fn of_fat(start: &[u8]) -> Self {
        let serial_at = if start::is_fat32(start) { FAT32_SERIAL_AT } else { FAT16_SERIAL_AT };
        let uuid = match bytes_at(start, serial_at).map(u32::from_le_bytes) {
            Some(serial) => format!("{:04X}-{:04X}", serial >> 16, serial & 0xffff),
            None => String::new(),
        };
        let mut label = label_at(start, serial_at + size_of::<u32>(), FAT_LABEL_LEN);
        if label == FAT_NO_LABEL {
            label.clear();
        }
        Self { kind: FilesystemType::Vfat.name(), label, uuid }
    }
}

/// A label either ends at a NUL or is padded with spaces.
fn label_at(start: &[u8], offset: usize, len: usize) -> String {
    let field = start.get(offset..offset + len).unwrap_or_default();
    let text = field.split(|byte| *byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim_end().to_owned()
}
