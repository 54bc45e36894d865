//! Finding a disk's boot menus.

use crate::menu::Menu;
use crate::{BootDisk, BootFile, grub};

/// Where GRUB's config is, on a root filesystem and on a separate /boot.
const GRUB_CONFIGS: [&str; 4] =
    ["boot/grub/grub.cfg", "grub/grub.cfg", "boot/grub2/grub.cfg", "grub2/grub.cfg"];

/// What a search of a disk found.
#[derive(Default)]
pub struct Found {
    /// Menus with something to boot, the one that the firmware would show first.
    pub menus: Vec<Menu>,
    /// Why other config files were of no use.
    pub problems: Vec<String>,
}

/// `grub_config` replaces the usual places of grub.cfg.
pub fn menus(disk: &BootDisk, grub_config: Option<&str>, uefi: bool) -> Found {
    let mut found = Found::default();
    let paths = grub_config.as_ref().map_or(&GRUB_CONFIGS[..], std::slice::from_ref);
    let configs =
        disk.named().flat_map(|volume| paths.iter().map(move |p| BootFile::new(volume, p)));
    for config in configs.filter(|config| disk.exists(config)) {
        match grub::menu(disk, &config, uefi) {
            Ok(menu) if menu.bootable().next().is_some() => found.menus.push(menu),
            Ok(_) => found.problems.push(format!("{} boots no Linux", disk.describe(&config))),
            Err(error) => found.problems.push(format!("{error:#}")),
        }
    }
    found.problems.extend(disk.problems());
    found
}
