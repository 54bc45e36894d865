//! The signatures that lie at fixed distances from a device's start.

use super::{LVM, MD, has};
use crate::bytes_at;

pub const MD_MAGIC: u32 = 0xa92b_4efc;
const BCACHE_MAGIC: &[u8] = b"\xc6\x85\x73\xf6\x4e\x1a\x45\xca\x82\x65\xf5\x7f\x48\xba\x6d\x81";
const BCACHEFS_MAGIC: &[u8] = b"\xc6\x85\x73\xf6\x66\xce\x90\xa9\xd9\x6a\x60\xcf\x80\x3d\xf7\xef";
/// BitLocker To Go looks like FAT, apart from this GUID.
const BITLOCKER_GUID: &[u8] = b"\x3b\xd6\x67\x49\x29\x2e\xd8\x4a\x83\x99\xf6\xa3\x39\xe3\xd0\x01";
/// Swap's signature ends the first page, whose size depends on the machine that made it.
const SWAP_OFFSETS: &[usize] = &[0xff6, 0x1ff6, 0x3ff6, 0x7ff6, 0xfff6];

enum Test {
    /// These bytes at one of these offsets.
    Magic(&'static [u8], &'static [usize]),
    Function(fn(&[u8]) -> bool),
}

use Test::{Function, Magic};

/// In order of rank. A format with several rows needs to pass only one.
const FORMATS: &[(&str, Test)] = &[
    (MD, Function(|start| is_md_version_1(start, 0))),
    (MD, Function(|start| start.get(4096..).is_some_and(|block| is_md_version_1(block, 4096)))),
    ("hpt37x_raid_member", Magic(b"\xf0\x16\x78\x5a", &[4640])),
    ("hpt37x_raid_member", Magic(b"\xfd\x16\x78\x5a", &[4640])),
    (LVM, Magic(b"LABELONE", &[0, 512, 1024, 1536])),
    ("LVM1_member", Magic(b"HM\x01\0", &[0])),
    ("LVM1_member", Magic(b"HM\x02\0", &[0])),
    ("DM_verity_hash", Magic(b"verity\0\0", &[0])),
    ("DM_integrity", Magic(b"integrt\0", &[0])),
    ("crypto_LUKS", Magic(b"LUKS\xba\xbe", &[0])),
    ("VMFS_volume_member", Magic(b"\x0d\xd0\x01\xc0", &[1 << 20])),
    ("ubi", Magic(b"UBI#", &[0])),
    ("stratis", Magic(b"!Stra0tis\x86\xff\x02^Arh", &[516, 4612])),
    ("BitLocker", Magic(b"-FVE-FS-", &[3])),
    ("BitLocker", Magic(BITLOCKER_GUID, &[424])),
    ("xfs", Magic(b"XFSB", &[0])),
    ("squashfs", Magic(b"hsqs", &[0])),
    ("ntfs", Magic(b"NTFS    ", &[3])),
    ("vfat", Function(is_fat)),
    ("ext4", Function(|start| is_ext(start) && !is_ext_journal(start))),
    ("btrfs", Magic(b"_BHRfS_M", &[0x10040])),
    ("iso9660", Magic(b"CD001", &[0x8001])),
    ("swap", Function(is_swap)),
    ("swsuspend", Magic(b"S1SUSPEND", SWAP_OFFSETS)),
    ("jbd", Function(|start| is_ext(start) && is_ext_journal(start))),
    ("bcache", Function(is_bcache)),
    ("ceph_bluestore", Magic(b"bluestore block device", &[0])),
    ("DM_snapshot_cow", Magic(b"SnAp", &[0])),
    ("oracleasm", Magic(b"ORCLDISK", &[32])),
    ("vdo", Magic(b"dmvdo001", &[0])),
    ("apfs", Magic(b"NXSB", &[32])),
    ("bcachefs", Magic(BCACHEFS_MAGIC, &[4120])),
    ("cramfs", Magic(b"\x45\x3d\xcd\x28", &[0])),
    ("erofs", Magic(b"\xe2\xe1\xf5\xe0", &[1024])),
    ("exfat", Magic(b"EXFAT   ", &[3])),
    ("f2fs", Magic(b"\x10\x20\xf5\xf2", &[1024])),
    ("gfs2", Magic(b"\x01\x16\x19\x70\0\0\0\x01", &[0x10000])),
    ("hfsplus", Magic(b"H+\0\x04", &[1024])),
    ("jfs", Magic(b"JFS1", &[0x8000])),
    ("ocfs2", Magic(b"OCFSV2", &[1024, 2048, 4096, 8192])),
    ("ReFS", Magic(b"\0\0\0ReFS\0", &[0])),
    ("reiserfs", Magic(b"ReIsEr", &[0x10034])),
    ("romfs", Magic(b"-rom1fs-", &[0])),
    ("udf", Magic(b"BEA01", &[0x8001])),
];

/// Every format whose signature is in `start`. Those that outrank a filesystem come first.
pub fn signatures(start: &[u8]) -> Vec<&'static str> {
    let mut found = Vec::new();
    for (kind, test) in FORMATS {
        let passes = match test {
            Magic(magic, offsets) => offsets.iter().any(|offset| has(start, *offset, magic)),
            Function(function) => function(start),
        };
        if passes && !found.contains(kind) {
            found.push(*kind);
        }
    }
    found
}

/// Whether `block` is a version 1 superblock of md that belongs at `offset`. It records its own
/// sector, which tells a disk's superblock from that of the disk's last partition.
pub fn is_md_version_1(block: &[u8], offset: u64) -> bool {
    has(block, 0, &MD_MAGIC.to_le_bytes())
        && has(block, 4, &1_u32.to_le_bytes())
        && has(block, 144, &(offset / 512).to_le_bytes())
}

pub fn is_fat32(start: &[u8]) -> bool {
    has(start, 82, b"FAT32   ")
}

fn is_fat(start: &[u8]) -> bool {
    let is_fat12_or_16 = has(start, 54, b"FAT1") || has(start, 54, b"FAT     ");
    has(start, 510, b"\x55\xaa") && (is_fat32(start) || is_fat12_or_16)
}

/// The magic number has only two bytes, so the block size must be plausible too.
fn is_ext(start: &[u8]) -> bool {
    has(start, 1080, b"\x53\xef") && has(start, 1049, &[0; 3])
}

fn is_ext_journal(start: &[u8]) -> bool {
    const JOURNAL_DEVICE: u8 = 0x08;
    start.get(1120).is_some_and(|features| features & JOURNAL_DEVICE != 0)
}

/// A new filesystem may leave the magic number, which ends a page, but overwrites the version.
fn is_swap(start: &[u8]) -> bool {
    let has_version = has(start, 1024, &[1, 0, 0, 0]) || has(start, 1024, &[0, 0, 0, 1]);
    has_version && SWAP_OFFSETS.iter().any(|offset| has(start, *offset, b"SWAPSPACE2"))
}

/// Early bcachefs has the same magic number, and higher version numbers.
fn is_bcache(start: &[u8]) -> bool {
    let version = bytes_at(start, 4112).map(u64::from_le_bytes);
    has(start, 4120, BCACHE_MAGIC) && version.is_some_and(|version| version <= 6)
}
