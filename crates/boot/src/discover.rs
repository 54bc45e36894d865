//! Finding a disk's boot menus, and which of them the firmware would reach.

use crate::disk::{BootDisk, BootFile, VolumeId};
use crate::firmware::Firmware;
use crate::first_stage::{self, FirstStage};
use crate::menu::{Entry, LinuxEntry, Menu};
use crate::{foreign, grub, systemd_boot};

/// Where GRUB's config is, on a root filesystem and on a separate /boot.
const USUAL_GRUB_CONFIGS: [&str; 4] =
    ["boot/grub/grub.cfg", "grub/grub.cfg", "boot/grub2/grub.cfg", "grub2/grub.cfg"];

/// What a search of a disk found.
#[derive(Default)]
pub struct Discovery {
    /// Menus with something to boot. The one that the firmware would show comes first.
    pub menus: Vec<Menu>,
    /// Why other files and volumes were of no use.
    pub problems: Vec<String>,
    /// Why the loader that the firmware would start cannot be followed here, if it cannot.
    pub unsupported: Option<String>,
    /// Whether the systemd-boot program is on the disk.
    pub has_systemd_boot: bool,
    /// Whether the firmware is taken to start GRUB, as opposed to systemd-boot or a UKI.
    expects_grub: bool,
    /// Whether the firmware starts a systemd-boot that sees none of the entries.
    firmware_menu_is_empty: bool,
}

/// The menus on the volumes that the operator selected. `grub_config` replaces the usual places of
/// grub.cfg, and rules other loaders out.
pub fn on_selected_volumes(
    disk: &BootDisk,
    grub_config: Option<&str>,
    firmware: Firmware,
) -> Discovery {
    search(disk, &disk.selected_volumes(), grub_config, firmware)
}

/// The menus of the whole disk, as the firmware sees it, also if only one partition was selected.
pub fn on_whole_disk(disk: &BootDisk, firmware: Firmware) -> Discovery {
    search(disk, &disk.filesystem_volumes(), None, firmware)
}

/// A volume, and the program that UEFI firmware would start from it.
struct EfiProgram {
    volume: VolumeId,
    stage: FirstStage,
}

impl EfiProgram {
    fn boots_without_grub(&self, disk: &BootDisk) -> bool {
        match self.stage {
            FirstStage::SystemdBoot | FirstStage::Uki => true,
            FirstStage::Missing => {
                let ukis = disk.list(&BootFile::new(self.volume, systemd_boot::UKI_DIRECTORY));
                ukis.is_some_and(|names| !names.is_empty())
            }
            FirstStage::Grub | FirstStage::Other { .. } | FirstStage::Unrecognised { .. } => false,
        }
    }
}

fn search(
    disk: &BootDisk,
    volumes: &[VolumeId],
    grub_config: Option<&str>,
    firmware: Firmware,
) -> Discovery {
    let programs: Vec<_> = volumes
        .iter()
        .filter(|volume| disk.known_as(**volume).is_partition)
        .map(|&volume| EfiProgram { volume, stage: first_stage::under_uefi(disk, volume) })
        .collect();
    let expects_grub = firmware == Firmware::Bios
        || !programs.iter().any(|program| program.boots_without_grub(disk));
    let mut discovery = Discovery { expects_grub, ..Discovery::default() };

    if let Some(path) = grub_config {
        let configs: Vec<_> =
            volumes.iter().filter_map(|volume| disk.find_on(*volume, path)).collect();
        discovery.add_grub_menus(disk, &configs, firmware);
    } else {
        discovery.add_grub_menus(disk, &possible_grub_configs(disk, volumes, firmware), firmware);
        discovery.add_systemd_boot_menu(disk, volumes, &programs);
        // The expected loader's menus come first. The sort is stable, and so keeps their order.
        discovery.menus.sort_by_key(|menu| menu.is_grub() != expects_grub);
        if expects_grub && discovery.unsupported.is_none() {
            let stage = firmware_first_stage(disk, programs, firmware);
            discovery.check_for_foreign_loader(disk, volumes, stage);
        }
    }
    discovery.problems.extend(disk.open_errors());
    discovery
}

/// The places where a grub.cfg may be, in the order in which they count.
fn possible_grub_configs(
    disk: &BootDisk,
    volumes: &[VolumeId],
    firmware: Firmware,
) -> Vec<BootFile> {
    let mut usual = Vec::new();
    let mut beside_efi_loader = Vec::new();
    for &volume in volumes {
        usual.extend(USUAL_GRUB_CONFIGS.iter().filter_map(|path| disk.find_on(volume, path)));
        let efi_directory = BootFile::new(volume, "EFI");
        for vendor in disk.list(&efi_directory).unwrap_or_default() {
            beside_efi_loader.push(efi_directory.join(&vendor).join("grub.cfg"));
        }
    }
    match firmware {
        // GRUB starts from the config beside it, which may lead to any partition.
        Firmware::Uefi => [beside_efi_loader, usual].concat(),
        Firmware::Bios => [usual, beside_efi_loader].concat(),
    }
}

