//! Reading GRUB's menu: running a config, and then each item that it has defined.

use anyhow::Context;

use super::budget::Budget;
use super::condition;
use super::dialect::Dialect;
use super::interpreter::Flow;
use super::item::{Item, ItemKind};
use super::shell::Shell;
use crate::disk::{BootDisk, BootFile};
use crate::firmware::Firmware;
use crate::menu::{Entry, EntryFormat, Label, Loader, Menu};

/// The variables by which GRUB 2.06 and later tell a script what they can do.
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
/// What the copy of a submenu's label takes from the budget, besides its title.
const LABEL_COST: usize = 64;

/// The menu that GRUB would show for `config`.
pub fn read_menu(disk: &BootDisk, config: &BootFile, firmware: Firmware) -> anyhow::Result<Menu> {
    let budget = Budget::full();
    let mut shell = Shell::new(disk, config.clone(), &budget);
    let config = &shell.start_on_btrfs(config);
    set_initial_variables(&mut shell, config, firmware);
    run_config(&mut shell, config).with_context(|| format!("cannot use {}", disk.describe(config)))
}

/// Sets what GRUB has set by the time that it reads `config`.
fn set_initial_variables(shell: &mut Shell, config: &BootFile, firmware: Firmware) {
    for name in ["prefix", "config_directory", "cmdpath"] {
        shell.export(name, shell.directory_of(config.volume, &config.path));
    }
    shell.export("root", shell.device_name(config.volume));
    let platform = match firmware {
        Firmware::Bios => "pc",
        Firmware::Uefi => "efi",
    };
    shell.export("grub_platform", platform);
    shell.export("grub_cpu", if cfg!(target_arch = "aarch64") { "arm64" } else { "x86_64" });
    for feature in FEATURES {
        shell.export(feature, "y");
    }
}

fn run_config(shell: &mut Shell, config: &BootFile) -> anyhow::Result<Menu> {
    let has_left = shell.run_file(config)? == Flow::Leave;
    let mut menu = Menu::empty(Loader::Grub(shell.dialect), config.clone());

    let boots_without_menu =
        shell.items.is_empty() && (has_left || shell.unsupported_feature.is_some());
    if boots_without_menu {
        let label = Label { index: 0, id: None, title: shell.script.name().to_owned() };
        menu.entries.push(take_entry(shell, vec![label], EntryFormat::GrubScript));
        menu.default = Some(0);
        return Ok(menu);
    }

    // Ubuntu's cloud images first try without their initrd, and count on GRUB to try again after
    // the panic. A kexec gets one try, so it takes the second.
    shell.export("initrdfail", "1");
    add_entries(&mut menu, shell, &[], true)?;
    Ok(menu)
}

/// Runs each item of the shell's menu, and adds what it would boot to `menu`.
///
/// `parents` are the labels of the submenus around the items. `is_on_default_path` says whether
/// GRUB comes to these items if nobody presses a key.
fn add_entries(
    menu: &mut Menu,
    shell: &mut Shell,
    parents: &[Label],
    is_on_default_path: bool,
) -> anyhow::Result<()> {
    let items = std::mem::take(&mut shell.items);
    let default = DefaultPath::parse(shell.get("default"));
    let default_index = find_item(&items, &default.item, shell.dialect);
    if is_on_default_path && default_index.is_none() && !default.item.is_empty() {
        menu.missing_default = Some(default.item);
    }
    // GRUB falls back to the first item.
    let default_index = default_index.unwrap_or(0);

    for (index, item) in items.into_iter().enumerate() {
        shell.budget.spend(parents.iter().map(|label| LABEL_COST + label.title.len()).sum())?;
        let title = item.title().unwrap_or_default().to_owned();
        let mut labels = parents.to_vec();
        labels.push(Label { index, id: item.id.clone(), title });

        let mut child = run_item(shell, &item, &labels, &default.inside_item)?;
        let is_default = is_on_default_path && index == default_index;
        // An entry that runs `configfile` leads to another menu, just as a submenu does.
        let has_opened_menu = child.linux.is_none() && !child.items.is_empty();
        if matches!(item.kind, ItemKind::Submenu) || has_opened_menu {
            add_entries(menu, &mut child, &labels, is_default)?;
            continue;
        }

        if is_default {
            menu.default = Some(menu.entries.len());
        }
        let format = match item.kind {
            ItemKind::Bls(_) => EntryFormat::Bls,
            ItemKind::Entry | ItemKind::Submenu => EntryFormat::GrubScript,
        };
        menu.entries.push(take_entry(&mut child, labels, format));
    }
    Ok(())
}

