//! Reading a kernel, and the wrappers around arm64 ones. `kexec_file_load` there takes only the bare image.

use std::io::Read;

use anyhow::{Context, bail, ensure};
use tinplate_disk::bytes_at;

const MAX_LEN: u64 = 1 << 30;

/// All of `source`, unless that is more than any kernel has.
pub fn read(source: impl Read) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_LEN + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_LEN, "it is larger than 1 GiB");
    Ok(bytes)
}

/// The kernel inside a gzip or EFI zboot file; any other file as it is.
pub fn unwrap(file: Vec<u8>) -> anyhow::Result<Vec<u8>> {
    let is_zboot = file.starts_with(b"MZ") && bytes_at(&file, 4) == Some(*b"zimg");
    let mut packed = &file[..];
    if is_zboot {
        let field = |at| bytes_at(&file, at).map(|bytes| u32::from_le_bytes(bytes) as usize);
        let payload = field(8).zip(field(12)).and_then(|(at, len)| file.get(at..at + len));
        packed = payload.context("its zboot payload is truncated")?;
    }
    // A length follows the compressed data in some payloads, so only one member is read.
    let decoder: Box<dyn Read> = match packed {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::GzDecoder::new(packed)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(packed)?.single_frame();
            decoder.window_log_max(30)?;
            Box::new(decoder)
        }
        _ if is_zboot => bail!("its zboot payload is neither gzip nor zstd"),
        _ => return Ok(file),
    };
    read(decoder).context("it does not decompress")
}
