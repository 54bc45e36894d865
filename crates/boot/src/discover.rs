//! Finding a disk's boot menus, and which of them the firmware would reach.

use crate::foreign::{self, FirstStage};
use crate::menu::{Entry, Menu};
use crate::{BootDisk, BootFile, grub, systemd_boot};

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
    /// Why only the disk's own loader can boot it, if the firmware would start such a one.
    pub unsupported: Option<String>,
    /// Whether systemd-boot itself is on the disk.
    pub has_systemd_boot: bool,
    /// Whether the firmware would start GRUB.
    wants_grub: bool,
    /// Whether the firmware's loader is known to show none of the menus.
    is_out_of_reach: bool,
}

impl Found {
    /// The menu that the firmware would show, unless that may be among what could not be read.
    pub fn firmware_menu(&self) -> Option<&Menu> {
        if self.is_out_of_reach || self.unsupported.is_some() {
            return None;
        }
        let first = self.menus.first();
        first.filter(|menu| menu.is_grub == self.wants_grub || self.problems.is_empty())
    }

    /// Notes a GRUB config that has no entry for a kexec.
    fn pass_over(&mut self, disk: &BootDisk, menu: &Menu) {
        let config = disk.describe(&menu.origin);
        let default = menu.loaders_choice();
        let Some(reason) = default.and_then(Entry::unsupported_reason) else {
            return self.problems.push(format!("{config} boots no Linux"));
        };
        let reason = format!("in {config}, {reason}");
        let is_firmwares = self.wants_grub && self.menus.is_empty();
        if is_firmwares && !default.is_some_and(Entry::is_special) {
            self.unsupported.get_or_insert(reason.clone());
        }
        self.problems.push(reason);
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
    let programs: Vec<_> = volumes.iter().map(|volume| foreign::efi_stage(disk, *volume)).collect();
    let starts_without_grub = |(volume, program): (&usize, &FirstStage)| match program {
        FirstStage::SystemdBoot | FirstStage::Uki => true,
        FirstStage::Missing => {
            disk.list(&BootFile::new(*volume, "EFI/Linux")).is_some_and(|names| !names.is_empty())
        }
        _ => false,
    };
    let wants_grub = !uefi || !volumes.iter().zip(&programs).any(starts_without_grub);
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
    for config in configs.iter().filter(|config| disk.exists(config)) {
        match grub::menu(disk, config, uefi) {
            Ok(menu) if menu.bootable().next().is_some() => found.add(menu),
            Ok(menu) => found.pass_over(disk, &menu),
            Err(error) => found.problems.push(format!("{error:#}")),
        }
    }
    if grub_config.is_none() {
        let esp = programs.iter().position(|program| *program == FirstStage::SystemdBoot);
        found.has_systemd_boot = esp.is_some();
        add_systemd_boot(&mut found, disk, volumes, esp.map(|index| volumes[index]));
    }
    found.menus.sort_by_key(|menu| menu.is_grub != wants_grub);
    if grub_config.is_none() && wants_grub && found.unsupported.is_none() {
        let stage = match uefi {
            true => programs.into_iter().find(|program| *program != FirstStage::Missing),
            false => Some(foreign::bios_stage(disk)),
        };
        let has_grub_menu = found.menus.iter().any(|menu| menu.is_grub);
        let stage = stage.unwrap_or(FirstStage::Missing);
        found.unsupported = foreign::find(disk, volumes, stage, has_grub_menu);
        found.problems.extend(found.unsupported.clone());
    }
    found.problems.extend(disk.problems());
    found
}

/// Adds the BLS entries and UKIs. `esp` is the volume with systemd-boot itself, if there is one.
fn add_systemd_boot(found: &mut Found, disk: &BootDisk, volumes: &[usize], esp: Option<usize>) {
    if let Some(esp) = esp
        && let Some(menu) = systemd_boot::menu(disk, esp, &mut found.problems)
    {
        return found.add(menu);
    }
    let Some(menu) = systemd_boot::any_entries(disk, volumes, &mut found.problems) else { return };
    if esp.is_some() && !found.wants_grub {
        found.is_out_of_reach = true;
        found.problems.push(format!(
            "systemd-boot has no entry, and does not look in {}",
            disk.describe(&menu.origin)
        ));
    }
    found.add(menu);
}