/// Runs `item` as if it had been chosen, in a copy of `shell`, and gives that copy.
/// `inner_default` is the default of any menu that the item opens.
fn run_item<'a>(
    shell: &Shell<'a>,
    item: &Item,
    labels: &[Label],
    inner_default: &str,
) -> anyhow::Result<Shell<'a>> {
    let mut child = shell.child(item.arguments.clone())?;
    if matches!(item.kind, ItemKind::Submenu) {
        child.forget_unexported();
    }
    child.export("chosen", chosen_path(labels));
    child.set("default", inner_default);
    child.script = item.file.clone();

    if let ItemKind::Bls(details) = &item.kind {
        child.before_bls_body(details);
        child.run(&item.body)?;
        child.after_bls_body(details);
    } else {
        child.run(&item.body)?;
    }
    Ok(child)
}

/// The value of `$chosen`: the path to an item by ids, or by titles where there are no ids.
fn chosen_path(labels: &[Label]) -> String {
    let names = labels.iter().map(|label| label.id.as_ref().unwrap_or(&label.title));
    let steps: Vec<_> = names.map(|name| name.replace('>', ">>")).collect();
    steps.join(">")
}

/// What the commands that `shell` has run would boot.
fn take_entry(shell: &mut Shell, labels: Vec<Label>, format: EntryFormat) -> Entry {
    let unsupported_feature = shell.unsupported_feature.take();
    // A kernel that was chosen with an unsupported feature may not be the one that GRUB boots.
    let linux = shell.linux.take().filter(|_| unsupported_feature.is_none());
    Entry {
        labels,
        linux,
        format,
        defined_in: shell.script.clone(),
        unsupported_feature,
        defect: shell.defect.take(),
    }
}

/// The value of `$default`, such as `1>2`, divided after its first step.
struct DefaultPath {
    /// The index, id or title of an item at this level.
    item: String,
    /// The rest of the path, for when that item is a submenu.
    inside_item: String,
}

impl DefaultPath {
    fn parse(path: &str) -> Self {
        // GRUB writes a `>` in a title twice. A NUL stands in for it while the path is split.
        let masked = path.replace(">>", "\0");
        let (first, rest) = masked.split_once('>').unwrap_or((&masked, ""));
        Self { item: first.replace('\0', ">"), inside_item: rest.replace('\0', ">>") }
    }
}

/// The index of the item that `name` stands for.
fn find_item(items: &[Item], name: &str, dialect: Dialect) -> Option<usize> {
    let has_id = |item: &Item| item.id.as_deref() == Some(name);
    let has_title = |item: &Item| item.title() == Some(name);
    let index = match dialect {
        // Whatever starts with a digit is an index.
        Dialect::Upstream => match condition::leading_number(name) {
            Some(number) => usize::try_from(number).ok(),
            None => items.iter().position(|item| has_id(item) || has_title(item)),
        },
        // Names come first, since a BLS entry's id starts with a machine ID, and so with digits.
        Dialect::RedHat => {
            let by_id = items.iter().position(has_id);
            let by_title = items.iter().position(has_title);
            by_id.or(by_title).or(name.parse().ok())
        }
    };
    index.filter(|index| *index < items.len())
}
