//! Recognising a compression format by its first bytes.

/// A compression format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    /// gzip, with deflate as its method.
    Gzip,
    /// Zstandard.
    Zstd,
    /// xz, but not the older lzma.
    Xz,
    /// bzip2.
    Bzip2,
    /// lz4's frame format, current or legacy.
    Lz4,
}

impl Codec {
    /// How many bytes [`Codec::detect`] needs for the longest magic number.
    pub(crate) const MAGIC_LEN: usize = 6;

    /// The format whose magic number `start` begins with.
    pub fn detect(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => Some(Self::Lz4),
            _ => None,
        }
    }

    /// The name of the format's usual program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
            Self::Xz => "xz",
            Self::Bzip2 => "bzip2",
            Self::Lz4 => "lz4",
        }
    }
}

/// Whether `start` begins a skippable frame. zstd and lz4 share these, and they hold no content.
pub fn is_skippable_frame(start: &[u8]) -> bool {
    matches!(start, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..])
}

/// Whether a file that begins with `start` is one for a [`Decoder`](crate::Decoder).
pub fn is_compressed(start: &[u8]) -> bool {
    Codec::detect(start).is_some() || is_skippable_frame(start)
}
