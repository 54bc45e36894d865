//! grub.cfg, run as the script that it is.

mod blscfg;
mod builtins;
mod condition;
mod devices;
mod dialect;
mod edit;
mod environment;
mod expand;
mod lexer;
mod options;
mod parser;
mod shell;
#[cfg(test)]
mod tests;

use std::cell::Cell;

use anyhow::Context;

pub use self::dialect::Dialect;
pub use self::edit::{append, append_to_entry};
use self::shell::{Flow, Item, ItemKind, Shell};
use crate::menu::{Entry, Label, Menu};
use crate::{BootDisk, BootFile};

/// What GRUB 2.06 and later say that they can do.
const FEATURES: [&str; 10] = [
    "feature_200_final",
    "feature_all_video_module",
    "feature_chainloader_bpb",
    "feature_default_font_path",
    "feature_menuentry_id",
    "feature_menuentry_options",
    "feature_nativedisk_cmd",
    "feature_ntldr",
    "feature_platform_search_hint",
    "feature_timeout_style",
];

/// The menu that GRUB would show for `config`.
pub fn menu(disk: &BootDisk, config: &BootFile, uefi: bool) -> anyhow::Result<Menu> {
    let fuel = Cell::new(shell::FUEL);
    let mut shell = Shell::new(disk, config.clone(), &fuel);
    let root = shell.device_name(config.volume);
    for name in ["prefix", "config_directory", "cmdpath"] {
        shell.export(name, format!("({root}){}", config.directory()));
    }
    shell.export("root", root);
    shell.export("grub_platform", if uefi { "efi" } else { "pc" });
    shell.export("grub_cpu", if cfg!(target_arch = "aarch64") { "arm64" } else { "x86_64" });
    FEATURES.iter().for_each(|feature| shell.export(feature, "y"));

    let mut menu = Menu::empty(config.clone(), true);
    fill(&mut menu, &mut shell).with_context(|| format!("cannot use {}", disk.describe(config)))?;
    menu.dialect = shell.dialect;
    Ok(menu)
}

fn fill(menu: &mut Menu, shell: &mut Shell) -> anyhow::Result<()> {
    let has_left = shell.source(&menu.origin)? == Flow::Leave;
    if shell.items.is_empty() && (has_left || shell.unsupported.is_some()) {
        // The script boots by itself, without a menu.
        let label = Label { index: 0, id: None, title: shell.script.name().to_owned() };
        menu.entries.push(entry(shell, vec![label]));
        menu.default = Some(0);
        return Ok(());
    }
    // Ubuntu's cloud images first try without their initrd, and count on GRUB to try again after
    // the panic. A kexec gets one try, so it takes the second.
    shell.export("initrdfail", "1");
    collect(shell, &[], true, menu)
}

/// Runs each item of the shell's menu, to learn what it would boot. `is_reached` says whether GRUB
/// comes to this menu if nobody presses a key.
fn collect(
    shell: &mut Shell,
    parents: &[Label],
    is_reached: bool,
    menu: &mut Menu,
) -> anyhow::Result<()> {
    let items = std::mem::take(&mut shell.items);
    let (wanted, wanted_inside) = split_default(shell.get("default"));
    let chosen = find_item(&items, &wanted, shell.dialect);
    if is_reached && chosen.is_none() && !wanted.is_empty() {
        menu.missing_default = Some(wanted);
    }
    for (index, item) in items.into_iter().enumerate() {
        shell.spend(parents.iter().map(|label| 64 + label.title.len()).sum())?;
        let is_default = is_reached && index == chosen.unwrap_or(0);
        let title = item.arguments.first().cloned().unwrap_or_default();
        let labels = [parents, &[Label { index, id: item.id, title }]].concat();
        let mut child = shell.child(item.arguments)?;
        let is_submenu = matches!(item.kind, ItemKind::Submenu);
        if is_submenu {
            child.forget_unexported();
        }
        let names = labels.iter().map(|label| label.id.as_ref().unwrap_or(&label.title));
        let names: Vec<_> = names.map(|name| name.replace('>', ">>")).collect();
        child.export("chosen", names.join(">"));
        child.set("default", wanted_inside.clone());
        child.script = item.file;
        match &item.kind {
            ItemKind::Bls(origin) => child.run_bls_entry(origin, &item.body)?,
            _ => drop(child.run(&item.body)?),
        }
        if is_submenu || child.linux.is_none() && !child.items.is_empty() {
            collect(&mut child, &labels, is_default, menu)?;
            continue;
        }
        if is_default {
            menu.default = Some(menu.entries.len());
        }
        let source = if matches!(item.kind, ItemKind::Bls(_)) { "bls" } else { "grub" };
        menu.entries.push(Entry { source, ..entry(&mut child, labels) });
    }
    Ok(())
}

/// What the commands that `shell` has run would boot.
fn entry(shell: &mut Shell, labels: Vec<Label>) -> Entry {
    Entry {
        labels,
        linux: shell.linux.take().filter(|_| shell.unsupported.is_none()),
        source: "grub",
        defined_in: shell.script.clone(),
        unsupported: shell.unsupported.take(),
        defect: shell.defect.take(),
    }
}

/// The first step of a path such as `1>2`, and the rest. A `>` in a title is written twice.
fn split_default(path: &str) -> (String, String) {
    let marked = path.replace(">>", "\0");
    let (first, rest) = marked.split_once('>').unwrap_or((&marked, ""));
    (first.replace('\0', ">"), rest.replace('\0', ">>"))
}

/// The item of one level that `name` stands for.
fn find_item(items: &[Item], name: &str, dialect: Dialect) -> Option<usize> {
    let has_id = |item: &Item| item.id.as_deref() == Some(name);
    let has_title = |item: &Item| item.arguments.first().is_some_and(|title| title == name);
    let index = match dialect {
        // Whatever starts with a digit is an index.
        Dialect::Upstream => match condition::leading_number(name) {
            Some(number) => usize::try_from(number).ok(),
            None => items.iter().position(|item| has_id(item) || has_title(item)),
        },
        // Names come first, since a BLS entry's id starts with a machine ID.
        Dialect::RedHat => {
            let by_name = items.iter().position(has_id).or(items.iter().position(has_title));
            by_name.or(name.parse().ok())
        }
    };
    index.filter(|index| *index < items.len())
}