fn firmware_first_stage(
    disk: &BootDisk,
    programs: Vec<EfiProgram>,
    firmware: Firmware,
) -> FirstStage {
    match firmware {
        Firmware::Bios => first_stage::under_bios(disk),
        Firmware::Uefi => {
            let mut stages = programs.into_iter().map(|program| program.stage);
            stages.find(|stage| *stage != FirstStage::Missing).unwrap_or(FirstStage::Missing)
        }
    }
}

impl Discovery {
    /// The menu that the firmware would show, if that is known.
    pub fn firmware_menu(&self) -> Option<&Menu> {
        if self.firmware_menu_is_empty || self.unsupported.is_some() {
            return None;
        }
        let first = self.menus.first()?;
        // If this is not the expected loader's menu, that one may be among what could not be read.
        let is_expected = first.is_grub() == self.expects_grub;
        (is_expected || self.problems.is_empty()).then_some(first)
    }

    /// What may be why nothing boots: the problems, and the volumes that cannot be looked into.
    pub fn obstacles(&self, disk: &BootDisk) -> Vec<String> {
        let mut obstacles = self.problems.clone();
        for refusal in disk.refusals().iter().map(ToString::to_string) {
            if !self.problems.iter().any(|problem| problem.contains(&refusal)) {
                obstacles.push(refusal);
            }
        }
        obstacles
    }

    /// The Linux entries of all the menus.
    pub fn linux_entries(&self) -> impl Iterator<Item = LinuxEntry<'_>> {
        self.menus.iter().flat_map(Menu::linux_entries)
    }

    /// Reads those of `configs` that exist.
    fn add_grub_menus(&mut self, disk: &BootDisk, configs: &[BootFile], firmware: Firmware) {
        for config in configs.iter().filter(|config| disk.is_file(config)) {
            match grub::read_menu(disk, config, firmware) {
                Ok(menu) if menu.linux_entries().next().is_some() => {
                    self.add_unless_known(disk, menu)
                }
                Ok(menu) => self.record_grub_menu_without_linux(disk, &menu),
                Err(error) => self.problems.push(format!("{error:#}")),
            }
        }
    }

    /// Records why a GRUB config has no entry for a kexec.
    fn record_grub_menu_without_linux(&mut self, disk: &BootDisk, menu: &Menu) {
        let config = disk.describe(&menu.origin);
        let default = menu.default_entry();
        let Some(reason) = default.and_then(Entry::unsupported_reason) else {
            self.problems.push(format!("{config} boots no Linux"));
            return;
        };
        let reason = format!("in {config}, {reason}");
        // An unsupported loader is left to the firmware, which must not boot a maintenance entry.
        let is_firmware_menu = self.expects_grub && self.menus.is_empty();
        if is_firmware_menu && !default.is_some_and(Entry::is_maintenance) {
            self.unsupported.get_or_insert(reason.clone());
        }
        self.problems.push(reason);
    }

    /// Adds the menu of the BLS entries and UKIs.
    fn add_systemd_boot_menu(
        &mut self,
        disk: &BootDisk,
        volumes: &[VolumeId],
        programs: &[EfiProgram],
    ) {
        let installed = programs.iter().find(|program| program.stage == FirstStage::SystemdBoot);
        self.has_systemd_boot = installed.is_some();
        if let Some(installed) = installed
            && let Some(menu) = systemd_boot::read_menu(disk, installed.volume, &mut self.problems)
        {
            self.add_unless_known(disk, menu);
            return;
        }

        // A kexec can also start entries that no systemd-boot would show.
        let Some(menu) = systemd_boot::read_any_entries(disk, volumes, &mut self.problems) else {
            return;
        };
        if self.has_systemd_boot && !self.expects_grub {
            self.firmware_menu_is_empty = true;
            let directory = disk.describe(&menu.origin);
            self.problems
                .push(format!("systemd-boot has no entry, and does not look in {directory}"));
        }
        self.add_unless_known(disk, menu);
    }

    /// Records it if the firmware starts a loader that cannot be followed here.
    fn check_for_foreign_loader(
        &mut self,
        disk: &BootDisk,
        volumes: &[VolumeId],
        stage: FirstStage,
    ) {
        // A grub.cfg that was read settles it, unless the first stage is plainly another loader's.
        let has_grub_menu = self.menus.iter().any(Menu::is_grub);
        if has_grub_menu && !matches!(stage, FirstStage::Other { .. }) {
            return;
        }
        self.unsupported = foreign::unsupported_reason(disk, volumes, stage);
        self.problems.extend(self.unsupported.clone());
    }

    /// Adds `menu`, unless all its entries come from the files of a menu that is there already. The
    /// grub.cfg on an EFI partition, for one, often only leads to the real config.
    fn add_unless_known(&mut self, disk: &BootDisk, mut menu: Menu) {
        for entry in &mut menu.entries {
            entry.defined_in = disk.seen_from_top_level(&entry.defined_in);
        }
        for known in &self.menus {
            // If the firmware starts systemd-boot, its menu is needed even if GRUB shows the same
            // BLS entries.
            let can_stand_in = known.is_grub() == menu.is_grub() || self.expects_grub;
            let has_file_of =
                |entry: &Entry| known.entries.iter().any(|old| old.defined_in == entry.defined_in);
            if can_stand_in && menu.entries.iter().all(has_file_of) {
                return;
            }
        }
        self.menus.push(menu);
    }
}
