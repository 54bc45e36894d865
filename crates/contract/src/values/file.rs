//! The path, mode and owner of a file that is to be written.

use std::path::PathBuf;
use std::str::FromStr;

/// The permission bits, with set-user-ID, set-group-ID and sticky.
const ALL_MODE_BITS: u32 = 0o7777;

/// An absolute path that ends in a file's name.
#[derive(Clone, Debug, PartialEq)]
pub struct FilePath(pub PathBuf);

impl FromStr for FilePath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.rsplit('/').next().unwrap_or_default();
        if !text.starts_with('/') || matches!(name, "" | "." | "..") {
            return Err(format!("{text:?} is not the absolute path of a file, such as /etc/motd"));
        }
        Ok(Self(text.into()))
    }
}

/// A file's mode. It is octal with or without a leading `0` or `0o`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileMode(pub u32);

impl FromStr for FileMode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.strip_prefix("0o").unwrap_or(text);
        match u32::from_str_radix(digits, 8) {
            Ok(bits) if bits <= ALL_MODE_BITS => Ok(Self(bits)),
            _ => Err(format!("{text:?} is not an octal mode, such as 0644")),
        }
    }
}

/// The number of a user or group. As for chown, -1 means "unchanged", which is `None` here.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OwnerId(pub Option<u32>);

impl FromStr for OwnerId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The greatest u32 is how the kernel spells -1.
        let valid = -1..i64::from(u32::MAX);
        match text.parse::<i64>() {
            Ok(id) if valid.contains(&id) => Ok(Self(u32::try_from(id).ok())),
            _ => Err(format!("{text:?} is not a number such as 0; names are not looked up")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_are_always_octal() {
        for text in ["644", "0644", "0o644"] {
            assert_eq!(text.parse(), Ok(FileMode(0o644)));
        }
        assert_eq!("4755".parse(), Ok(FileMode(0o4755)));
        for text in ["u+x", "0648", "17777", "-1"] {
            assert!(text.parse::<FileMode>().is_err(), "{text}");
        }
    }

    #[test]
    fn owners_are_numbers() {
        assert_eq!("-1".parse(), Ok(OwnerId(None)));
        assert_eq!("+7".parse(), Ok(OwnerId(Some(7))));
        assert_eq!("4294967294".parse(), Ok(OwnerId(Some(4_294_967_294))));
        for text in ["root", "-2", "4294967295"] {
            assert!(text.parse::<OwnerId>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_path_is_absolute_and_names_a_file() {
        assert_eq!("/etc/motd".parse(), Ok(FilePath("/etc/motd".into())));
        for text in ["etc/a", "/etc/", "/etc/..", "/"] {
            assert!(text.parse::<FilePath>().is_err(), "{text}");
        }
    }
}
