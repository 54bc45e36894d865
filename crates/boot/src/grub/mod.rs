//! grub.cfg, run as the script that it is.

mod builtins;
mod condition;
mod edit;
mod environment;
mod lexer;
mod parser;
mod shell;
#[cfg(test)]
mod tests;

use std::cell::Cell;

use anyhow::Context;

pub use self::edit::append;
use self::shell::{Item, Shell};
use crate::menu::{Entry, Label, Menu};
use crate::{BootDisk, BootFile};

/// What GRUB 2.06 and later say that they can do.
const FEATURES: [&str; 6] = [
    "feature_200_final",
    "feature_all_video_module",
    "feature_default_font_path",
    "feature_menuentry_id",
    "feature_platform_search_hint",
    "feature_timeout_style",
];

/// The menu that GRUB would show for `config`.
pub fn menu(disk: &BootDisk, config: &BootFile, uefi: bool) -> anyhow::Result<Menu> {
    let fuel = Cell::new(shell::FUEL);
    let mut shell = Shell::new(disk, config.clone(), &fuel);
    let root = shell.device_name(config.volume);
    for name in ["prefix", "config_directory", "cmdpath"] {
        shell.set(name, format!("({root}){}", config.directory()));
    }
    shell.set("root", root);
    shell.set("grub_platform", if uefi { "efi" } else { "pc" });
    shell.set("grub_cpu", if cfg!(target_arch = "aarch64") { "arm64" } else { "x86_64" });
    FEATURES.iter().for_each(|feature| shell.set(feature, "y"));

    let mut entries = Vec::new();
    let ran = shell.source(config).and_then(|()| {
        // Ubuntu's cloud images first try without their initrd, and count on GRUB to try again
        // after the panic. A kexec gets one try, so it takes the second.
        shell.set("initrdfail", "1");
        collect(&mut shell, &[], &mut entries)
    });
    ran.with_context(|| format!("cannot use {}", disk.describe(config)))?;
    let default = match shell.get("default") {
        "saved" => shell.get("saved_entry"),
        other => other,
    };
    let default = Some(default.to_owned()).filter(|name| !name.is_empty());
    Ok(Menu { origin: config.clone(), entries, default, is_grub: true })
}

/// Runs each item of the shell's menu, to learn what it would boot.
fn collect(shell: &mut Shell, parents: &[Label], entries: &mut Vec<Entry>) -> anyhow::Result<()> {
    for (index, item) in std::mem::take(&mut shell.items).into_iter().enumerate() {
        shell.spend(parents.iter().map(|label| 64 + label.title.len()).sum())?;
        let (arguments, id, body, is_submenu, defined_in) = match item {
            Item::Script { arguments, id, body, is_submenu, file } => {
                (arguments, id, body, is_submenu, file)
            }
            Item::Ready(entry) => {
                let own = entry.labels.iter().map(|label| Label { index, ..label.clone() });
                entries
                    .push(Entry { labels: parents.iter().cloned().chain(own).collect(), ..entry });
                continue;
            }
        };
        let title = arguments.first().cloned().unwrap_or_default();
        let labels = [parents, &[Label { index, id, title }]].concat();
        let mut child = shell.child(arguments)?;
        child.script = defined_in.clone();
        child.run(&body)?;
        if is_submenu || child.linux.is_none() && !child.items.is_empty() {
            collect(&mut child, &labels, entries)?;
        } else {
            entries.push(Entry { labels, linux: child.linux, source: "grub", defined_in });
        }
    }
    Ok(())
}
