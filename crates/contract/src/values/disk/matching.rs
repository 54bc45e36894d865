//! Which of a machine's disks a rule stands for.

use std::fmt;

use super::condition::{DiskCondition, TextProperty};
use super::info::DiskInfo;
use super::rule::{DiskRule, Pick, PickOrder};

/// A machine's disks, each once, in an order that depends on neither their names nor their probing.
#[derive(Clone, Debug)]
pub struct Inventory {
    disks: Vec<DiskInfo>,
}

/// Why a rule gives no answer. The text lists the disks.
#[derive(Debug, PartialEq)]
pub enum MatchError {
    /// Too few disks match. One that appears later may change that.
    NotFound(String),
    /// Several match where one is wanted.
    Ambiguous(String),
}

impl fmt::Display for MatchError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::NotFound(text) | Self::Ambiguous(text)) = self;
        f.write_str(text)
    }
}

/// What orders disks of one size: first what is printed on them, then where they are plugged in.
fn identity(disk: &DiskInfo) -> [Option<&str>; 3] {
    [disk.serial.as_deref(), disk.wwn.as_deref(), disk.slot.as_deref()]
}

impl Inventory {
    /// The disks that `paths` lead to. Of several paths to one, the first that works stands for it.
    pub fn new(mut paths: Vec<DiskInfo>) -> Self {
        paths.sort_by(|one, other| identity(one).cmp(&identity(other)));
        let mut disks: Vec<DiskInfo> = Vec::new();
        for path in paths {
            match disks.iter_mut().find(|disk| disk.is_same_disk(&path)) {
                Some(disk) => add_path(disk, path),
                None => disks.push(path),
            }
        }
        Self { disks }
    }

    /// The disks.
    pub fn disks(&self) -> &[DiskInfo] {
        &self.disks
    }

    /// The one disk that `rule` stands for.
    pub fn one(&self, rule: &DiskRule) -> Result<&DiskInfo, MatchError> {
        match self.all(rule)?[..] {
            [disk] => Ok(disk),
            ref several => Err(MatchError::Ambiguous(format!(
                "{rule} matches {} disks; add &pick=smallest or &pick=largest, or name just one of: {}",
                several.len(),
                list(several)
            ))),
        }
    }

    /// The disks that `rule` stands for in a list, of which there is at least one.
    pub fn all(&self, rule: &DiskRule) -> Result<Vec<&DiskInfo>, MatchError> {
        if let Some(disk) = self.only_exact_match(rule) {
            return Ok(vec![disk]);
        }
        let mut matching = self.meeting(rule);
        matching.retain(|disk| is_admitted(disk, rule));
        if matching.is_empty() {
            return Err(self.no_match(rule));
        }
        match rule.pick() {
            Some(pick) => Ok(vec![pick_from(matching, pick, rule)?]),
            None => Ok(matching),
        }
    }

    /// The same for a list of disks to spare, where leaving a disk out is the dangerous mistake. So
    /// a rule without `pick` covers USB, removable, read-only and SAN disks too.
    pub fn all_to_keep(&self, rule: &DiskRule) -> Result<Vec<&DiskInfo>, MatchError> {
        let meeting = self.meeting(rule);
        if rule.pick().is_some() || meeting.is_empty() { self.all(rule) } else { Ok(meeting) }
    }

    fn meeting(&self, rule: &DiskRule) -> Vec<&DiskInfo> {
        let meets_all = |disk: &&DiskInfo| unmet(disk, rule).next().is_none();
        self.disks.iter().filter(meets_all).collect()
    }

    /// A lone `serial`, `wwn` or `model` that is exactly one disk's names that disk, even if the
    /// text has a `*` in it or the disk is not local.
    fn only_exact_match(&self, rule: &DiskRule) -> Option<&DiskInfo> {
        let (property, text) = rule.as_name()?;
        let mut matching = self.disks.iter().filter(|disk| disk.has_exactly(property, text));
        let first = matching.next()?;
        matching.next().is_none().then_some(first)
    }

    fn no_match(&self, rule: &DiskRule) -> MatchError {
        let verdicts: Vec<_> = self.disks.iter().map(|disk| verdict(disk, rule)).collect();
        let disks = if verdicts.is_empty() { "none".to_owned() } else { verdicts.join("; ") };
        MatchError::NotFound(format!(
            "no disk matches {rule}; name one of this machine's disks: {disks}"
        ))
    }
}

/// Lets `disk` match by the slot of a further `path` too, and be used through it if need be.
fn add_path(disk: &mut DiskInfo, mut path: DiskInfo) {
    if disk.is_offline && !path.is_offline {
        std::mem::swap(disk, &mut path);
    }
    disk.slot_aliases.extend(path.slot);
    disk.slot_aliases.extend(path.slot_aliases);
}

fn unmet<'a>(disk: &'a DiskInfo, rule: &'a DiskRule) -> impl Iterator<Item = &'a DiskCondition> {
    rule.conditions().iter().filter(|condition| !disk.meets(condition))
}

/// Whether `disk`, which meets the rule's conditions, is local or is named by one of them.
fn is_admitted(disk: &DiskInfo, rule: &DiskRule) -> bool {
    let names_disk = |condition: &DiskCondition| match condition {
        DiskCondition::Transport(_) => true,
        // A wildcard could let in a disk that nobody has thought of.
        DiskCondition::Text(property @ (TextProperty::Serial | TextProperty::Wwn), text) => {
            disk.has_exactly(*property, text)
        }
        _ => false,
    };
    disk.exclusion.is_none() || rule.conditions().iter().any(names_disk)
}

/// Why `disk` does not match `rule`.
fn verdict(disk: &DiskInfo, rule: &DiskRule) -> String {
    let describe = |condition| format!("{condition} (it has {})", disk.value_for(condition));
    let failures: Vec<_> = unmet(disk, rule).map(describe).collect();
    match disk.exclusion {
        Some(exclusion) if failures.is_empty() => format!(
            "{} {}, so the rule must name its transport, or its whole serial or WWN",
            disk.description,
            exclusion.description()
        ),
        _ => format!("{} fails {}", disk.description, failures.join(" and ")),
    }
}

/// The disk at the place that `pick` asks for. `matching` is in the inventory's order, which
/// settles ties.
fn pick_from<'a>(
    mut matching: Vec<&'a DiskInfo>,
    pick: Pick,
    rule: &DiskRule,
) -> Result<&'a DiskInfo, MatchError> {
    matching.sort_by_key(|disk| match pick.order {
        PickOrder::Smallest => disk.size,
        PickOrder::Largest => u64::MAX - disk.size,
    });
    let Some(&picked) = matching.get(pick.index) else {
        return Err(MatchError::NotFound(format!(
            "no disk matches {rule}: index counts from 0, and the conditions leave only {}",
            list(&matching)
        )));
    };
    matching.retain(|disk| disk.size == picked.size && identity(disk) == identity(picked));
    if matching.len() > 1 {
        return Err(MatchError::Ambiguous(format!(
            "{rule} could pick another disk in each step, because no serial, WWN or slot tells \
             these apart; name one by its path: {}",
            list(&matching)
        )));
    }
    Ok(picked)
}

fn list(disks: &[&DiskInfo]) -> String {
    let descriptions: Vec<_> = disks.iter().map(|disk| disk.description.as_str()).collect();
    descriptions.join(", ")
}
