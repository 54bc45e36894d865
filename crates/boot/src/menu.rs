//! A boot loader's entries, and choosing among them.

use anyhow::{Context, anyhow};
use tinplate_action::log;

use crate::grub::Dialect;
use crate::{BootFile, UnsupportedLoader, cmdline};

/// What an entry boots.
#[derive(Clone, Debug, PartialEq)]
pub struct Linux {
    pub kernel: BootFile,
    pub initrds: Vec<BootFile>,
    pub cmdline: String,
}

/// The ways to name an item at one level of a menu.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub index: usize,
    pub id: Option<String>,
    pub title: String,
}

impl Label {
    fn is(&self, name: &str) -> bool {
        name.parse() == Ok(self.index) || self.title == name || self.id.as_deref() == Some(name)
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// Its submenus, outermost first, and then itself.
    pub labels: Vec<Label>,
    /// `None` for an entry that does something else, such as opening the firmware's setup.
    pub linux: Option<Linux>,
    /// The kind of file that it came from: `grub`, `bls` or `uki`.
    pub source: &'static str,
    /// The file that holds its arguments.
    pub defined_in: BootFile,
    /// What it boots with, if only its own loader can follow that: "GRUB's `chainloader`".
    pub unsupported: Option<String>,
    /// Why its own loader would fail on it.
    pub defect: Option<String>,
}

impl Entry {
    pub fn title(&self) -> &str {
        self.labels.last().map_or("", |label| &label.title)
    }

    /// Itself with what it boots, if that is Linux.
    pub fn bootable(&self) -> Option<(&Self, &Linux)> {
        Some((self, self.linux.as_ref()?))
    }

    /// Why a kexec cannot start it, if its own loader can.
    pub fn unsupported_reason(&self) -> Option<String> {
        let what = self.unsupported.as_ref()?;
        Some(format!("the entry '{}' boots with {what}, which is not supported", self.title()))
    }

    /// Whether `name`, such as `1>2`, leads to this entry or to a submenu that holds it.
    fn is_under(&self, name: &str) -> bool {
        // A title may itself hold a `>`, which GRUB has written twice.
        let escaped = name.replace(">>", "\0");
        let steps: Vec<_> = escaped.split('>').map(|step| step.replace('\0', ">")).collect();
        let is_path = steps.len() <= self.labels.len()
            && self.labels.iter().zip(&steps).all(|(label, step)| label.is(step));
        is_path || self.labels.first().is_some_and(|label| label.is(name))
    }

    /// Whether it resets or wipes the machine, or boots it only for repair.
    pub fn is_special(&self) -> bool {
        let (kernel, line) = match &self.linux {
            Some(linux) => (&*linux.kernel.path, &*linux.cmdline),
            None if self.unsupported.is_some() => ("", ""),
            None => return false,
        };
        let has = |key| cmdline::value(line, key).is_some();
        let unit = cmdline::value(line, "systemd.unit").unwrap_or_default();
        let id = self.labels.last().and_then(|label| label.id.as_deref()).unwrap_or_default();
        let names = format!("{} {kernel} {id} {unit}", self.title()).to_lowercase();
        let mut words = names.split(|c: char| !c.is_alphanumeric());
        ["talos.experimental.wipe", "systemd.factory_reset", "single", "rescue"]
            .into_iter()
            .any(has)
            || words
                .any(|word| ["reset", "wipe", "rescue", "recovery", "emergency"].contains(&word))
    }
}

#[derive(Clone, Debug)]
pub struct Menu {
    /// The file or directory that the entries came from.
    pub origin: BootFile,
    /// Submenus are flattened.
    pub entries: Vec<Entry>,
    /// Which of the entries the loader boots if nobody presses a key.
    pub default: Option<usize>,
    /// What the config names as its default, if the loader does not find that.
    pub missing_default: Option<String>,
    pub is_grub: bool,
    /// Which GRUB it is, if any.
    pub dialect: Dialect,
}

impl Menu {
    pub fn empty(origin: BootFile, is_grub: bool) -> Self {
        Self {
            origin,
            entries: Vec::new(),
            default: None,
            missing_default: None,
            is_grub,
            dialect: Dialect::Upstream,
        }
    }

    pub fn bootable(&self) -> impl Iterator<Item = (&Entry, &Linux)> {
        self.entries.iter().filter_map(Entry::bootable)
    }

    /// The entry called `name`. One in a submenu is also found by its bare id or title.
    pub fn find(&self, name: &str) -> Option<&Entry> {
        let is_called = |entry: &&Entry| {
            entry.title() == name
                || entry.labels.last().is_some_and(|it| it.id.as_deref() == Some(name))
        };
        let by_path = self.entries.iter().find(|entry| entry.is_under(name));
        by_path.or_else(|| self.entries.iter().find(is_called))
    }

    /// What the loader itself boots if nobody presses a key, whatever that does.
    pub fn loaders_choice(&self) -> Option<&Entry> {
        self.entries.get(self.default?)
    }

    /// [`Menu::loaders_choice`], if that is Linux.
    pub fn unattended_entry(&self) -> Option<(&Entry, &Linux)> {
        self.loaders_choice()?.bootable()
    }

    /// The loader's default, unless that is special; then the first ordinary entry.
    pub fn default_entry(&self) -> anyhow::Result<(&Entry, &Linux)> {
        if let Some(name) = &self.missing_default {
            log::warn(format_args!("the default entry, {name:?}, does not exist"));
        }
        let default = self.loaders_choice().context("the default entry is an empty submenu")?;
        if !default.is_special() {
            if let Some(reason) = default.unsupported_reason() {
                return Err(UnsupportedLoader(reason).into());
            }
            return default.bootable().with_context(|| {
                anyhow!("the default entry, {:?}, does not boot Linux", default.title())
            });
        }
        let first = self.bootable().find(|(entry, _)| !entry.is_special());
        let first = first.context("every entry resets, wipes or rescues the machine")?;
        log::warn(format_args!(
            "the default entry, {:?}, resets, wipes or rescues; using '{}'",
            default.title(),
            first.0.title()
        ));
        Ok(first)
    }

    /// The entries on one line, each with the name that `BOOT_ENTRY` takes.
    pub fn listing(&self) -> String {
        let describe = |(entry, linux): (&Entry, &Linux)| {
            let path: Vec<_> = entry.labels.iter().map(|label| label.index.to_string()).collect();
            // An index would be looked up in GRUB's menu first.
            let id =
                entry.labels.first().and_then(|label| label.id.clone()).filter(|_| !self.is_grub);
            let name = id.unwrap_or(path.join(">"));
            format!("{}: '{}' ({})", name, entry.title(), linux.kernel.path)
        };
        self.bootable().map(describe).collect::<Vec<_>>().join(", ")
    }
}
