//! Text files as people really save them.

use std::io::Read;

use anyhow::{bail, ensure};
use encoding_rs::UTF_8;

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
    Ok(with_unix_line_ends(&decode_exactly(bytes)?))
}

/// UTF-8, or UTF-16 with a byte order mark, as text without the mark. Carriage returns stay, since
/// in a script they may be content.
pub fn decode_exactly(bytes: &[u8]) -> anyhow::Result<String> {
    let (text, encoding, is_damaged) = UTF_8.decode(bytes);
    if is_damaged {
        // The decoder puts a replacement character where it could not read.
        let readable = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        let line = readable.split('\n').count();
        bail!("line {line} is not {} text; save the file as UTF-8", encoding.name());
    }
    Ok(text.into_owned())
}

/// Like [`decode`], for files whose stray bytes can only be in comments and names.
pub fn decode_lossy(bytes: &[u8]) -> String {
    let (text, _encoding, _is_damaged) = UTF_8.decode(bytes);
    with_unix_line_ends(&text)
}

fn with_unix_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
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
        assert!(decode(b"\xff\xfea\0b").unwrap_err().to_string().contains("not UTF-16LE"));
        assert!(read(std::io::repeat(b' ')).unwrap_err().to_string().contains("16 MiB"));
    }
}
