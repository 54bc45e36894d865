//! The ways to name a disk or a filesystem. Rules are matched here, against an [`Inventory`] that
//! the crate `tinplate-disk` takes of a machine.

mod condition;
mod info;
mod matching;
#[cfg(test)]
mod matching_tests;
mod rule;
mod size;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

pub use self::condition::{Comparison, DiskCondition, DiskType, Keyword, TextProperty, Transport};
pub use self::info::{DiskInfo, Exclusion};
pub use self::matching::{Inventory, MatchError};
use self::rule::unquoted;
pub use self::rule::{DiskRule, Pick, PickOrder};
pub use self::size::DiskSize;
use super::list_items;

/// A device, link or existing file, or a rule.
#[derive(Clone, Debug, PartialEq)]
pub enum DiskName {
    /// A path.
    Path(PathBuf),
    /// A rule, such as `serial=S123` or `type=ssd&pick=smallest`.
    Rule(DiskRule),
}

impl DiskName {
    /// Parses a list of disks.
    pub fn list(text: &str) -> Result<Vec<Self>, String> {
        let items: Vec<_> = list_items(text).map(Self::of_list_item).collect::<Result<_, _>>()?;
        // `type=ssd, pick=smallest` would be every SSD, and the smallest disk of any kind.
        let only_picks = |item: &&Self| match item {
            Self::Rule(rule) => rule.conditions().is_empty() && rule.pick().is_some(),
            Self::Path(_) => false,
        };
        if let Some(item) = items.iter().skip(1).find(only_picks) {
            return Err(format!(
                "{item} is an item of its own, since a comma or a space ends a rule; join it to \
                 its rule with &, or put it first if it is to pick among all disks"
            ));
        }
        Ok(items)
    }

    /// Parses an item of a list of disks, where `all` stands for every local disk.
    pub fn of_list_item(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("all") {
            Ok(Self::Rule(DiskRule::all()))
        } else {
            text.parse()
        }
    }
}

impl FromStr for DiskName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if DiskRule::is_meant_by(text) {
            return text.parse().map(Self::Rule);
        }
        Ok(Self::Path(text.into()))
    }
}

impl fmt::Display for DiskName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Rule(rule) => rule.fmt(f),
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
        let value = unquoted(value).to_owned();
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
        let Ok(DiskName::Rule(rule)) = "SERIAL = \"a b\"".parse() else { panic!("not a rule") };
        assert_eq!(rule.conditions()[0].to_string(), "serial=a b");
        assert_eq!("label=root".parse(), Ok(FilesystemName::Label("root".into())));
    }

    #[test]
    fn an_equals_sign_in_a_path_is_no_key() {
        assert_eq!("/dev/disk/a=b".parse(), Ok(DiskName::Path("/dev/disk/a=b".into())));
    }

    #[test]
    fn a_size_needs_no_equals_sign_to_be_a_rule() {
        assert!(matches!("size>1T".parse(), Ok(DiskName::Rule(_))));
        assert_eq!("a>b".parse(), Ok(DiskName::Path("a>b".into())));
    }

    #[test]
    fn all_is_a_rule_only_in_a_list() {
        assert_eq!(DiskName::of_list_item("all"), Ok(DiskName::Rule(DiskRule::all())));
        assert_eq!(DiskName::of_list_item("./all"), Ok(DiskName::Path("./all".into())));
        assert_eq!("all".parse(), Ok(DiskName::Path("all".into())));
    }

    #[test]
    fn an_unknown_key_is_refused_with_the_known_ones() {
        let error = "colour=red".parse::<FilesystemName>().unwrap_err();
        assert!(error.contains("serial=…") && error.contains("PARTUUID="), "{error}");
    }

    #[test]
    fn only_the_first_item_of_a_list_may_be_a_bare_pick() {
        for text in ["type=ssd, pick=smallest", "all pick=largest&index=1", "type=ssd,index=1"] {
            assert!(DiskName::list(text).is_err(), "{text}");
        }
        assert_eq!(DiskName::list("pick=smallest, type=hdd&pick=largest, all").unwrap().len(), 3);
    }
}
