//! Recognising runs of zeros, which are most of a disk image.

/// One page of zeros, to compare with or to hash.
pub static ZERO_PAGE: [u8; 4096] = [0; 4096];

/// Whether every byte of `data` is zero.
pub fn is_zero(data: &[u8]) -> bool {
    // Comparing slices calls `memcmp`, which uses the widest vectors that the processor has and
    // stops at the first difference.
    data.chunks(ZERO_PAGE.len()).all(|chunk| *chunk == ZERO_PAGE[..chunk.len()])
}
