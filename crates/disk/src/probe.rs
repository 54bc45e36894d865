//! Telling what a partition holds from its first bytes.

use uuid::Uuid;

use crate::bytes_at;

/// How many bytes [`identify`] needs to see every format. btrfs starts furthest in.
pub const PROBE_LEN: usize = 68 << 10;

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
        !matches!(self.kind, "swap" | "LVM2_member" | "crypto_LUKS" | "linux_raid_member")
    }
}

/// The format that `start` is the beginning of.
pub fn identify(start: &[u8]) -> Option<Superblock> {
    let has = |at: usize, magic: &[u8]| start.get(at..at + magic.len()) == Some(magic);
    let label = |at: usize, len: usize| {
        let field = start.get(at..at + len).unwrap_or_default();
        let text = field.split(|byte| *byte == 0).next().unwrap_or_default();
        String::from_utf8_lossy(text).trim_end().to_owned()
    };
    let uuid = |at| bytes_at(start, at).map(|id| Uuid::from_bytes(id).to_string());
    let found = |kind, label, uuid: Option<String>| {
        Some(Superblock { kind, label, uuid: uuid.unwrap_or_default() })
    };
    let fat = |at: usize| {
        let id = bytes_at(start, at).map(u32::from_le_bytes);
        let name = Some(label(at + 4, 11)).filter(|name| name != "NO NAME");
        let id = id.map(|id| format!("{:04X}-{:04X}", id >> 16, id & 0xffff));
        found("vfat", name.unwrap_or_default(), id)
    };
    const RAID: &[u8] = &[0xfc, 0x4e, 0x2b, 0xa9];

    if has(0, RAID) || has(4096, RAID) {
        found("linux_raid_member", String::new(), None)
    } else if (0..4).any(|sector| has(sector * 512, b"LABELONE")) {
        found("LVM2_member", String::new(), None)
    } else if has(0, b"LUKS\xba\xbe") {
        found("crypto_LUKS", String::new(), None)
    } else if has(0, b"XFSB") {
        found("xfs", label(108, 12), uuid(32))
    } else if has(0, b"hsqs") {
        found("squashfs", String::new(), None)
    } else if has(3, b"NTFS    ") {
        found("ntfs", String::new(), None)
    } else if has(510, b"\x55\xaa") && has(82, b"FAT32   ") {
        fat(67)
    } else if has(510, b"\x55\xaa") && (has(54, b"FAT1") || has(54, b"FAT     ")) {
        fat(39)
    } else if has(1080, b"\x53\xef") && has(1049, &[0; 3]) {
        found("ext4", label(1144, 16), uuid(1128))
    } else if has(0x10040, b"_BHRfS_M") {
        found("btrfs", label(0x1012b, 256), uuid(0x10020))
    } else if has(0x8001, b"CD001") {
        found("iso9660", label(0x8028, 32), None)
    } else if has(4086, b"SWAPSPACE2") {
        found("swap", label(1052, 16), uuid(1036))
    } else {
        None
    }
}
