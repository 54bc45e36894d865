//! The signatures that lie at fixed distances from a device's start.

use self::Detector::{Function, Magic};
use super::filesystem_type::FilesystemType;
use super::format::Format;
use crate::bytes::{bytes_at, has_at};

pub const MD_MAGIC: u32 = 0xa92b_4efc;
const BCACHE_MAGIC: &[u8] = b"\xc6\x85\x73\xf6\x4e\x1a\x45\xca\x82\x65\xf5\x7f\x48\xba\x6d\x81";
const BCACHEFS_MAGIC: &[u8] = b"\xc6\x85\x73\xf6\x66\xce\x90\xa9\xd9\x6a\x60\xcf\x80\x3d\xf7\xef";
/// BitLocker To Go looks like FAT, apart from this GUID.
const BITLOCKER_GUID: &[u8] = b"\x3b\xd6\x67\x49\x29\x2e\xd8\x4a\x83\x99\xf6\xa3\x39\xe3\xd0\x01";
/// Swap's signature ends the first page, whose size depends on the machine that made it.
const SWAP_OFFSETS: &[usize] = &[0xff6, 0x1ff6, 0x3ff6, 0x7ff6, 0xfff6];

/// How a format is recognised.
enum Detector {
    /// These bytes at one of these offsets.
    Magic(&'static [u8], &'static [usize]),
    Function(fn(&[u8]) -> bool),
}

/// In order of rank. For a format with several rows, any one of them is enough.
const FORMATS: &[(Format, Detector)] = &[
    (Format::MD, Function(is_md_1_1)),
    (Format::MD, Function(is_md_1_2)),
    (Format("hpt37x_raid_member"), Magic(b"\xf0\x16\x78\x5a", &[4640])),
    (Format("hpt37x_raid_member"), Magic(b"\xfd\x16\x78\x5a", &[4640])),
    (Format::LVM, Magic(b"LABELONE", &[0, 512, 1024, 1536])),
    (Format("LVM1_member"), Magic(b"HM\x01\0", &[0])),
    (Format("LVM1_member"), Magic(b"HM\x02\0", &[0])),
    (Format("DM_verity_hash"), Magic(b"verity\0\0", &[0])),
    (Format("DM_integrity"), Magic(b"integrt\0", &[0])),
    (Format::LUKS, Magic(b"LUKS\xba\xbe", &[0])),
    (Format("VMFS_volume_member"), Magic(b"\x0d\xd0\x01\xc0", &[1 << 20])),
    (Format("ubi"), Magic(b"UBI#", &[0])),
    (Format("stratis"), Magic(b"!Stra0tis\x86\xff\x02^Arh", &[516, 4612])),
    (Format("BitLocker"), Magic(b"-FVE-FS-", &[3])),
    (Format("BitLocker"), Magic(BITLOCKER_GUID, &[424])),
    (Format::of(FilesystemType::Xfs), Magic(b"XFSB", &[0])),
    (Format::of(FilesystemType::Squashfs), Magic(b"hsqs", &[0])),
    (Format::of(FilesystemType::Ntfs), Magic(b"NTFS    ", &[3])),
    (Format::of(FilesystemType::Vfat), Function(is_fat)),
    (Format::of(FilesystemType::Ext4), Function(|start| is_ext(start) && !is_ext_journal(start))),
    (Format::of(FilesystemType::Btrfs), Magic(b"_BHRfS_M", &[0x10040])),
    (Format::of(FilesystemType::Iso9660), Magic(b"CD001", &[0x8001])),
    (Format::SWAP, Function(is_swap)),
    (Format("swsuspend"), Magic(b"S1SUSPEND", SWAP_OFFSETS)),
    (Format("jbd"), Function(|start| is_ext(start) && is_ext_journal(start))),
    (Format("bcache"), Function(is_bcache)),
    (Format("ceph_bluestore"), Magic(b"bluestore block device", &[0])),
    (Format("DM_snapshot_cow"), Magic(b"SnAp", &[0])),
    (Format("oracleasm"), Magic(b"ORCLDISK", &[32])),
    (Format("vdo"), Magic(b"dmvdo001", &[0])),
    (Format("apfs"), Magic(b"NXSB", &[32])),
    (Format("bcachefs"), Magic(BCACHEFS_MAGIC, &[4120])),
    (Format("cramfs"), Magic(b"\x45\x3d\xcd\x28", &[0])),
    (Format("erofs"), Magic(b"\xe2\xe1\xf5\xe0", &[1024])),
    (Format("exfat"), Magic(b"EXFAT   ", &[3])),
    (Format("f2fs"), Magic(b"\x10\x20\xf5\xf2", &[1024])),
    (Format("gfs2"), Magic(b"\x01\x16\x19\x70\0\0\0\x01", &[0x10000])),
    (Format("hfsplus"), Magic(b"H+\0\x04", &[1024])),
    (Format("jfs"), Magic(b"JFS1", &[0x8000])),
    (Format("ocfs2"), Magic(b"OCFSV2", &[1024, 2048, 4096, 8192])),
    (Format("ReFS"), Magic(b"\0\0\0ReFS\0", &[0])),
    (Format("reiserfs"), Magic(b"ReIsEr", &[0x10034])),
    (Format("romfs"), Magic(b"-rom1fs-", &[0])),
    (Format("udf"), Magic(b"BEA01", &[0x8001])),
];

