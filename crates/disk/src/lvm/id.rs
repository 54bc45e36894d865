//! The IDs of groups, physical volumes and logical volumes.

use std::fmt;

const LEN: usize = 32;

/// 32 characters, which are displayed with hyphens, as lvm and GRUB print them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id([u8; LEN]);

impl Id {
    /// Reads an ID, with or without hyphens.
    pub fn parse(text: &str) -> Option<Self> {
        let characters: Vec<u8> = text.bytes().filter(|byte| *byte != b'-').collect();
        let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"!#".contains(byte);
        if !characters.iter().all(is_allowed) {
            return None;
        }
        characters.try_into().ok().map(Self)
    }

    /// Without hyphens, as in device-mapper's UUIDs.
    pub fn compact(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const HYPHENS_BEFORE: [usize; 6] = [6, 10, 14, 18, 22, 26];
        for (index, character) in self.compact().char_indices() {
            let hyphen = if HYPHENS_BEFORE.contains(&index) { "-" } else { "" };
            write!(f, "{hyphen}{character}")?;
        }
        Ok(())
    }
}
