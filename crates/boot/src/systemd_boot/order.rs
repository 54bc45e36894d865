//! The order of systemd-boot's menu.

use std::cmp::Ordering;

use crate::bls;
use crate::version::compare_uapi;

/// What outranks every other key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// A UKI in the loader's own place, which the firmware starts without a menu.
    Direct,
    #[default]
    Listed,
    /// Boot counting has used up its tries.
    Exhausted,
    /// A UKI that systemd-boot leaves out of its menu. A kexec may still start it.
    Unlisted,
}

/// The counters of a name such as `os+2-1.conf`.
#[derive(Clone, Copy, Debug)]
struct Tries {
    left: u32,
    done: u32,
}

/// What an entry's file is sorted by.
#[derive(Debug, Default)]
pub struct Rank {
    pub standing: Standing,
    pub sort_key: Option<String>,
    pub machine_id: Option<String>,
    pub version: Option<String>,
    /// The file's name in lower case, without its counters.
    pub id: String,
    tries: Option<Tries>,
}

impl Rank {
    /// The rank that a file has by its name alone.
    pub fn of(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let stem = bls::stem(&name);
        let counted = stem.rsplit_once('+').and_then(|(base, counters)| {
            let (left, done) = counters.split_once('-').unwrap_or((counters, "0"));
            Some((base, Tries { left: left.parse().ok()?, done: done.parse().ok()? }))
        });
        let Some((base, tries)) = counted else { return Self { id: name, ..Self::default() } };
        let standing = if tries.left == 0 { Standing::Exhausted } else { Standing::Listed };
        let id = format!("{base}{}", &name[stem.len()..]);
        Self { standing, id, tries: Some(tries), ..Self::default() }
    }

    /// `Less` if this one comes first.
    pub fn compare(&self, other: &Self) -> Ordering {
        let by_keys = match (&self.sort_key, &other.sort_key) {
            (Some(own), Some(others)) => {
                let [own_version, other_version] =
                    [self, other].map(|rank| rank.version.as_deref().unwrap_or_default());
                own.cmp(others)
                    .then(self.machine_id.cmp(&other.machine_id))
                    .then(compare_uapi(other_version, own_version))
            }
            (own, others) => own.is_none().cmp(&others.is_none()),
        };
        let by_tries = match (self.tries, other.tries) {
            (Some(own), Some(others)) => {
                others.left.cmp(&own.left).then(own.done.cmp(&others.done))
            }
            (own, others) => own.is_some().cmp(&others.is_some()),
        };
        self.standing
            .cmp(&other.standing)
            .then(by_keys)
            .then_with(|| compare_uapi(&other.versioned_id(), &self.versioned_id()))
            .then(by_tries)
    }

    /// Talos numbers a second install of one version with a tilde. That sorts as older, but Talos
    /// makes it the default with an EFI variable.
    fn versioned_id(&self) -> String {
        if self.id.starts_with("talos-") { self.id.replace('~', ".") } else { self.id.clone() }
    }
}
