//! One entry of an archive.

use std::ops::Range;
use std::path::PathBuf;

use tar::Header;

use super::pax::PaxRecords;

/// The type of file that a member is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemberKind {
    /// A regular file, which may be sparse.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// Another name for a member of the same archive.
    HardLink,
    /// A character device.
    CharDevice,
    /// A block device.
    BlockDevice,
    /// A named pipe.
    Fifo,
    /// Anything else, with its type flag.
    Unknown(u8),
}

impl MemberKind {
    pub(super) fn from_type_flag(flag: u8, path: &[u8]) -> Self {
        // 7 is a contiguous file. S and D are GNU's sparse file and incremental directory.
        match flag {
            // The oldest format has no flag for a directory.
            b'0' | b'7' if path.ends_with(b"/") => Self::Directory,
            b'0' | b'7' | b'S' => Self::File,
            b'1' => Self::HardLink,
            b'2' => Self::Symlink,
            b'3' => Self::CharDevice,
            b'4' => Self::BlockDevice,
            b'5' | b'D' => Self::Directory,
            b'6' => Self::Fifo,
            other => Self::Unknown(other),
        }
    }
}

/// A member's header, with all of its extension headers applied.
pub struct Member {
    /// The type of file.
    pub kind: MemberKind,
    /// The name as the archive has it, which may be absolute or hold `..`.
    pub path: PathBuf,
    /// The target of a symbolic or hard link.
    pub link: PathBuf,
    /// A file's length, with its holes.
    pub len: u64,
    /// The parts of a file that are stored, in order. The rest is holes.
    pub extents: Vec<Range<u64>>,
    /// The header block, for the owner, mode, time and device numbers.
    pub header: Header,
    /// The pax records that apply, which override the header's fields.
    pub records: PaxRecords,
}
