//! A physical volume's label, and the metadata areas that it points to. Numbers are little-endian.

use std::io::{self, Read, Seek};
use std::ops::Range;

use super::group::VolumeGroup;
use super::id::Id;
use super::text::invalid;
use crate::bytes::{bytes_at, has_at};
use crate::window::read_part;

const SECTOR_LEN: u64 = 512;
/// The label is in one of the first sectors, usually the second.
const LABEL_SECTORS: u64 = 4;
/// lvm puts one area at the start, and another at the end if it is asked to.
const MAX_AREAS: usize = 2;
/// An area of the default size has room for a sixteenth of this.
const MAX_TEXT_LEN: u64 = 8 << 20;

/// What marks a device as a physical volume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    /// The physical volume's ID.
    pub id: Id,
    /// Where the label's sector starts.
    pub offset: u64,
    /// The bytes that hold copies of the group's metadata. There may be none.
    pub metadata_areas: Vec<Range<u64>>,
}

/// LVM's checksum: CRC-32 with a start value of its own, and no inversion at either end.
pub fn checksum(bytes: &[u8]) -> u32 {
    const INITIAL: u32 = 0xf597_a6cf;
    let mut hasher = crc32fast::Hasher::new_with_initial(!INITIAL);
    hasher.update(bytes);
    !hasher.finalize()
}

impl Label {
    /// The label of `source`, if it is a physical volume.
    pub fn read<S: Read + Seek>(source: &mut S) -> io::Result<Option<Self>> {
        const OWN_SECTOR_AT: usize = 8;
        const TYPE_AT: usize = 24;
        let start = read_part(source, 0, LABEL_SECTORS * SECTOR_LEN)?;
        for (number, sector) in (0_u64..).zip(start.chunks_exact(SECTOR_LEN as usize)) {
            let is_label = sector.starts_with(b"LABELONE")
                && has_at(sector, OWN_SECTOR_AT, &number.to_le_bytes())
                && has_at(sector, TYPE_AT, b"LVM2 001");
            if is_label {
                let label = Self::parse(sector, number * SECTOR_LEN);
                return label.map(Some).ok_or_else(|| invalid("the label is damaged"));
            }
        }
        Ok(None)
    }

    fn parse(sector: &[u8], offset: u64) -> Option<Self> {
        const CHECKSUM_AT: usize = 16;
        const HEADER_OFFSET_AT: usize = 20;
        const ID_LEN: usize = 32;
        const LISTS_AT: usize = 40;
        if u32_at(sector, CHECKSUM_AT)? != checksum(sector.get(HEADER_OFFSET_AT..)?) {
            return None;
        }
        let header = sector.get(u32_at(sector, HEADER_OFFSET_AT)? as usize..)?;
        let id = Id::parse(str::from_utf8(header.get(..ID_LEN)?).ok()?)?;

        // The data areas come first. The group's text has the same facts, and lvm goes by that.
        let mut lists = header.get(LISTS_AT..)?;
        take_areas(&mut lists)?;
        let metadata_areas = take_areas(&mut lists)?;
        (metadata_areas.len() <= MAX_AREAS).then_some(Self { id, offset, metadata_areas })
    }

    /// The newest copy of its group's metadata that is whole. `None` if it is in no group, or
    /// leaves the metadata to the group's other physical volumes.
    pub fn read_group<S: Read + Seek>(&self, source: &mut S) -> io::Result<Option<VolumeGroup>> {
        let mut copies = Vec::new();
        let mut failure = None;
        for area in &self.metadata_areas {
            match read_area(source, area) {
                Ok(copy) => copies.extend(copy),
                Err(error) => failure = Some(error),
            }
        }
        match copies.into_iter().max_by_key(|copy| copy.seqno) {
            Some(newest) => Ok(Some(newest)),
            None => failure.map_or(Ok(None), Err),
        }
    }
}

/// Takes a list of offsets and sizes from the start of `lists`. An offset of 0 ends it.
fn take_areas(lists: &mut &[u8]) -> Option<Vec<Range<u64>>> {
    const ENTRY_LEN: usize = 16;
    let mut areas = Vec::new();
    loop {
        let entry = lists.split_off(..ENTRY_LEN)?;
        let offset = u64_at(entry, 0)?;
        if offset == 0 {
            return Some(areas);
        }
        areas.push(offset..offset.checked_add(u64_at(entry, 8)?)?);
    }
}

/// The first sector of a metadata area. The rest is a ring, to which each new text is added.
struct AreaHeader {
    area_len: u64,
    /// Where in the area the current text starts, or 0 if there is none.
    text_offset: u64,
    text_len: u64,
    text_checksum: u32,
    /// `pvchange --metadataignore` leaves the last text in place, to go stale.
    is_ignored: bool,
}

impl AreaHeader {
    fn parse(sector: &[u8], area_start: u64) -> Option<Self> {
        const MAGIC_AND_VERSION: &[u8] = b" LVM2 x[5A%r0N*>\x01\0\0\0";
        const IGNORED: u32 = 1;
        let is_valid = u32_at(sector, 0)? == checksum(sector.get(4..)?)
            && has_at(sector, 4, MAGIC_AND_VERSION)
            && u64_at(sector, 24)? == area_start;
        is_valid.then_some(Self {
            area_len: u64_at(sector, 32)?,
            text_offset: u64_at(sector, 40)?,
            text_len: u64_at(sector, 48)?,
            text_checksum: u32_at(sector, 56)?,
            is_ignored: u32_at(sector, 60)? & IGNORED != 0,
        })
    }
}

fn read_area(
    source: &mut (impl Read + Seek),
    area: &Range<u64>,
) -> io::Result<Option<VolumeGroup>> {
    let sector = read_part(source, area.start, SECTOR_LEN)?;
    let header = AreaHeader::parse(&sector, area.start)
        .ok_or_else(|| invalid("the header of a metadata area is damaged"))?;
    if header.text_offset == 0 || header.is_ignored {
        return Ok(None);
    }
    if header.text_len > MAX_TEXT_LEN {
        return Err(invalid(format!("the text is longer than {} MiB", MAX_TEXT_LEN >> 20)));
    }
    let ring = SECTOR_LEN..header.area_len;
    let fits = area.start.checked_add(header.area_len).is_some()
        && ring.contains(&header.text_offset)
        && header.text_len <= ring.end - ring.start;
    if !fits {
        return Err(invalid("the text lies outside its metadata area"));
    }

    let len_before_wrap = header.text_len.min(ring.end - header.text_offset);
    let mut text = read_part(source, area.start + header.text_offset, len_before_wrap)?;
    text.extend(read_part(source, area.start + ring.start, header.text_len - len_before_wrap)?);
    if checksum(&text) != header.text_checksum {
        return Err(invalid("the text does not match its checksum"));
    }
    // Only a description or a host's name can be other than ASCII, and neither is used.
    for byte in text.iter_mut().filter(|byte| !byte.is_ascii()) {
        *byte = b'?';
    }
    let text = String::from_utf8_lossy(&text);
    VolumeGroup::parse(text.trim_end_matches('\0')).map(Some)
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    bytes_at(bytes, offset).map(u32::from_le_bytes)
}

fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    bytes_at(bytes, offset).map(u64::from_le_bytes)
}
