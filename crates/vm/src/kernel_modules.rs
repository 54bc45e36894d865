//! Choosing kernel modules, with their dependencies, from depmod's indexes.

use std::collections::BTreeSet;

use anyhow::Context;

/// Some of a kernel's modules, with indexes that list only those.
///
/// BusyBox reads the indexes anew for each module that it loads, so short ones save time at boot.
pub struct ModuleSet<'a> {
    /// Their paths below the kernel's directory in `/lib/modules`.
    pub files: BTreeSet<&'a str>,
    /// The text of `modules.dep`, whose lines are `file: dependency dependency`.
    pub dependency_index: String,
    /// The text of `modules.alias`, whose lines are `alias pattern name`.
    pub alias_index: String,
}

impl<'a> ModuleSet<'a> {
    /// The modules called `names` and all that they need, given the kernel's whole indexes.
    pub fn select(
        names: &[&str],
        dependency_index: &'a str,
        alias_index: &str,
    ) -> anyhow::Result<Self> {
        let mut files = BTreeSet::new();
        for name in names {
            let line = dependency_index
                .lines()
                .find(|line| module_name(described_file(line)) == *name)
                .with_context(|| format!("the kernel has no module {name}"))?;
            // depmod lists indirect dependencies too, so this one line has all the files.
            files.extend(line.split([':', ' ']).filter(|file| !file.is_empty()));
        }
        let included_names: BTreeSet<_> = files.iter().copied().map(module_name).collect();
        let dependency_index =
            keep_lines(dependency_index, |line| files.contains(described_file(line)));
        let alias_index = keep_lines(alias_index, |line| {
            let name = line.rsplit(' ').next().unwrap_or_default();
            included_names.contains(name)
        });
        Ok(Self { files, dependency_index, alias_index })
    }
}

/// The module that a line of `modules.dep` is about.
fn described_file(line: &str) -> &str {
    line.split(':').next().unwrap_or_default()
}

/// The kernel's name for the module at `path`: `dm_mod` for `kernel/drivers/md/dm-mod.ko.xz`.
fn module_name(path: &str) -> String {
    let file_name = path.rsplit('/').next().unwrap_or_default();
    let stem = file_name.split('.').next().unwrap_or_default();
    stem.replace('-', "_")
}

fn keep_lines(text: &str, is_wanted: impl Fn(&str) -> bool) -> String {
    text.lines().filter(|line| is_wanted(line)).map(|line| format!("{line}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_brings_its_dependencies_and_nothing_else() {
        let dependencies = "md/dm-crypt.ko.xz: md/dm-mod.ko.xz\nmd/dm-mod.ko.xz:\nfs/xfs.ko:\n";
        let aliases = "alias fs-xfs xfs\nalias devname:mapper/control dm_mod\n";
        let set = ModuleSet::select(&["dm_crypt"], dependencies, aliases).unwrap();
        assert_eq!(set.files, ["md/dm-crypt.ko.xz", "md/dm-mod.ko.xz"].into());
        assert_eq!(set.dependency_index, "md/dm-crypt.ko.xz: md/dm-mod.ko.xz\nmd/dm-mod.ko.xz:\n");
        assert_eq!(set.alias_index, "alias devname:mapper/control dm_mod\n");
    }
}
