//! Reading the superblock that Linux's software RAID keeps on each member of an array.

use std::fmt;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use crate::bytes::bytes_at;
use crate::window::read_part;

const MAGIC: u32 = 0xa92b_4efc;
const SECTOR_LEN: u64 = 512;
/// No superblock is longer.
const BLOCK_LEN: u64 = 4096;

/// What all the members of an array share. It is displayed as mdadm prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArrayUuid(pub [u8; 16]);

impl ArrayUuid {
    /// As 32 hex digits, which is how GRUB writes it after `mduuid/`.
    pub fn hex(&self) -> String {
        self.to_string().replace(':', "")
    }
}

impl fmt::Display for ArrayUuid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, word) in self.0.as_chunks().0.iter().enumerate() {
            let colon = if index == 0 { "" } else { ":" };
            write!(f, "{colon}{:08x}", u32::from_be_bytes(*word))?;
        }
        Ok(())
    }
}

/// The format of a superblock, which also says where it lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// In the last whole block of 64 KiB.
    V0_90,
    /// In the last whole block of 4 KiB but one.
    V1_0,
    /// At the start.
    V1_1,
    /// 4 KiB from the start.
    V1_2,
}

impl Version {
    /// Where the superblock is on a member of `size` bytes.
    fn offset(self, size: u64) -> Option<u64> {
        const OLD_BLOCK_LEN: u64 = 64 << 10;
        match self {
            Self::V0_90 => Some((size / OLD_BLOCK_LEN).checked_sub(1)? * OLD_BLOCK_LEN),
            Self::V1_0 => Some((size / BLOCK_LEN).checked_sub(2)? * BLOCK_LEN),
            Self::V1_1 => Some(0),
            Self::V1_2 => Some(BLOCK_LEN),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::V0_90 => "0.90",
            Self::V1_0 => "1.0",
            Self::V1_1 => "1.1",
            Self::V1_2 => "1.2",
        })
    }
}

/// What one member says of itself and its array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Superblock {
    /// Its format.
    pub version: Version,
    /// Where it starts on the member.
    pub offset: u64,
    /// The array's UUID.
    pub uuid: ArrayUuid,
    /// The array's name, which may start with a host's name and a colon. Version 0.90 has none.
    pub name: String,
    /// When the array was made, in seconds since 1970.
    pub created: u64,
    /// The RAID level, or -1 for a linear array.
    pub level: i32,
    /// How many members the array has when it is whole, without spares.
    pub raid_disks: u32,
    /// The bytes of the member that can hold the array's data.
    pub data: Range<u64>,
}

impl Superblock {
    /// The superblock of `source`, if it is a member. Of several, mdadm too takes the newest.
    pub fn read<S: Read + Seek>(source: &mut S) -> io::Result<Option<Self>> {
        Ok(Self::read_all(source)?.into_iter().max_by_key(|superblock| superblock.created))
    }

    /// Also those that earlier arrays of other versions have left. One that the kernel would
    /// refuse, for its checksum or its sizes, is left out.
    pub fn read_all<S: Read + Seek>(source: &mut S) -> io::Result<Vec<Self>> {
        let size = source.seek(SeekFrom::End(0))?;
        let mut found = Vec::new();
        for version in [Version::V0_90, Version::V1_0, Version::V1_1, Version::V1_2] {
            let Some(offset) = version.offset(size) else { continue };
            let block = read_part(source, offset, BLOCK_LEN)?;
            let superblock = match version {
                Version::V0_90 => parse_0_90(&block, offset),
                _ => parse_1(&block, version, offset),
            };
            found.extend(superblock.filter(|superblock| superblock.data.end <= size));
        }
        Ok(found)
    }
}

