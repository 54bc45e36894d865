//! Naming a disk by its path or by a rule.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::anyhow;
use tinplate_action::contract::values::{
    DiskInfo, DiskName, DiskRule, Inventory, MatchError, TextProperty,
};
use tinplate_action::log;
use tinplate_action::retry::{AttemptError, ErrorClass, Policy};

use crate::hardware::{self, probing};
use crate::inventory::{self, BlockDevice};
use crate::{links, udev};

/// A device, link or existing file, or a rule such as `serial=S123` or `type=ssd&pick=smallest`.
///
/// Programs match on these variants, so there will be no more. [`rule`](Self::rule) tells a rule
/// from a path.
#[derive(Clone, Debug, PartialEq)]
pub enum DiskSelector {
    /// A path, or the text of a rule that is none of the three below.
    Path(PathBuf),
    /// The disk with this serial number.
    Serial(String),
    /// The disk with this world-wide name.
    Wwn(String),
    /// The only disk of this model.
    Model(String),
}

impl From<DiskName> for DiskSelector {
    fn from(name: DiskName) -> Self {
        let rule = match name {
            DiskName::Path(path) => return Self::Path(path),
            DiskName::Rule(rule) => rule,
        };
        match rule.as_name() {
            Some((TextProperty::Serial, serial)) => Self::Serial(serial.to_owned()),
            Some((TextProperty::Wwn, wwn)) => Self::Wwn(wwn.to_owned()),
            Some((TextProperty::Model, model)) => Self::Model(model.to_owned()),
            _ => Self::Path(rule.to_string().into()),
        }
    }
}

impl FromStr for DiskSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<DiskName>().map(Self::from)
    }
}

impl fmt::Display for DiskSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.name().fmt(f)
    }
}

impl DiskSelector {
    fn name(&self) -> DiskName {
        let by_text = |property, text| DiskName::Rule(DiskRule::by_text(property, text));
        match self {
            Self::Serial(serial) => by_text(TextProperty::Serial, serial),
            Self::Wwn(wwn) => by_text(TextProperty::Wwn, wwn),
            Self::Model(model) => by_text(TextProperty::Model, model),
            Self::Path(path) => {
                let parsed = path.to_str().and_then(|text| text.parse().ok());
                parsed.unwrap_or_else(|| DiskName::Path(path.clone()))
            }
        }
    }

    /// The rule that this is, unless it is a path.
    pub fn rule(&self) -> Option<DiskRule> {
        match self.name() {
            DiskName::Rule(rule) => Some(rule),
            DiskName::Path(_) => None,
        }
    }

    /// The path of the one disk that this names. A missing disk is waited for if `retry` says so.
    /// A link that udev has yet to make is waited for unless `retry` forbids all retries.
    pub fn find(&self, retry: Policy) -> anyhow::Result<PathBuf> {
        match self.name() {
            DiskName::Path(path) => find_by_path(&path, retry),
            DiskName::Rule(rule) => {
                let only_one: Chooser = |inventory, rule| Ok(vec![inventory.one(rule)?]);
                let path = find_by_rule(&rule, only_one, retry)?.pop();
                path.ok_or_else(|| anyhow!("the disk that matches {rule} has gone"))
            }
        }
    }
}

fn find_by_path(path: &Path, mut retry: Policy) -> anyhow::Result<PathBuf> {
    if links::is_expected(path) {
        retry.budget = match retry.retries {
            Some(ErrorClass::NotFound) => retry.budget.map(|budget| budget.max(udev::TIMEOUT)),
            _ => Some(udev::TIMEOUT),
        };
        retry.retries = retry.retries.map(|_| ErrorClass::NotFound);
    }
    retry.retry(|| {
        links::resolve(path).ok_or_else(|| {
            let problem = if path.exists() {
                "is an old link, and no one device has that name now"
            } else {
                "does not exist"
            };
            let disks = inventory::list(&inventory::disks());
            AttemptError::not_found(anyhow!(
                "{} {problem}; name one of this machine's disks: {disks}",
                path.display()
            ))
        })
    })
}

