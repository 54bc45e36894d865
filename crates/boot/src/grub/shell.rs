//! GRUB's state while it runs a script.

use std::collections::{HashMap, HashSet};

use super::budget::{Budget, STEP_COST};
use super::dialect::Dialect;
use super::item::Item;
use super::parser::Block;
use crate::disk::{BootDisk, BootFile, VolumeId};
use crate::menu::Linux;

/// What `btrfs-mount-subvol` has set up.
#[derive(Clone)]
pub struct SubvolumeMount {
    pub volume: VolumeId,
    /// The mount point, with a slash at each end.
    pub point: String,
    /// The subvolume's path from the top level.
    pub subvolume: String,
}

/// GRUB's state, as far as it decides what boots. Nothing is ever written to the disk.
pub struct Shell<'a> {
    pub disk: &'a BootDisk,
    pub budget: &'a Budget,
    /// The volume of the first config, for kernels whose device is not on this disk.
    pub config_volume: VolumeId,
    /// The file that is being run.
    pub script: BootFile,
    pub dialect: Dialect,

    pub variables: HashMap<String, String>,
    /// The variables that a submenu and a `configfile` get.
    pub exported: HashSet<String>,
    pub functions: HashMap<String, Block>,
    /// The devices that `loopback` has made.
    pub loopbacks: HashSet<String>,
    pub subvolume_mounts: Vec<SubvolumeMount>,
    /// `$1`, `$2` and so on.
    pub arguments: Vec<String>,
    /// The outcome of the last command, which `$?` gives as 0 or 1.
    pub last_succeeded: bool,
    /// How many loops of the current function enclose the command.
    pub loop_depth: usize,
    /// How many blocks, files and menus enclose the command.
    pub call_depth: usize,

    /// The menu so far.
    pub items: Vec<Item>,
    /// What `linux` and `initrd` have loaded.
    pub linux: Option<Linux>,
    /// See [`crate::menu::Entry::unsupported_feature`].
    pub unsupported_feature: Option<String>,
    /// See [`crate::menu::Entry::defect`].
    pub defect: Option<String>,
}

impl<'a> Shell<'a> {
    /// A shell without variables, about to run `script`.
    pub fn new(disk: &'a BootDisk, script: BootFile, budget: &'a Budget) -> Self {
        Self {
            disk,
            budget,
            config_volume: script.volume,
            script,
            dialect: Dialect::Upstream,
            variables: HashMap::new(),
            exported: HashSet::new(),
            functions: HashMap::new(),
            loopbacks: HashSet::new(),
            subvolume_mounts: Vec::new(),
            arguments: Vec::new(),
            last_succeeded: true,
            loop_depth: 0,
            call_depth: 0,
            items: Vec::new(),
            linux: None,
            unsupported_feature: None,
            defect: None,
        }
    }

    /// A copy with an empty menu and no kernel, for running a menu item or another config.
    pub fn child(&self, arguments: Vec<String>) -> anyhow::Result<Self> {
        self.budget.spend(self.cost_of_copy())?;
        Ok(Self {
            config_volume: self.config_volume,
            dialect: self.dialect,
            variables: self.variables.clone(),
            exported: self.exported.clone(),
            functions: self.functions.clone(),
            loopbacks: self.loopbacks.clone(),
            subvolume_mounts: self.subvolume_mounts.clone(),
            arguments,
            call_depth: self.call_depth + 1,
            unsupported_feature: self.unsupported_feature.clone(),
            ..Self::new(self.disk, self.script.clone(), self.budget)
        })
    }

    fn cost_of_copy(&self) -> usize {
        let mut cost = 0;
        for (name, value) in &self.variables {
            cost += STEP_COST + name.len() + value.len();
        }
        // A function's body is shared, so only its name is copied.
        for name in self.functions.keys().chain(&self.exported).chain(&self.loopbacks) {
            cost += STEP_COST + name.len();
        }
        for mount in &self.subvolume_mounts {
            cost += STEP_COST + mount.point.len() + mount.subvolume.len();
        }
        cost
    }

    /// A variable's value, which is empty if it is not set.
    pub fn get(&self, name: &str) -> &str {
        self.variables.get(name).map_or("", String::as_str)
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        let mut value = value.into();
        // GRUB stores `root=(hd0,1)` without the parentheses.
        if name == "root"
            && let Some(device) = value.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'))
        {
            value = device.to_owned();
        }
        self.variables.insert(name.to_owned(), value);
    }

    /// Sets a variable, and exports it.
    pub fn export(&mut self, name: &str, value: impl Into<String>) {
        self.set(name, value);
        self.exported.insert(name.to_owned());
    }

    /// Drops the variables that are not exported.
    pub fn forget_unexported(&mut self) {
        self.variables.retain(|name, _| self.exported.contains(name));
    }

    /// Records that what boots depends on `feature`, unless another such feature came first.
    pub fn record_unsupported(&mut self, feature: impl Into<String>) {
        self.unsupported_feature.get_or_insert(feature.into());
    }

    /// Records that GRUB would stop at `character` with a syntax error, unless it stopped earlier.
    pub fn record_unescaped(&mut self, character: char) {
        if self.defect.is_none() {
            let file = self.disk.describe(&self.script);
            self.defect = Some(format!("GRUB rejects the unescaped {character} in {file}"));
        }
    }
}
