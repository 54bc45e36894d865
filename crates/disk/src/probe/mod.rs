//! Telling what a device holds from its bytes. Formats have the names that `blkid` gives them.

mod ends;
mod filesystem_type;
mod start;

use uuid::Uuid;

pub(crate) use self::ends::{Conflict, Ends};
pub use self::filesystem_type::FilesystemType;
use crate::bytes_at;

/// How many bytes [`identify`] needs to see every format. btrfs starts furthest in.
pub const PROBE_LEN: usize = 68 << 10;

pub(crate) const LVM: &str = "LVM2_member";
pub(crate) const MD: &str = "linux_raid_member";

/// What a superblock says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Superblock {
    /// The type as `blkid` names it. ext2 and ext3 are given as ext4, whose driver mounts them.
    pub kind: &'static str,
    /// The filesystem's label, or empty.
    pub label: String,
    /// The filesystem's UUID as `blkid` prints it, or empty.
    pub uuid: String,
}

impl Superblock {
    /// Whether it holds files, unlike swap or a member of a larger volume.
    pub fn is_filesystem(&self) -> bool {
        Usage::of(self.kind) == Usage::Filesystem
    }

    /// The filesystem that it belongs to, if it belongs to one.
    pub fn filesystem_type(&self) -> Option<FilesystemType> {
        FilesystemType::from_name(self.kind)
    }

    /// Whether it is the header of a swap area.
    pub fn is_swap(&self) -> bool {
        self.kind == "swap"
    }
}

/// What a format is for, which decides its rank among several signatures on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    /// One part of an array or a volume group. It outranks filesystems and partition tables.
    Member,
    /// Encrypted or checksummed by device-mapper. It outranks filesystems.
    Encrypted,
    Filesystem,
    /// Swap, a cache, a pool or a journal, which ranks equal with a filesystem.
    Other,
}

impl Usage {
    pub fn of(kind: &str) -> Self {
        match kind {
            LVM | "LVM1_member" | "VMFS_volume_member" | "drbd" | "stratis" | "ubi" => Self::Member,
            _ if kind.ends_with("_raid_member") => Self::Member,
            "crypto_LUKS" | "BitLocker" | "DM_integrity" | "DM_verity_hash" => Self::Encrypted,
            "swap" | "swsuspend" | "jbd" | "vdo" | "DM_snapshot_cow" => Self::Other,
            "bcache" | "ceph_bluestore" | "oracleasm" | "zfs_member" => Self::Other,
            _ => Self::Filesystem,
        }
    }
}

/// The format that `start` is the beginning of.
///
/// This is what a boot loader would read there. A signature at the device's end may still forbid
/// writing, which [`Volume::ensure_writable`](crate::Volume::ensure_writable) finds out.
pub fn identify(start: &[u8]) -> Option<Superblock> {
    start::signatures(start).into_iter().find_map(|kind| read_superblock(kind, start))
}

/// Whether `start` is the beginning of any known format, even one that needs `FS_TYPE` to be mounted.
pub fn is_known(start: &[u8]) -> bool {
    !start::signatures(start).is_empty()
}

/// `None` for a filesystem that is known only by its magic number, whose driver the user must name.
fn read_superblock(kind: &'static str, start: &[u8]) -> Option<Superblock> {
    let text_at = |at: usize, len: usize| {
        let field = start.get(at..at + len).unwrap_or_default();
        let text = field.split(|byte| *byte == 0).next().unwrap_or_default();
        String::from_utf8_lossy(text).trim_end().to_owned()
    };
    let uuid_at = |at| bytes_at(start, at).map(|id| Uuid::from_bytes(id).to_string());
    let found = |label, uuid: Option<String>| {
        Some(Superblock { kind, label, uuid: uuid.unwrap_or_default() })
    };
    match kind {
        "xfs" => found(text_at(108, 12), uuid_at(32)),
        "ext4" => found(text_at(1144, 16), uuid_at(1128)),
        "btrfs" => found(text_at(0x1012b, 256), uuid_at(0x10020)),
        "iso9660" => found(text_at(0x8028, 32), None),
        "swap" => found(text_at(1052, 16), uuid_at(1036)),
        "vfat" => {
            let serial_at = if start::is_fat32(start) { 67 } else { 39 };
            let serial = bytes_at(start, serial_at).map(u32::from_le_bytes);
            let uuid = serial.map(|serial| format!("{:04X}-{:04X}", serial >> 16, serial & 0xffff));
            let label = Some(text_at(serial_at + 4, 11)).filter(|label| label != "NO NAME");
            found(label.unwrap_or_default(), uuid)
        }
        "squashfs" | "ntfs" => found(String::new(), None),
        _ if Usage::of(kind) == Usage::Filesystem => None,
        _ => found(String::new(), None),
    }
}

/// Whether `bytes` has `magic` at `offset`.
fn has(bytes: &[u8], offset: usize, magic: &[u8]) -> bool {
    bytes.get(offset..).is_some_and(|rest| rest.starts_with(magic))
}
