//! Decompression of everything that the standard tools decode.
//!
//! Parallel compressors write many members, frames or streams one after another, with padding and
//! skippable frames between them. Each decoder here reads one member, and [`Decoder`] joins them.

pub mod bzip2;
mod gzip;
mod lz4;
mod xz;
mod zstd;

use std::io::{self, BufRead, Read};

use tinplate_action::log;

pub use self::zstd::content_size as zstd_content_size;
use crate::lookahead::Lookahead;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
    Lz4,
}

impl Codec {
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => Some(Self::Lz4),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Xz => "xz",
            Self::Bzip2 => "bzip2",
            Self::Lz4 => "lz4",
        }
    }

    fn member(self, input: &mut Lookahead) -> io::Result<Box<dyn Member>> {
        Ok(match self {
            Self::Gzip => Box::new(gzip::Gzip::open(input)?),
            Self::Zstd => Box::new(zstd::Frame::open(input)?),
            Self::Xz => Box::new(xz::Xz::new()?),
            Self::Bzip2 => Box::new(bzip2::Bzip2::new()),
            Self::Lz4 => Box::new(lz4::Frame::open(input)?),
        })
    }
}

/// The decoder of one member.
trait Member {
    /// Gives 0 only when the member has ended and passed its checks. `output` is not empty.
    fn read(&mut self, input: &mut Lookahead, output: &mut [u8]) -> io::Result<usize>;
}

/// zstd and lz4 share these frames, which hold no content.
pub fn is_skippable_frame(start: &[u8]) -> bool {
    matches!(start, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

/// Skips what may lie between members, and gives the codec of what follows.
pub fn next_member(input: &mut Lookahead) -> io::Result<Option<Codec>> {
    loop {
        let padding = input.fill_buf()?.iter().take_while(|byte| **byte == 0).count();
        input.consume(padding);
        if padding > 0 {
            continue;
        }
        if !is_skippable_frame(input.peek(4)?) {
            return Ok(Codec::of(input.peek(6)?));
        }
        let [_, _, _, _, len @ ..] = input.array::<8>()?;
        input.skip(u32::from_le_bytes(len).into())?;
    }
}

/// The content of all the members in `input`.
pub struct Decoder<'a> {
    input: Lookahead<'a>,
    member: Option<Box<dyn Member>>,
    allow_trailer: bool,
}

impl<'a> Decoder<'a> {
    /// Unknown bytes after the last member may be a signature, or a member whose start is damaged.
    /// `allow_trailer` is for when a checksum rules out the second.
    pub fn new(input: Lookahead<'a>, allow_trailer: bool) -> Self {
        Self { input, member: None, allow_trailer }
    }
}

impl Read for Decoder<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while !output.is_empty() {
            if let Some(member) = &mut self.member {
                match member.read(&mut self.input, output)? {
                    0 => self.member = None,
                    count => return Ok(count),
                }
            }
            match next_member(&mut self.input)? {
                Some(codec) => self.member = Some(codec.member(&mut self.input)?),
                None if self.input.fill_buf()?.is_empty() => break,
                None if self.allow_trailer => {
                    log::warn("ignoring the bytes that follow the compressed data");
                    self.input.drain()?;
                }
                None => {
                    return Err(io::Error::other(format!(
                        "unknown bytes follow the compressed data at offset {}, so the file may be \
                         damaged; if they belong there, set IMG_CHECKSUM (TARFILE_CHECKSUM for an \
                         archive of files) to have them ignored",
                        self.input.position()
                    )));
                }
            }
        }
        Ok(0)
    }
}

/// How many threads a decoder may keep busy. Each needs memory, and more would outrun any disk.
pub fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(16)
}

/// What can be allocated without waking the OOM killer, which would explain nothing.
fn available_memory() -> u64 {
    let number = |text: &str| text.split_whitespace().next()?.parse::<u64>().ok();
    let read = |path| std::fs::read_to_string(path).ok();
    let free = read("/proc/meminfo").and_then(|info| number(info.split_once("MemAvailable:")?.1));
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits = limits.into_iter().filter_map(|path| number(&read(path)?));
    let least = limits.chain(free.map(|kib| kib << 10)).min().unwrap_or(u64::MAX);
    // The rest of the pipeline needs its share.
    least.saturating_sub(48 << 20).max(16 << 20)
}
