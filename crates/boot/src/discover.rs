//! Finding a disk's boot menus, and which of them the firmware would reach.

use std::io::Read;

use crate::menu::Menu;
use crate::pe::Pe;
use crate::{BootDisk, BootFile, efi, grub, systemd_boot};

/// Where GRUB's config is, on a root filesystem and on a separate /boot.
const GRUB_CONFIGS: [&str; 4] =
    ["boot/grub/grub.cfg", "grub/grub.cfg", "boot/grub2/grub.cfg", "grub2/grub.cfg"];

/// What a search of a disk found.
#[derive(Default)]
pub struct Found {
    /// Menus with something to boot, the one that the firmware would show first.
    pub menus: Vec<Menu>,
    /// Why other files and volumes were of no use.
    pub problems: Vec<String>,
    /// Whether the firmware would start GRUB.
    wants_grub: bool,
}

impl Found {
    /// The menu that the firmware would show, unless that may be among what could not be read.
    pub fn firmware_menu(&self) -> Option<&Menu> {
        self.menus
            .first()
            .filter(|menu| menu.is_grub == self.wants_grub || self.problems.is_empty())
    }

    /// Adds `menu`, unless it only leads to the files of one that is there already.
    fn add(&mut self, menu: Menu) {
        let mut known =
            self.menus.iter().filter(|known| known.is_grub == menu.is_grub || self.wants_grub);
        let covers = |known: &Menu| {
            menu.entries
                .iter()
                .all(|new| known.entries.iter().any(|old| old.defined_in == new.defined_in))
        };
        if !known.any(covers) {
            self.menus.push(menu);
        }
    }
}

/// The menus on the volumes that were named. `grub_config` replaces the usual places of grub.cfg,
/// and rules other loaders out.
pub fn menus(disk: &BootDisk, grub_config: Option<&str>, uefi: bool) -> Found {
    search(disk, &disk.named().collect::<Vec<_>>(), grub_config, uefi)
}

/// The menus of the whole disk, also if only one of its partitions was named.
pub fn for_firmware(disk: &BootDisk, uefi: bool) -> Found {
    search(disk, &disk.all().collect::<Vec<_>>(), None, uefi)
}

fn search(disk: &BootDisk, volumes: &[usize], grub_config: Option<&str>, uefi: bool) -> Found {
    let wants_grub = !uefi || !volumes.iter().any(|volume| starts_without_grub(disk, *volume));
    let mut found = Found { wants_grub, ..Found::default() };
    let paths = grub_config.as_ref().map_or(&GRUB_CONFIGS[..], std::slice::from_ref);
    let usual = volumes.iter().flat_map(|volume| paths.iter().map(|it| BootFile::new(*volume, it)));
    let on_esp = volumes.iter().filter(|_| grub_config.is_none()).flat_map(|volume| {
        let vendors = BootFile::new(*volume, "EFI");
        disk.list(&vendors)
            .into_iter()
            .flatten()
            .map(move |name| vendors.join(&name).join("grub.cfg"))
    });
    // Under UEFI, GRUB starts from the config beside it, which may lead to any partition.
    let configs: Vec<_> =
        if uefi { on_esp.chain(usual).collect() } else { usual.chain(on_esp).collect() };
    for config in configs.into_iter().filter(|config| disk.exists(config)) {
        match grub::menu(disk, &config, uefi) {
            Ok(menu) if menu.bootable().next().is_some() => found.add(menu),
            Ok(_) => found.problems.push(format!("{} boots no Linux", disk.describe(&config))),
            Err(error) => found.problems.push(format!("{error:#}")),
        }
    }
    if grub_config.is_none()
        && let Some(menu) = systemd_boot::menu(disk, volumes, &mut found.problems)
    {
        found.add(menu);
    }
    found.menus.sort_by_key(|menu| menu.is_grub != wants_grub);
    found.problems.extend(disk.problems());
    found
}

/// Whether the volume's EFI program is systemd-boot or a UKI, or it has only their files.
fn starts_without_grub(disk: &BootDisk, volume: usize) -> bool {
    let Some(loader) = efi::loader(disk, volume) else {
        return disk
            .list(&BootFile::new(volume, "EFI/Linux"))
            .is_some_and(|names| !names.is_empty());
    };
    let mut start = Vec::new();
    let _ = disk.reader(&loader).map(|file| file.take(1 << 20).read_to_end(&mut start));
    start.windows(12).any(|window| window == b"systemd-boot")
        || Pe::parse(&start).is_some_and(|pe| pe.sections.iter().any(|it| it.name == ".linux"))
}
