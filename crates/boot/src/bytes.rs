//! Searching binary data.

/// Whether `wanted`, which must not be empty, occurs anywhere in `bytes`.
pub fn contains(bytes: &[u8], wanted: &[u8]) -> bool {
    bytes.windows(wanted.len()).any(|window| window == wanted)
}
