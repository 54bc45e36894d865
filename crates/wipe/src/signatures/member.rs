//! A member of an md array, with what its superblock says of the array's layout.

use std::io;
use std::ops::Range;
use std::rc::Rc;

use tinplate_disk::bytes_at;
use tinplate_disk::md::{ArrayUuid, Superblock, Version};

use super::layer::{Layer, MetadataReader, Source};
use super::partitions::Partition;

/// Enough for a superblock of 0.90, or for one of version 1 with the roles of 1920 members.
const SUPERBLOCK_LEN: u64 = 4096;
const MAGIC: u32 = 0xa92b_4efc;

/// What all members of an array agree on. One that was left behind by a reshape does not, and so
/// counts as an array of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Array {
    pub uuid: [u8; 16],
    pub level: i32,
    pub layout: u32,
    pub chunk_len: u64,
    pub raid_disks: u32,
}

pub struct Member {
    pub array: Array,
    /// The array's name, or else its UUID.
    pub array_name: String,
    /// Its place among the members. That of a spare is beyond their number.
    pub role: u32,
    /// The start of its data.
    pub source: Source,
    /// How much room it has for data. RAID 0 and linear arrays use it all.
    pub available_len: u64,
    /// How much of that the other levels use.
    pub used_len: u64,
}

/// The fields that only matter to one who reads the array's data.
struct Fields {
    layout: u32,
    chunk_len: u64,
    used_len: u64,
    role: u32,
}

/// The arrays that `layer` is, or once was, a member of.
pub fn read_all(
    layer: &Rc<Layer>,
    reader: &mut MetadataReader,
    partitions: &[Partition],
) -> io::Result<Vec<Member>> {
    let mut members = Vec::new();
    for superblock in Superblock::read_all(reader)? {
        // Version 0.90 does not record its own place, so a disk shows that of its last partition.
        let owns_it =
            |partition: &Partition| place_of_0_90(&partition.range) == Some(superblock.offset);
        if superblock.version != Version::V0_90 || !partitions.iter().any(owns_it) {
            members.extend(Member::read(layer, reader, &superblock)?);
        }
    }
    Ok(members)
}

/// Where a member that covers `range` has a superblock of version 0.90.
fn place_of_0_90(range: &Range<u64>) -> Option<u64> {
    const BLOCK_LEN: u64 = 64 << 10;
    let blocks = (range.end - range.start) / BLOCK_LEN;
    Some(range.start + blocks.checked_sub(1)? * BLOCK_LEN)
}

impl Member {
    /// `reader` reads `layer`, in which `superblock` was found.
    fn read(
        layer: &Rc<Layer>,
        reader: &mut MetadataReader,
        superblock: &Superblock,
    ) -> io::Result<Option<Self>> {
        let block = reader.read_at(superblock.offset, SUPERBLOCK_LEN)?;
        let fields = match superblock.version {
            Version::V0_90 => Fields::of_version_0(&block),
            _ => Fields::of_version_1(&block),
        };
        let Some(Fields { layout, chunk_len, used_len, role }) = fields else { return Ok(None) };
        let Superblock { uuid: ArrayUuid(uuid), level, raid_disks, .. } = *superblock;
        let data = layer.clip(superblock.data.clone());
        let available_len = data.end - data.start;
        Ok(Some(Self {
            array: Array { uuid, level, layout, chunk_len, raid_disks },
            array_name: match superblock.name.as_str() {
                "" => superblock.uuid.to_string(),
                name => name.to_owned(),
            },
            role,
            source: Source { layer: layer.clone(), start: data.start },
            available_len,
            used_len: used_len.min(available_len),
        }))
    }
}

impl Fields {
    /// `struct mdp_superblock_s`, which is in the byte order of the machine that made it.
    fn of_version_0(block: &[u8]) -> Option<Self> {
        const USED_KIB_AT: usize = 32;
        const LAYOUT_AT: usize = 256;
        const CHUNK_LEN_AT: usize = 260;
        const ROLE_AT: usize = 3980;
        let is_little_endian = block.starts_with(&MAGIC.to_le_bytes());
        let decode = if is_little_endian { u32::from_le_bytes } else { u32::from_be_bytes };
        let u32_at = |offset| bytes_at(block, offset).map(decode);
        Some(Self {
            layout: u32_at(LAYOUT_AT)?,
            chunk_len: u32_at(CHUNK_LEN_AT)?.into(),
            used_len: u64::from(u32_at(USED_KIB_AT)?) * 1024,
            role: u32_at(ROLE_AT)?,
        })
    }

    /// `struct mdp_superblock_1`.
    fn of_version_1(block: &[u8]) -> Option<Self> {
        const LAYOUT_AT: usize = 76;
        const USED_SECTORS_AT: usize = 80;
        const CHUNK_SECTORS_AT: usize = 88;
        const DEVICE_NUMBER_AT: usize = 160;
        const ROLES_AT: usize = 256;
        let u32_at = |offset| bytes_at(block, offset).map(u32::from_le_bytes);
        let role_at = ROLES_AT + size_of::<u16>() * u32_at(DEVICE_NUMBER_AT)? as usize;
        Some(Self {
            layout: u32_at(LAYOUT_AT)?,
            chunk_len: u64::from(u32_at(CHUNK_SECTORS_AT)?) * 512,
            used_len: u64::from_le_bytes(bytes_at(block, USED_SECTORS_AT)?).saturating_mul(512),
            role: bytes_at(block, role_at).map_or(u16::MAX, u16::from_le_bytes).into(),
        })
    }
}