/// Every format whose signature is in `start`. Those that outrank a filesystem come first.
pub fn signatures(start: &[u8]) -> Vec<Format> {
    let mut found = Vec::new();
    for (format, detector) in FORMATS {
        let is_present = match detector {
            Magic(magic, offsets) => offsets.iter().any(|offset| has_at(start, *offset, magic)),
            Function(is_present) => is_present(start),
        };
        if is_present && !found.contains(format) {
            found.push(*format);
        }
    }
    found
}

/// Whether `block` is a version 1 superblock of md that belongs at `offset`. It records its own
/// sector, which tells a disk's superblock from that of the disk's last partition.
pub fn is_md_version_1(block: &[u8], offset: u64) -> bool {
    const MAJOR_VERSION_AT: usize = 4;
    const OWN_SECTOR_AT: usize = 144;
    let sector = offset / 512;
    block.starts_with(&MD_MAGIC.to_le_bytes())
        && has_at(block, MAJOR_VERSION_AT, &1_u32.to_le_bytes())
        && has_at(block, OWN_SECTOR_AT, &sector.to_le_bytes())
}

fn is_md_1_1(start: &[u8]) -> bool {
    is_md_version_1(start, 0)
}

fn is_md_1_2(start: &[u8]) -> bool {
    const SUPERBLOCK_AT: usize = 4096;
    let block = start.get(SUPERBLOCK_AT..).unwrap_or_default();
    is_md_version_1(block, SUPERBLOCK_AT as u64)
}

pub fn is_fat32(start: &[u8]) -> bool {
    const TYPE_AT: usize = 82;
    has_at(start, TYPE_AT, b"FAT32   ")
}

fn is_fat12_or_16(start: &[u8]) -> bool {
    const TYPE_AT: usize = 54;
    has_at(start, TYPE_AT, b"FAT1") || has_at(start, TYPE_AT, b"FAT     ")
}

fn is_fat(start: &[u8]) -> bool {
    const BOOT_SIGNATURE_AT: usize = 510;
    has_at(start, BOOT_SIGNATURE_AT, b"\x55\xaa") && (is_fat32(start) || is_fat12_or_16(start))
}

/// The magic number has only two bytes, so the block size must be plausible too. That is kept as a
/// 32-bit logarithm, whose three high bytes are zero.
fn is_ext(start: &[u8]) -> bool {
    const LOG_BLOCK_SIZE_AT: usize = 1048;
    const MAGIC_AT: usize = 1080;
    has_at(start, MAGIC_AT, b"\x53\xef") && has_at(start, LOG_BLOCK_SIZE_AT + 1, &[0; 3])
}

/// An external journal has the same superblock as a filesystem, apart from one feature flag.
fn is_ext_journal(start: &[u8]) -> bool {
    const INCOMPATIBLE_FEATURES_AT: usize = 1120;
    const JOURNAL_DEVICE: u8 = 0x08;
    start.get(INCOMPATIBLE_FEATURES_AT).is_some_and(|features| features & JOURNAL_DEVICE != 0)
}

/// A new filesystem may leave the magic number, which ends a page, but overwrites the version.
fn is_swap(start: &[u8]) -> bool {
    const VERSION_AT: usize = 1024;
    let has_version = has_at(start, VERSION_AT, &1_u32.to_le_bytes())
        || has_at(start, VERSION_AT, &1_u32.to_be_bytes());
    has_version && SWAP_OFFSETS.iter().any(|offset| has_at(start, *offset, b"SWAPSPACE2"))
}

/// Early bcachefs has the same magic number, and higher version numbers.
fn is_bcache(start: &[u8]) -> bool {
    const VERSION_AT: usize = 4112;
    const MAGIC_AT: usize = 4120;
    const MAX_VERSION: u64 = 6;
    let version = bytes_at(start, VERSION_AT).map(u64::from_le_bytes);
    has_at(start, MAGIC_AT, BCACHE_MAGIC) && version.is_some_and(|version| version <= MAX_VERSION)
}
