//! What several fuzz targets share. An input is often a few fields with NULs between them.

pub mod boot;
pub mod cmdline;
pub mod codec;

/// The first `N` fields of `input`. The last takes all the rest, and missing ones are empty.
pub fn fields<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut fields = input.splitn(N, |byte| *byte == 0);
    std::array::from_fn(|_| fields.next().unwrap_or_default())
}
