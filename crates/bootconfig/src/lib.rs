//! The kernel's boot configuration: arguments that travel at the end of an initrd.

use std::str::FromStr;

/// The last bytes of an initrd that carries a boot configuration.
const MAGIC: &[u8] = b"#BOOTCONFIG\n";
/// The kernel's limit, for the text with its padding.
const MAX_LEN: usize = 32767;
/// The text is padded with NULs to a multiple of this.
const ALIGNMENT: usize = 4;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Text such as `kernel.console = "ttyS0"`, checked to be within the kernel's limits.
#[derive(Clone, Debug)]
pub struct Bootconfig(String);

impl Default for Bootconfig {
    /// A configuration that sets nothing.
    fn default() -> Self {
        Self("kernel {}\n".into())
    }
}

impl FromStr for Bootconfig {
    type Err = String;

    /// Refuses text that is too long or not ASCII. The kernel would ignore all of such a
    /// configuration, and say so only in its own log.
    fn from_str(text: &str) -> Result<Self, String> {
        let trimmed = text.trim_start_matches(BYTE_ORDER_MARK).trim();
        let text = trimmed.replace("\r\n", "\n") + "\n";
        for (index, line) in text.lines().enumerate() {
            let is_comment = line.trim().starts_with('#');
            if !is_comment && !is_plain_ascii(line) {
                return Err(format!("line {} is not plain ASCII; check its quotes", index + 1));
            }
        }
        if padded_len(&text) > MAX_LEN {
            return Err(format!("it is longer than the kernel's limit of {MAX_LEN} bytes"));
        }
        Ok(Self(text))
    }
}

impl Bootconfig {
    /// An initrd that holds only this configuration.
    ///
    /// The kernel looks for `#BOOTCONFIG` at the end of the initrd, and finds the text by the length
    /// that stands before it.
    pub fn to_initrd(&self) -> Vec<u8> {
        let text = &self.0;
        let len = padded_len(text);
        let checksum: u32 = text.bytes().map(u32::from).sum();

        let mut initrd = text.as_bytes().to_vec();
        initrd.resize(len, 0);
        initrd.extend((len as u32).to_le_bytes());
        initrd.extend(checksum.to_le_bytes());
        initrd.extend(MAGIC);
        initrd
    }
}

fn is_plain_ascii(line: &str) -> bool {
    line.chars().all(|c| c.is_ascii_graphic() || c.is_ascii_whitespace())
}

/// The length of `text` with its terminating NUL and its padding.
fn padded_len(text: &str) -> usize {
    (text.len() + 1).next_multiple_of(ALIGNMENT)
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
