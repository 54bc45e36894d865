//! One slot of a directory, as it is on the disk.

use std::io;
use std::ops::Range;

use super::layout::{ENTRY_LEN, FatType, little_endian};
use crate::OpenVolume;
use crate::bytes::has_at;

// The fields of a slot, after the 11 bytes of its short name.
const ATTRIBUTES_AT: usize = 11;
/// Only FAT32 has this half of the first cluster's number.
const FIRST_CLUSTER_HIGH: Range<usize> = 20..22;
const FIRST_CLUSTER_LOW: Range<usize> = 26..28;
const FILE_SIZE: Range<usize> = 28..32;

// First bytes of a slot that is not in use.
const NEVER_USED: u8 = 0x00;
const DELETED: u8 = 0xe5;

// Attributes.
const VOLUME_LABEL: u8 = 0x08;
const DIRECTORY: u8 = 0x10;
/// The attributes of a slot that holds a part of the next entry's long name. They include
/// [`VOLUME_LABEL`].
const LONG_NAME: u8 = 0x0f;

// A slot of a long name starts with a sequence number, and has three pieces of UTF-16.
const ONLY_LONG_NAME_SLOT: u8 = 0x41;
const LONG_NAME_START_AT: usize = 1;
const LONG_NAME_MIDDLE_AT: usize = 14;
const LONG_NAME_END_AT: usize = 28;

/// `TINPLATE.TMP` as a short name.
const LEFTOVER_SHORT_NAME: &[u8] = b"TINPLATETMP";

/// A directory entry, and where it was read from.
#[derive(Clone)]
pub struct DirEntry {
    /// Its place in the volume.
    pub offset: u64,
    pub bytes: [u8; ENTRY_LEN],
}

impl DirEntry {
    pub fn read(volume: &OpenVolume, offset: u64) -> io::Result<Self> {
        let mut bytes = [0; ENTRY_LEN];
        volume.read_at(offset, &mut bytes)?;
        Ok(Self { offset, bytes })
    }

    /// Whether this is a file or a subdirectory, and not a label, a long name, `.` or `..`.
    pub fn owns_clusters(&self) -> bool {
        let is_unused_or_dot = matches!(self.bytes[0], NEVER_USED | DELETED | b'.');
        !is_unused_or_dot && self.attributes() & VOLUME_LABEL == 0
    }

    pub fn is_directory(&self) -> bool {
        self.attributes() & DIRECTORY != 0
    }

    /// Whether this is a slot of `TINPLATE.TMP`, the temporary file of the first release.
    ///
    /// That version wrote a slot field by field, names first. So the rest of a slot may still be
    /// that of a file which was deleted long ago.
    pub fn is_leftover(&self) -> bool {
        let is_long_name = self.bytes[0] == ONLY_LONG_NAME_SLOT
            && has_at(&self.bytes, LONG_NAME_START_AT, b"T\0I\0N\0P\0L\0")
            && has_at(&self.bytes, LONG_NAME_MIDDLE_AT, b"A\0T\0E\0.\0T\0M\0")
            && has_at(&self.bytes, LONG_NAME_END_AT, b"P\0\0\0");
        // Without its attributes, such a slot looks like a short name. But no real one holds a NUL.
        let is_half_written_long_name = self.attributes() != LONG_NAME
            && matches!(
                self.bytes,
                [ONLY_LONG_NAME_SLOT, 0, ..] | [ONLY_LONG_NAME_SLOT, b'T', 0, ..]
            );
        let is_short_name =
            self.bytes.starts_with(LEFTOVER_SHORT_NAME) && self.attributes() != VOLUME_LABEL;
        is_long_name || is_half_written_long_name || is_short_name
    }

    /// Zero for an empty file.
    pub fn first_cluster(&self, fat_type: FatType) -> u32 {
        let low = little_endian(&self.bytes[FIRST_CLUSTER_LOW]);
        if fat_type != FatType::Fat32 {
            return low;
        }
        let high = little_endian(&self.bytes[FIRST_CLUSTER_HIGH]);
        (high << 16) | low
    }

    pub fn file_size(&self) -> u32 {
        little_endian(&self.bytes[FILE_SIZE])
    }

    /// This entry with other content.
    pub fn with_content(&self, fat_type: FatType, first_cluster: u32, file_size: u32) -> Self {
        let mut entry = self.clone();
        let first_cluster = first_cluster.to_le_bytes();
        let (low, high) = first_cluster.split_at(FIRST_CLUSTER_LOW.len());
        entry.bytes[FIRST_CLUSTER_LOW].copy_from_slice(low);
        if fat_type == FatType::Fat32 {
            entry.bytes[FIRST_CLUSTER_HIGH].copy_from_slice(high);
        }
        entry.bytes[FILE_SIZE].copy_from_slice(&file_size.to_le_bytes());
        entry
    }

    /// This slot, no longer in use.
    pub fn deleted(&self) -> Self {
        let mut entry = self.clone();
        entry.bytes[0] = DELETED;
        entry
    }

    fn attributes(&self) -> u8 {
        self.bytes[ATTRIBUTES_AT]
    }
}
