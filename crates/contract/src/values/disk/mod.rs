//! The ways to name a disk or a filesystem. The crate `tinplate-disk` finds them on a machine.

use std::path::PathBuf;
use std::str::FromStr;

/// A device, link or existing file, or `serial=…`, `wwn=…` or `model=…`.
#[derive(Clone, Debug, PartialEq)]
pub enum DiskName {
    /// A path.
    Path(PathBuf),
    /// A serial number.
    Serial(String),
    /// A world-wide name.
    Wwn(String),
    /// A model.
    Model(String),
}

/// The value after an `=`. blkid and lsblk print values in quotes, and people paste them.
fn unquoted(value: &str) -> String {
    value.trim().trim_matches('"').to_owned()
}

impl FromStr for DiskName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // An `=` after a slash is part of a path.
        let Some((key, value)) = text.split_once('=').filter(|(key, _)| !key.contains('/')) else {
            return Ok(Self::Path(text.into()));
        };
        let value = unquoted(value);
        if value.is_empty() {
            return Err(format!("{text:?} has nothing after the ="));
        }
        match key.trim().to_ascii_lowercase().as_str() {
            "serial" => Ok(Self::Serial(value)),
            "wwn" => Ok(Self::Wwn(value)),
            "model" => Ok(Self::Model(value)),
            _ => Err(format!("{text:?} is not a path, serial=…, wwn=… or model=…")),
        }
    }
}

/// A partition or disk, or `LABEL=`, `PARTLABEL=`, `UUID=` or `PARTUUID=`.
#[derive(Clone, Debug, PartialEq)]
pub enum FilesystemName {
    /// A partition's path, or a whole disk.
    Device(DiskName),
    /// A filesystem's label.
    Label(String),
    /// A partition's GPT name.
    PartLabel(String),
    /// A filesystem's UUID.
    Uuid(String),
    /// A partition's GUID.
    PartUuid(String),
}

impl FromStr for FilesystemName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').unwrap_or_default();
        let value = unquoted(value);
        match key.trim().to_ascii_uppercase().as_str() {
            "LABEL" if !value.is_empty() => Ok(Self::Label(value)),
            "PARTLABEL" if !value.is_empty() => Ok(Self::PartLabel(value)),
            "UUID" if !value.is_empty() => Ok(Self::Uuid(value)),
            "PARTUUID" if !value.is_empty() => Ok(Self::PartUuid(value)),
            _ => text.parse().map(Self::Device).map_err(|problem| {
                format!("{problem}; LABEL=, PARTLABEL=, UUID= and PARTUUID= work here too")
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_take_any_case_and_values_may_be_quoted() {
        assert_eq!("SERIAL = \"a b\"".parse(), Ok(DiskName::Serial("a b".into())));
        assert_eq!("label=root".parse(), Ok(FilesystemName::Label("root".into())));
    }

    #[test]
    fn an_equals_sign_in_a_path_is_no_key() {
        assert_eq!("/dev/disk/a=b".parse(), Ok(DiskName::Path("/dev/disk/a=b".into())));
    }

    #[test]
    fn an_unknown_key_is_refused_with_the_known_ones() {
        let error = "colour=red".parse::<FilesystemName>().unwrap_err();
        assert!(error.contains("serial=…") && error.contains("PARTUUID="), "{error}");
    }
}
