//! Reading a kernel, and unpacking an arm64 one. `kexec_file_load` there takes only the bare image.

use std::io::Read;

use anyhow::{Context, bail, ensure};
use tinplate_disk::bytes_at;

const MAX_LEN: u64 = 1 << 30;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
/// Allows a window as large as [`MAX_LEN`]. By default zstd refuses one over 128 MiB.
const ZSTD_MAX_WINDOW_LOG: u32 = MAX_LEN.ilog2();

// EFI zboot is an EFI program that holds a compressed kernel. These are fields of its header.
const ZBOOT_MAGIC_AT: usize = 4;
const ZBOOT_PAYLOAD_OFFSET_AT: usize = 8;
const ZBOOT_PAYLOAD_LEN_AT: usize = 12;

/// All of `source`, unless that is more than any kernel has.
pub fn read(source: impl Read) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_LEN + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_LEN, "it is larger than 1 GiB");
    Ok(bytes)
}

/// The kernel inside a gzip, zstd or EFI zboot file; any other file as it is.
pub fn unpack(file: Vec<u8>) -> anyhow::Result<Vec<u8>> {
    let is_zboot = file.starts_with(b"MZ") && bytes_at(&file, ZBOOT_MAGIC_AT) == Some(*b"zimg");
    let packed = if is_zboot {
        zboot_payload(&file).context("its zboot payload is truncated")?
    } else {
        &file
    };

    // A length follows the compressed data in some payloads, so only one member or frame is read.
    let decoder: Box<dyn Read> = if packed.starts_with(GZIP_MAGIC) {
        Box::new(flate2::bufread::GzDecoder::new(packed))
    } else if packed.starts_with(ZSTD_MAGIC) {
        let mut decoder = zstd::Decoder::with_buffer(packed)?.single_frame();
        decoder.window_log_max(ZSTD_MAX_WINDOW_LOG)?;
        Box::new(decoder)
    } else if is_zboot {
        bail!("its zboot payload is neither gzip nor zstd");
    } else {
        return Ok(file);
    };
    read(decoder).context("it does not decompress")
}

fn zboot_payload(file: &[u8]) -> Option<&[u8]> {
    let offset = u32::from_le_bytes(bytes_at(file, ZBOOT_PAYLOAD_OFFSET_AT)?) as usize;
    let len = u32::from_le_bytes(bytes_at(file, ZBOOT_PAYLOAD_LEN_AT)?) as usize;
    file.get(offset..offset + len)
}