/// One of the ways in which an [`Inventory`] answers a rule.
pub(crate) type Chooser =
    for<'a> fn(&'a Inventory, &DiskRule) -> Result<Vec<&'a DiskInfo>, MatchError>;

/// The nodes of the machine's disks that `choose` takes for `rule`.
pub(crate) fn find_by_rule(
    rule: &DiskRule,
    choose: Chooser,
    retry: Policy,
) -> anyhow::Result<Vec<PathBuf>> {
    if !rule.names_one_disk() {
        probing::wait_for_disks()?;
    }
    let disks = retry.retry(|| choose_among(&inventory::disks(), rule, choose))?;
    if !rule.names_one_disk() {
        log::info(format_args!("{rule} is {}", inventory::list(&disks)));
    }
    disks.iter().map(BlockDevice::node).collect()
}

fn choose_among(
    devices: &[BlockDevice],
    rule: &DiskRule,
    choose: Chooser,
) -> Result<Vec<BlockDevice>, AttemptError> {
    let inventory = hardware::inventory_of(devices);
    let chosen = choose(&inventory, rule).map_err(|error| match error {
        MatchError::NotFound(text) => AttemptError::not_found(anyhow!(text)),
        MatchError::Ambiguous(text) => AttemptError::permanent(anyhow!(text)),
    })?;
    let device_of = |disk: &DiskInfo| {
        let device = devices.iter().find(|device| device.name() == disk.name)?;
        Some(device.multipath_map().unwrap_or_else(|| device.clone()))
    };
    Ok(chosen.into_iter().filter_map(device_of).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hardware::test_tree::SysfsTree;

    fn choose(tree: &SysfsTree, selector: &str) -> Result<String, AttemptError> {
        let rule = selector.parse::<DiskSelector>().unwrap().rule().unwrap();
        let only_one: Chooser = |inventory, rule| Ok(vec![inventory.one(rule)?]);
        choose_among(&tree.disks(), &rule, only_one).map(|disks| disks[0].name())
    }

    #[test]
    fn finds_a_disk_by_each_spelling() {
        let tree = &SysfsTree::of_server();
        for (selector, expected) in [
            ("serial=s5sx01", "sda"),
            ("SERIAL=N1", "nvme1n1"),
            ("wwn=0x5002538f4321abcd", "sda"),
            ("model=Samsung_SSD 870", "sda"),
            ("type=nvme&pick=smallest&index=1", "nvme1n1"),
        ] {
            assert_eq!(choose(tree, selector).ok().as_deref(), Some(expected), "{selector}");
        }
    }

    #[test]
    fn no_match_may_be_retried_and_several_may_not() {
        let tree = &SysfsTree::of_server();
        let several = choose(tree, "type=nvme").unwrap_err();
        assert_eq!(several.class, ErrorClass::Permanent);
        let text = several.error.to_string();
        assert!(text.contains("2 disks") && text.contains("/dev/nvme0n1 (1.0 MiB"), "{text}");

        let none = choose(tree, "serial=S5").unwrap_err();
        assert_eq!(none.class, ErrorClass::NotFound);
        let text = none.error.to_string();
        assert!(text.starts_with("no disk matches") && text.contains("serial=S5SX01"), "{text}");
    }

    #[test]
    fn a_disk_that_multipathd_holds_is_used_through_its_map() {
        let tree = &SysfsTree::of_server();
        tree.add_multipath_map("dm-0", &["sdb", "sdc"]);
        assert_eq!(choose(tree, "transport=sas").ok().as_deref(), Some("dm-0"));
    }

    #[test]
    fn a_lone_name_keeps_its_variant_and_every_selector_its_text() {
        assert_eq!("model=\"A&B *\"".parse(), Ok(DiskSelector::Model("A&B *".into())));
        for text in ["/dev/a=b", "wwn=0x5", "size>1T", "model=a&pick=largest"] {
            let selector: DiskSelector = text.parse().unwrap();
            assert_eq!(selector.to_string(), text);
            assert_eq!(selector.rule().is_none(), text.starts_with('/'));
        }
    }
}
