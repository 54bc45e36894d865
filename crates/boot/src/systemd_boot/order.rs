//! The order of systemd-boot's menu.

use std::cmp::Ordering;

use crate::bls;
use crate::version::compare_uapi;

/// The first thing that entries are sorted by. The variants are in the menu's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// A UKI in the loader's own place, which the firmware starts without a menu.
    StartedByFirmware,
    #[default]
    Normal,
    /// Boot counting has used up its tries.
    NoTriesLeft,
    /// A UKI that systemd-boot leaves out of its menu. A kexec may still start it.
    Hidden,
}

/// The counters in a name such as `os+2-1.conf`: two tries are left, and one has been made.
#[derive(Clone, Copy, Debug)]
struct BootCounters {
    left: u32,
    done: u32,
}

impl BootCounters {
    /// Parses what follows the `+`.
    fn parse(text: &str) -> Option<Self> {
        let (left, done) = text.split_once('-').unwrap_or((text, "0"));
        Some(Self { left: left.parse().ok()?, done: done.parse().ok()? })
    }
}

/// What an entry's file is sorted by.
#[derive(Debug, Default)]
pub struct Rank {
    pub priority: Priority,
    pub sort_key: Option<String>,
    pub machine_id: Option<String>,
    pub version: Option<String>,
    /// The file's name in lower case, without its counters.
    pub id: String,
    counters: Option<BootCounters>,
}

impl Rank {
    /// The rank that a file has by its name alone.
    pub fn from_file_name(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let stem = bls::stem(&name);
        let extension = &name[stem.len()..];
        if let Some((base, counters)) = stem.rsplit_once('+')
            && let Some(counters) = BootCounters::parse(counters)
        {
            return Self {
                priority: if counters.left == 0 { Priority::NoTriesLeft } else { Priority::Normal },
                id: format!("{base}{extension}"),
                counters: Some(counters),
                ..Self::default()
            };
        }
        Self { id: name, ..Self::default() }
    }

    /// `Less` if this one comes first.
    pub fn compare(&self, other: &Self) -> Ordering {
        self.priority
            .cmp(&other.priority)
            .then_with(|| self.compare_keys(other))
            .then_with(|| newest_first(&self.id_as_version(), &other.id_as_version()))
            .then_with(|| self.compare_counters(other))
    }

    /// Entries with a sort key come first. Only among them do the machine and the version count.
    fn compare_keys(&self, other: &Self) -> Ordering {
        match (&self.sort_key, &other.sort_key) {
            (Some(own_key), Some(other_key)) => {
                let own_version = self.version.as_deref().unwrap_or_default();
                let other_version = other.version.as_deref().unwrap_or_default();
                own_key
                    .cmp(other_key)
                    .then(self.machine_id.cmp(&other.machine_id))
                    .then(newest_first(own_version, other_version))
            }
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => Ordering::Equal,
        }
    }

    /// An entry without counters comes first, then the one with more tries left, then the one with
    /// fewer made.
    fn compare_counters(&self, other: &Self) -> Ordering {
        match (self.counters, other.counters) {
            (Some(own), Some(other)) => other.left.cmp(&own.left).then(own.done.cmp(&other.done)),
            (None, Some(_)) => Ordering::Less,
            (Some(_), None) => Ordering::Greater,
            (None, None) => Ordering::Equal,
        }
    }

    /// Talos numbers a second install of one version with a tilde. That sorts as older, but Talos
    /// makes it the default with an EFI variable.
    fn id_as_version(&self) -> String {
        if self.id.starts_with("talos-") { self.id.replace('~', ".") } else { self.id.clone() }
    }
}

fn newest_first(a: &str, b: &str) -> Ordering {
    compare_uapi(b, a)
}
