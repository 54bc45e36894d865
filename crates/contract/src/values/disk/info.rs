//! What a rule can know of a disk, and whether that meets a condition.

use super::condition::{DiskCondition, DiskType, Keyword, TextProperty, Transport};

/// One path to a disk.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DiskInfo {
    /// The kernel's name for it. No choice depends on this.
    pub name: String,
    /// What to call it in a message.
    pub description: String,
    /// Its size in bytes.
    pub size: u64,
    /// What it stores its data on.
    pub disk_type: DiskType,
    /// How it is connected, if that is one of the ways that rules know.
    pub transport: Option<Transport>,
    /// Its serial number.
    pub serial: Option<String>,
    /// Its world-wide name.
    pub wwn: Option<String>,
    /// Its vendor.
    pub vendor: Option<String>,
    /// Its model, in each spelling that the machine has.
    pub models: Vec<String>,
    /// Where it is plugged in, as under `/dev/disk/by-path`.
    pub slot: Option<String>,
    /// Other spellings of the slot, which may change from boot to boot.
    pub slot_aliases: Vec<String>,
    /// Why a rule leaves it out unless it names it.
    pub exclusion: Option<Exclusion>,
    /// Whether this path to it has failed.
    pub is_offline: bool,
}

/// Why a disk is not one of the machine's local disks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exclusion {
    /// It may be a stick, or a management controller's virtual media.
    Usb,
    /// Its medium can be taken out.
    Removable,
    /// The kernel refuses writes to it.
    ReadOnly,
    /// It is on a storage network, where other machines may be using it.
    San,
}

impl Exclusion {
    /// As the end of a sentence about the disk, such as `is on USB`.
    pub fn description(self) -> &'static str {
        match self {
            Self::Usb => "is on USB",
            Self::Removable => "is removable",
            Self::ReadOnly => "is read-only",
            Self::San => "is on a SAN",
        }
    }
}

impl DiskInfo {
    /// Whether both lead to one disk. Cheap drives share WWNs, so the rest must agree too.
    pub fn is_same_disk(&self, other: &Self) -> bool {
        // These have one port, and USB enclosures give every disk in them the same identity.
        let has_one_port = |disk: &Self| {
            matches!(disk.transport, Some(Transport::Usb | Transport::Sata | Transport::Mmc))
        };
        self.wwn.is_some()
            && self.wwn == other.wwn
            && self.serial == other.serial
            && self.size == other.size
            && !has_one_port(self)
            && !has_one_port(other)
    }

    pub(super) fn meets(&self, condition: &DiskCondition) -> bool {
        match condition {
            DiskCondition::Text(property, pattern) => {
                let pattern = normalised(*property, pattern);
                let values = self.values_of(*property);
                values.iter().any(|value| matches_pattern(&pattern, &normalised(*property, value)))
            }
            DiskCondition::Size(comparison, size) => comparison.holds_for(size.compare(self.size)),
            DiskCondition::Type(DiskType::Ssd) => self.disk_type != DiskType::Hdd,
            DiskCondition::Type(wanted) => self.disk_type == *wanted,
            DiskCondition::Transport(wanted) => self.transport == Some(*wanted),
        }
    }

    /// Whether `property` is `text`, with no wildcards.
    pub(super) fn has_exactly(&self, property: TextProperty, text: &str) -> bool {
        let wanted = normalised(property, text);
        self.values_of(property).iter().any(|value| normalised(property, value) == wanted)
    }

    /// Its value for what `condition` asks about, as a rule would spell it.
    pub(super) fn value_for(&self, condition: &DiskCondition) -> String {
        let word = match condition {
            DiskCondition::Size(..) => return decimal_size(self.size),
            DiskCondition::Text(property, _) => self.values_of(*property).first().copied(),
            DiskCondition::Type(_) => Some(self.disk_type.word()),
            DiskCondition::Transport(_) => self.transport.map(Keyword::word),
        };
        word.unwrap_or("none").replace(' ', "_")
    }

    fn values_of(&self, property: TextProperty) -> Vec<&str> {
        let (single, several): (_, &[String]) = match property {
            TextProperty::Serial => (&self.serial, &[]),
            TextProperty::Wwn => (&self.wwn, &[]),
            TextProperty::Vendor => (&self.vendor, &[]),
            TextProperty::Model => (&None, &self.models),
            TextProperty::Path => (&self.slot, &self.slot_aliases),
        };
        single.iter().chain(several).map(String::as_str).collect()
    }
}

/// `text` in the one spelling in which values of `property` are compared.
fn normalised(property: TextProperty, text: &str) -> String {
    // Lower case, with an underscore for each run of spaces, as udev and lists need it.
    let words = text.split(|c: char| c == '_' || c.is_whitespace());
    let plain = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_lowercase();
    if property != TextProperty::Wwn {
        return plain;
    }
    // sysfs writes `naa.5000…` where lsblk writes `0x5000…` and a label `50:00:…`.
    let plain = plain.replace(':', "");
    let bare = ["naa.", "eui.", "0x"].iter().find_map(|prefix| plain.strip_prefix(prefix));
    bare.unwrap_or(&plain).to_owned()
}

/// Whether `text` is `pattern` with anything in place of each `*`.
fn matches_pattern(pattern: &str, text: &str) -> bool {
    let Some((prefix, after_prefix)) = pattern.split_once('*') else { return pattern == text };
    let (middle, suffix) = after_prefix.rsplit_once('*').unwrap_or(("", after_prefix));
    let Some(mut rest) = text.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix))
    else {
        return false;
    };
    // The earliest place for each piece leaves the most room for those after it.
    for piece in middle.split('*') {
        let Some(start) = rest.find(piece) else { return false };
        rest = &rest[start + piece.len()..];
    }
    true
}

/// A size such as `480.103G`, with enough digits for `size=` to match it.
fn decimal_size(bytes: u64) -> String {
    let units = [(1_000_000_000_000, 'T'), (1_000_000_000, 'G'), (1_000_000, 'M')];
    let Some((unit, letter)) = units.into_iter().find(|(unit, _)| bytes >= *unit) else {
        return format!("{bytes}B");
    };
    format!("{}.{:03}{letter}", bytes / unit, bytes % unit / (unit / 1000))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries every way to expand each `*`.
    fn matches_by_search(pattern: &[u8], text: &[u8]) -> bool {
        match pattern {
            [] => text.is_empty(),
            [b'*', rest @ ..] => (0..=text.len()).any(|len| matches_by_search(rest, &text[len..])),
            [first, rest @ ..] => {
                text.first() == Some(first) && matches_by_search(rest, &text[1..])
            }
        }
    }

    #[test]
    fn wildcards_match_as_an_exhaustive_search_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut word = |letters: &str| -> String {
                (0..random.usize(..7))
                    .map(|_| {
                        random.choice(letters.as_bytes()).map(|byte| char::from(*byte)).unwrap()
                    })
                    .collect()
            };
            let pattern = word("ab*");
            let text = word("ab");
            let expected = matches_by_search(pattern.as_bytes(), text.as_bytes());
            assert_eq!(matches_pattern(&pattern, &text), expected, "{pattern} {text}");
        }
    }
}