/// `struct mdp_superblock_s`: 1024 words, in the byte order of the machine that made the array.
fn parse_0_90(block: &[u8], offset: u64) -> Option<Superblock> {
    const MAJOR_VERSION: usize = 1;
    const CREATED: usize = 6;
    const LEVEL: usize = 7;
    const DATA_KIB: usize = 8;
    const RAID_DISKS: usize = 10;
    const CHECKSUM: usize = 38;
    const UUID: [usize; 4] = [5, 13, 14, 15];

    let is_big_endian = block.starts_with(&MAGIC.to_be_bytes());
    let decode = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    let words: Vec<u32> = block.as_chunks().0.iter().copied().map(decode).collect();
    let is_valid = block.len() as u64 == BLOCK_LEN
        && words[0] == MAGIC
        && words[MAJOR_VERSION] == 0
        && fold_to_16_bits(words[CHECKSUM]) == fold_to_16_bits(checksum(&words, CHECKSUM))
        // Otherwise it belongs to something larger, which ends where this device does.
        && u64::from(words[DATA_KIB]) << 10 <= offset;
    if !is_valid {
        return None;
    }
    let uuid = UUID.map(|index| words[index].to_be_bytes());
    Some(Superblock {
        version: Version::V0_90,
        offset,
        uuid: ArrayUuid(bytes_at(uuid.as_flattened(), 0)?),
        name: String::new(),
        created: words[CREATED].into(),
        level: words[LEVEL].cast_signed(),
        raid_disks: words[RAID_DISKS],
        data: 0..offset,
    })
}

/// `struct mdp_superblock_1`, which is little-endian.
fn parse_1(block: &[u8], version: Version, offset: u64) -> Option<Superblock> {
    const MAJOR_VERSION_AT: usize = 4;
    const UUID_AT: usize = 16;
    const NAME: Range<usize> = 32..64;
    const CREATED_AT: usize = 64;
    const LEVEL_AT: usize = 72;
    const RAID_DISKS_AT: usize = 92;
    const DATA_OFFSET_AT: usize = 128;
    const DATA_SIZE_AT: usize = 136;
    const OWN_OFFSET_AT: usize = 144;
    const CHECKSUM_AT: usize = 216;
    const ROLE_COUNT_AT: usize = 220;
    const ROLES_AT: usize = 256;
    /// The bits above these count microseconds.
    const SECONDS_MASK: u64 = (1 << 40) - 1;

    let u32_at = |at| bytes_at(block, at).map(u32::from_le_bytes);
    let u64_at = |at| bytes_at(block, at).map(u64::from_le_bytes);
    let sectors_at = |at| u64_at(at)?.checked_mul(SECTOR_LEN);
    let is_here = u32_at(0)? == MAGIC
        && u32_at(MAJOR_VERSION_AT)? == 1
        && sectors_at(OWN_OFFSET_AT)? == offset;
    if !is_here {
        return None;
    }

    // Each role has two bytes, so the last word may need to be filled up.
    let roles_len = usize::from(u16::try_from(u32_at(ROLE_COUNT_AT)?).ok()?) * 2;
    let mut summed = block.get(..ROLES_AT + roles_len)?.to_vec();
    summed.resize(summed.len().next_multiple_of(4), 0);
    let words: Vec<u32> = summed.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    if u32_at(CHECKSUM_AT)? != checksum(&words, CHECKSUM_AT / 4) {
        return None;
    }

    let name = block.get(NAME)?.split(|byte| *byte == 0).next()?;
    let data_start = sectors_at(DATA_OFFSET_AT)?;
    Some(Superblock {
        version,
        offset,
        uuid: ArrayUuid(bytes_at(block, UUID_AT)?),
        name: String::from_utf8_lossy(name).into_owned(),
        created: u64_at(CREATED_AT)? & SECONDS_MASK,
        level: u32_at(LEVEL_AT)?.cast_signed(),
        raid_disks: u32_at(RAID_DISKS_AT)?,
        data: data_start..data_start.checked_add(sectors_at(DATA_SIZE_AT)?)?,
    })
}

/// The sum of all `words` but the checksum's own, with the carries added back in.
fn checksum(words: &[u32], own_index: usize) -> u32 {
    let total: u64 = words.iter().copied().map(u64::from).sum();
    let sum = total - u64::from(words[own_index]);
    (sum as u32).wrapping_add((sum >> 32) as u32)
}

/// Old kernels summed differently on each architecture, and agree only in this form.
fn fold_to_16_bits(sum: u32) -> u32 {
    let fold = |sum: u32| (sum & 0xffff) + (sum >> 16);
    fold(fold(sum))
}
