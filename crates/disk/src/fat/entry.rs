//! One slot of a directory, as it is on the disk.

use super::layout::{ENTRY_LEN, Width, little_endian};

/// First bytes of a slot that is not in use.
const NEVER_USED: u8 = 0x00;
const DELETED: u8 = 0xe5;

const ATTRIBUTES_AT: usize = 11;
const LABEL: u8 = 0x08;
const DIRECTORY: u8 = 0x10;
/// The attributes of a slot that holds a part of the next entry's long name.
const LONG_NAME: u8 = 0x0f;

/// `TINPLATE.TMP` as a short name, and as the three UTF-16 pieces of a long name's only slot.
const LEFTOVER_NAME: &[u8] = b"TINPLATETMP";
const LEFTOVER_LONG_NAME: [&[u8]; 3] = [b"\x41T\0I\0N\0P\0L\0", b"A\0T\0E\0.\0T\0M\0", b"P\0\0\0"];

#[derive(Clone)]
pub struct Entry {
    /// Its place in the volume.
    pub at: u64,
    pub bytes: [u8; ENTRY_LEN],
}

impl Entry {
    /// Whether this is a file or a subdirectory, and not a label, a name, `.` or `..`.
    pub fn owns_clusters(&self) -> bool {
        !matches!(self.bytes[0], NEVER_USED | DELETED | b'.') && self.attributes() & LABEL == 0
    }

    pub fn is_directory(&self) -> bool {
        self.attributes() & DIRECTORY != 0
    }

    /// Whether this is a slot of `TINPLATE.TMP`, the temporary file of the first release.
    ///
    /// That version wrote a slot field by field, names first. So the rest of a slot may still be
    /// that of a file which was deleted long ago.
    pub fn is_leftover(&self) -> bool {
        let [start, middle, end] = LEFTOVER_LONG_NAME;
        let is_long_name = self.bytes.starts_with(start)
            && self.bytes[14..].starts_with(middle)
            && self.bytes.ends_with(end);
        // No real short name holds a NUL.
        let is_half_a_long_name = self.attributes() != LONG_NAME
            && matches!(self.bytes, [0x41, 0, ..] | [0x41, b'T', 0, ..]);
        let is_short_name = self.bytes.starts_with(LEFTOVER_NAME) && self.attributes() != LABEL;
        is_long_name || is_half_a_long_name || is_short_name
    }

    /// Zero for an empty file.
    pub fn first_cluster(&self, width: Width) -> u32 {
        let high = if width == Width::Fat32 { little_endian(&self.bytes[20..22]) } else { 0 };
        high << 16 | little_endian(&self.bytes[26..28])
    }

    /// This entry with other content.
    pub fn with_content(&self, width: Width, first_cluster: u32, len: u32) -> Self {
        let mut entry = self.clone();
        let first_cluster = first_cluster.to_le_bytes();
        if width == Width::Fat32 {
            entry.bytes[20..22].copy_from_slice(&first_cluster[2..]);
        }
        entry.bytes[26..28].copy_from_slice(&first_cluster[..2]);
        entry.bytes[28..].copy_from_slice(&len.to_le_bytes());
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
