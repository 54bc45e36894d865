//! Text files as people really save them.

use std::io::Read;

use anyhow::{Context, bail, ensure};

/// The largest document that is read.
pub const MAX_LEN: u64 = 16 << 20;

/// All of `source`, unless it is longer than [`MAX_LEN`].
pub fn read_bytes(source: impl Read) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_LEN + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_LEN, "it is larger than 16 MiB, the limit for a document");
    Ok(bytes)
}

/// The text of `source`, as [`decode`] gives it.
pub fn read(source: impl Read) -> anyhow::Result<String> {
    decode(&read_bytes(source)?)
}

/// The text of [`decode_exactly`], with `\n` line ends.
pub fn decode(bytes: &[u8]) -> anyhow::Result<String> {
    Ok(decode_exactly(bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// UTF-8, or UTF-16 with a byte order mark, as text without the mark. Carriage returns stay, since
/// in a script they may be content.
pub fn decode_exactly(bytes: &[u8]) -> anyhow::Result<String> {
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = units.as_chunks();
        let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok();
        text.filter(|_| odd.is_empty()).context("it is damaged UTF-16; save it as UTF-8")
    };
    let text = match bytes {
        [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes)?,
        [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes)?,
        [0xef, 0xbb, 0xbf, text @ ..] | text => match std::str::from_utf8(text) {
            Ok(text) => text.to_owned(),
            Err(error) => {
                let line = text[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
                bail!("line {line} is not UTF-8 text; save the file as UTF-8")
            }
        },
    };
    Ok(text)
}

/// Like [`decode`], for files whose stray bytes can only be in comments and names.
pub fn decode_lossy(bytes: &[u8]) -> String {
    decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).replace("\r\n", "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_line_ends_make_no_difference() {
        for saved in [&b"a\nb"[..], b"\xef\xbb\xbfa\r\nb", b"\xff\xfea\0\r\0\n\0b\0", b"a\rb"] {
            assert_eq!(decode(saved).unwrap(), "a\nb");
        }
    }

    #[test]
    fn refusals_name_the_cause() {
        assert!(decode(b"a\ncaf\xe9").unwrap_err().to_string().starts_with("line 2 is not UTF-8"));
        assert!(read(std::io::repeat(b' ')).unwrap_err().to_string().contains("16 MiB"));
    }
}
