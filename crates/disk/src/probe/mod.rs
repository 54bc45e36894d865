//! Telling what a device holds from its bytes. Formats have the names that `blkid` gives them.

mod ends;
mod filesystem_type;
mod firmware_raid;
mod format;
mod sample;
mod start;
mod superblock;

pub(crate) use self::ends::{Conflict, conflict, enclosing_array};
pub use self::filesystem_type::FilesystemType;
pub(crate) use self::format::{Format, Usage};
pub(crate) use self::sample::DeviceSample;
pub use self::superblock::Superblock;

/// How many bytes [`identify`] needs to see every format. btrfs starts furthest in.
pub const PROBE_LEN: usize = 68 << 10;

/// The format that `start` is the beginning of.
///
/// This is what a boot loader would read there. A signature at the device's end may still forbid
/// writing, which [`Volume::ensure_writable`](crate::Volume::ensure_writable) finds out.
pub fn identify(start: &[u8]) -> Option<Superblock> {
    start::signatures(start).into_iter().find_map(|format| Superblock::read(format, start))
}

/// Whether `start` is the beginning of any known format, even one that needs `FS_TYPE` to be mounted.
pub fn is_known(start: &[u8]) -> bool {
    !start::signatures(start).is_empty()
}

/// The name of every format that shows in the first and the last bytes of a device of `size` bytes.
pub fn formats(head: Vec<u8>, tail: Vec<u8>, size: u64, sector_size: u64) -> Vec<&'static str> {
    let device = DeviceSample { head, tail, size, sector_size, is_whole_disk: true };
    ends::all_signatures(&device).into_iter().map(Format::name).collect()
}
