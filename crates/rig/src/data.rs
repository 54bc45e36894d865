//! Bytes for images and disks.

use std::io::Write;
use std::path::Path;

/// One mebibyte.
pub const MIB: usize = 1 << 20;

/// `len` bytes that do not compress.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// `len` bytes in stretches of noise, text and zeros, which start like no known format.
pub fn image(seed: u64, len: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    // The first three bytes are the jump that GRUB's boot sector starts with.
    let mut bytes = b"\xeb\x63\x90 a test image\0".repeat(64);
    while bytes.len() < len {
        match random.u8(..3) {
            0 => bytes.extend(noise(random.u64(..), random.usize(..100_000))),
            1 => {
                let line = format!("line {}\n", bytes.len());
                bytes.extend(line.repeat(random.usize(..20_000)).bytes());
            }
            _ => bytes.extend_from_slice(&vec![0; random.usize(..MIB)]),
        }
    }
    bytes.truncate(len);
    bytes
}

/// Writes `mib` MiB of 0xFF, which stands for a disk's old content.
pub fn write_used_disk(path: &Path, mib: usize) -> std::io::Result<()> {
    let mut file = std::fs::File::options().write(true).create(true).truncate(false).open(path)?;
    let block = vec![0xff; MIB];
    for _ in 0..mib {
        file.write_all(&block)?;
    }
    file.sync_all()
}

/// Whether every byte is `value`.
pub fn is_all(bytes: &[u8], value: u8) -> bool {
    // Slices are compared by memcmp, which is fast in a debug build too.
    let filled = [value; 4096];
    bytes.chunks(filled.len()).all(|chunk| chunk == &filled[..chunk.len()])
}
