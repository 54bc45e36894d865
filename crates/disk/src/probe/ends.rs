//! Signatures that forbid writing to a filesystem, as `blkid -p` ranks them.
//!
//! Most arrays can keep their metadata at a member's end. The member then starts with the array's
//! own partition table or filesystem, and mounts like any other device.

use std::ops::{Range, RangeInclusive};

use super::start::{self, MD_MAGIC, is_md_version_1};
use super::{LVM, MD, Usage, has};
use crate::bytes_at;
use crate::table::Partition;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

/// Why a filesystem on a device is not the device's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// The device belongs to an array, a volume group or the like, of this kind.
    Outranked(&'static str),
    /// It has these signatures, and nothing tells which is the live one.
    Ambivalent(Vec<&'static str>),
}

/// The first and last bytes of a disk or a partition.
pub struct Ends {
    /// Up to [`Ends::HEAD_LEN`] bytes.
    pub head: Vec<u8>,
    /// Up to [`Ends::TAIL_LEN`] bytes.
    pub tail: Vec<u8>,
    pub size: u64,
    pub sector_size: u64,
    /// Firmware builds its arrays from whole disks only.
    pub is_whole_disk: bool,
}

impl Ends {
    /// Reaches the last place for LUKS2's second header.
    pub const HEAD_LEN: u64 = 4 * MIB + 4 * KIB;
    /// Reaches the first place for Promise's metadata.
    pub const TAIL_LEN: u64 = 2 * MIB;

    /// What keeps a filesystem that starts here from being written to.
    pub fn conflict(&self) -> Option<Conflict> {
        let mut found = self.signatures(&[]);
        found.extend(self.has_second_luks_header().then_some("crypto_LUKS"));
        found.extend(self.is_zfs().then_some("zfs_member"));
        let outranks = |kind: &&str| matches!(Usage::of(kind), Usage::Member | Usage::Encrypted);
        if let Some(kind) = found.iter().copied().find(outranks) {
            return Some(Conflict::Outranked(kind));
        }
        match found[..] {
            [] => None,
            [only] if Usage::of(only) == Usage::Filesystem => None,
            [only] => Some(Conflict::Outranked(only)),
            _ => Some(Conflict::Ambivalent(found)),
        }
    }

    /// The kind of array that this whole disk is a member of, although it has `partitions`.
    pub fn array_around(&self, partitions: &[Partition]) -> Option<&'static str> {
        // pvcreate clears the first sectors, so a table beside an LVM label is the newer of the two.
        let is_array = |kind: &&str| Usage::of(kind) == Usage::Member && *kind != LVM;
        self.signatures(partitions).into_iter().find(is_array)
    }

    /// In order of rank. What belongs to one of `partitions` is left out.
    fn signatures(&self, partitions: &[Partition]) -> Vec<&'static str> {
        let is_own = |bytes: &Range<u64>| {
            let holds = |range: &Range<u64>| range.start <= bytes.start && bytes.end <= range.end;
            !partitions.iter().any(|partition| holds(&partition.range))
        };
        let mut found = Vec::new();
        if self.md_version_0().filter(is_own).is_some() || self.is_md_version_1_0() {
            found.push(MD);
        }
        if [1, 257].iter().any(|back| has(self.sector_from_end(*back), 0, b"\xde\x11\xde\x11")) {
            found.push("ddf_raid_member");
        }
        if self.is_whole_disk {
            found.extend(self.firmware_raid());
        }
        if self.drbd().filter(is_own).is_some() {
            found.push("drbd");
        }
        found.extend(start::signatures(&self.head));
        found
    }

    /// The bytes from `offset` on, as far as they have been read.
    fn at(&self, offset: u64) -> &[u8] {
        let tail_start = self.size.saturating_sub(self.tail.len() as u64);
        let rest = match offset.checked_sub(tail_start) {
            Some(in_tail) => self.tail.get(in_tail as usize..),
            None => self.head.get(offset as usize..),
        };
        rest.unwrap_or_default()
    }

    /// The offset of the `count`th block from the end. A partial block at the end does not count.
    fn block_from_end(&self, count: u64, block_len: u64) -> Option<u64> {
        Some((self.size / block_len).checked_sub(count)? * block_len)
    }

    fn sector_from_end(&self, count: u64) -> &[u8] {
        self.block_from_end(count, 512).map_or(&[], |offset| self.at(offset))
    }

    /// The bytes that a member with metadata 0.90 covers. That is in its maker's byte order.
    fn md_version_0(&self) -> Option<Range<u64>> {
        let offset = self.block_from_end(1, 64 * KIB)?;
        let block = self.at(offset);
        let magic = bytes_at(block, 0)?;
        let orders = [u32::from_le_bytes, u32::from_be_bytes];
        let decode = orders.into_iter().find(|decode| decode(magic) == MD_MAGIC)?;
        let data_len = u64::from(decode(bytes_at(block, 32)?)) * KIB;
        Some(offset.checked_sub(data_len)?..offset + 64 * KIB)
    }

    fn is_md_version_1_0(&self) -> bool {
        let offset = self.block_from_end(2, 4 * KIB);
        offset.is_some_and(|offset| is_md_version_1(self.at(offset), offset))
    }

    /// Where DRBD's internal metadata is.
    fn drbd(&self) -> Option<Range<u64>> {
        // Version 8, version 8 after a crash, and version 9.
        const MAGICS: RangeInclusive<u32> = 0x8374_026b..=0x8374_026d;
        let has_magic = |offset: &u64| {
            let magic = bytes_at(self.at(*offset), 60).map(u32::from_be_bytes);
            magic.is_some_and(|magic| MAGICS.contains(&magic))
        };
        // DRBD rounds the device's size down, and blkid does not.
        let places = [self.block_from_end(1, 4 * KIB), self.size.checked_sub(4 * KIB)];
        let offset = places.into_iter().flatten().find(has_magic)?;
        Some(offset..offset + 4 * KIB)
    }

    fn firmware_raid(&self) -> Option<&'static str> {
        const PROMISE_SECTORS: [u64; 13] =
            [16, 63, 255, 256, 399, 591, 675, 735, 911, 951, 974, 991, 3087];
        let last = self.sector_from_end(1);
        let intel = self.block_from_end(2, self.sector_size).map_or(&[][..], |at| self.at(at));
        let is_promise = |back| has(self.sector_from_end(back), 0, b"Promise Technology, Inc.");
        let highpoint = bytes_at(self.sector_from_end(11), 0).map(u32::from_le_bytes);
        let tests = [
            ("isw_raid_member", has(intel, 0, b"Intel Raid ISM Cfg Sig. ")),
            ("lsi_mega_raid_member", has(last, 0, b"$XIDE$")),
            ("via_raid_member", is_via(last)),
            ("silicon_medley_raid_member", is_silicon_image(last)),
            ("nvidia_raid_member", has(self.sector_from_end(2), 0, b"NVIDIA  ")),
            ("promise_fasttrack_raid_member", PROMISE_SECTORS.into_iter().any(is_promise)),
            ("hpt45x_raid_member", matches!(highpoint, Some(0x5a78_16f3 | 0x5a78_16fd))),
            ("adaptec_raid_member", has(last, 0, b"\x37\xfc\x4d\x1e") && has(last, 256, b"DPTM")),
            ("jmicron_raid_member", has(last, 0, b"JM") && matches!(word_sum(last, 64), 0 | 1)),
        ];
        tests.into_iter().find_map(|(kind, passes)| passes.then_some(kind))
    }

    /// LUKS2 keeps a copy of its header at a power of two, and can be opened with that alone.
    fn has_second_luks_header(&self) -> bool {
        (14..=22).map(|power| 1_u64 << power).any(|offset| {
            let header = self.at(offset);
            has(header, 0, b"SKUL\xba\xbe") && has(header, 256, &offset.to_be_bytes())
        })
    }

    /// ZFS has two labels at each end. The second half of each is a ring of uberblocks.
    fn is_zfs(&self) -> bool {
        const LABEL_LEN: u64 = 256 * KIB;
        const UBERBLOCK: u64 = 0x00ba_b10c;
        let at_end = [2, 1].into_iter().filter_map(|back| self.block_from_end(back, LABEL_LEN));
        let labels = [0, LABEL_LEN].into_iter().chain(at_end);
        let slots = labels.flat_map(|label| (128..256).map(move |slot| label + slot * KIB));
        let magics = slots.filter_map(|offset| bytes_at(self.at(offset), 0));
        let is_uberblock = |magic: &[u8; 8]| {
            *magic == UBERBLOCK.to_le_bytes() || *magic == UBERBLOCK.to_be_bytes()
        };
        self.size >= 64 * MIB && magics.filter(is_uberblock).count() >= 4
    }
}

/// Other data could have so short a magic number by chance, so the checksum counts too.
fn is_via(sector: &[u8]) -> bool {
    let Some([fields @ .., checksum]) = bytes_at::<51>(sector, 0) else { return false };
    let sum = fields.iter().fold(0_u8, |sum, byte| sum.wrapping_add(*byte));
    matches!(fields, [0x55, 0xaa, 0..=2, ..]) && sum == checksum
}

fn is_silicon_image(sector: &[u8]) -> bool {
    has(sector, 96, b"\0\0\0\x2f") && word_sum(sector, 160) == 0
}

/// The sum of the first `count` 16-bit words.
fn word_sum(sector: &[u8], count: usize) -> u16 {
    let words = sector.as_chunks().0.iter().take(count);
    words.fold(0, |sum, word| sum.wrapping_add(u16::from_le_bytes(*word)))
}
