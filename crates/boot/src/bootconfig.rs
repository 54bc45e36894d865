//! The kernel's boot configuration: arguments that travel at the end of an initrd.

use std::str::FromStr;

const MAGIC: &[u8] = b"#BOOTCONFIG\n";
/// The kernel's limit, for the text with its padding.
const MAX_LEN: usize = 32767;

/// Text such as `kernel.console = "ttyS0"`, within what the kernel reads.
#[derive(Clone, Debug)]
pub struct Bootconfig(String);

impl Default for Bootconfig {
    /// One that sets nothing.
    fn default() -> Self {
        Self("kernel {}\n".into())
    }
}

impl FromStr for Bootconfig {
    type Err = String;

    /// The kernel ignores all of a text that it cannot read, and says so only in its own log.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n") + "\n";
        let is_readable = |c: char| c.is_ascii_graphic() || c.is_ascii_whitespace();
        let is_bad = |line: &str| !line.trim().starts_with('#') && !line.chars().all(is_readable);
        if let Some(index) = text.lines().position(is_bad) {
            return Err(format!("line {} is not plain ASCII; check its quotes", index + 1));
        }
        if padded_len(&text) > MAX_LEN {
            return Err(format!("it is longer than the kernel's limit of {MAX_LEN} bytes"));
        }
        Ok(Self(text))
    }
}

fn padded_len(text: &str) -> usize {
    (text.len() + 1).next_multiple_of(4)
}

impl Bootconfig {
    /// An initrd that holds only this: the text, NULs, their length, the bytes' sum and a mark.
    pub fn to_initrd(&self) -> Vec<u8> {
        let mut bytes = self.0.clone().into_bytes();
        bytes.resize(padded_len(&self.0), 0);
        let (len, sum) = (bytes.len() as u32, self.0.bytes().map(u32::from).sum::<u32>());
        [&bytes, &len.to_le_bytes()[..], &sum.to_le_bytes(), MAGIC].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_empty_config_has_bottlerockets_bytes() {
        let expected = b"kernel {}\n\0\0\x0c\0\0\0\xa3\x03\0\0#BOOTCONFIG\n";
        assert_eq!(Bootconfig::default().to_initrd(), expected);
        assert_eq!("kernel {}\r\n".parse::<Bootconfig>().unwrap().to_initrd(), expected);
    }

    #[test]
    fn the_text_always_ends_in_a_nul() {
        assert!("a=b".parse::<Bootconfig>().unwrap().to_initrd().starts_with(b"a=b\n\0\0\0\0\x08"));
    }

    #[test]
    fn what_the_kernel_would_ignore_is_refused() {
        assert!("# é\na = “b”".parse::<Bootconfig>().unwrap_err().starts_with("line 2"));
        assert!("a".repeat(32763).parse::<Bootconfig>().unwrap_err().contains("limit"));
        assert!("a".repeat(32762).parse::<Bootconfig>().is_ok());
    }
}
