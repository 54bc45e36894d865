//! Deciding which kernel to boot, with which initrds and arguments.

use anyhow::{Context, bail, ensure};
use tinplate_action::{Advise, find_cause, log, settings};

use crate::discover::{self, Discovery};
use crate::disk::{BootDisk, BootFile, VolumeId};
use crate::menu::{EntryFormat, LinuxEntry, Menu};
use crate::request::Request;
use crate::unsupported::UnsupportedLoader;
use crate::{cmdline, uki};

/// What to boot. Its files exist.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The kernel.
    pub kernel: BootFile,
    /// The initrds, in order.
    pub initrds: Vec<BootFile>,
    /// The command line.
    pub cmdline: String,
    /// Where the choice came from, as a [`PlanSource::name`]: `grub`, `bls`, `uki` or `settings`.
    pub source: &'static str,
    /// The title of the menu entry, if one was used.
    pub entry: Option<String>,
}

/// What decides which kernel boots.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PlanSource {
    /// An entry in a GRUB script.
    Grub,
    /// A Boot Loader Specification entry.
    Bls,
    /// A unified kernel image.
    Uki,
    /// The [`Request`] alone.
    Settings,
    /// The firmware and the disk's own loader, where no [`Plan`] can be made.
    Firmware,
}

impl PlanSource {
    /// Its name in [`Plan::source`], and in the result of a dry run.
    pub fn name(self) -> &'static str {
        match self {
            Self::Grub => "grub",
            Self::Bls => "bls",
            Self::Uki => "uki",
            Self::Settings => "settings",
            Self::Firmware => "firmware",
        }
    }

    fn of_entry(format: EntryFormat) -> Self {
        match format {
            EntryFormat::GrubScript => Self::Grub,
            EntryFormat::Bls => Self::Bls,
            EntryFormat::Uki => Self::Uki,
        }
    }
}

impl Request<'_> {
    /// Whether a boot through the firmware would give what this asks for.
    pub fn is_on_disk(&self, disk: &BootDisk) -> bool {
        let discovery = discover::on_whole_disk(disk, self.firmware());
        let default = discovery.firmware_menu().and_then(Menu::default_entry);
        if let Some(default) = default {
            // A maintenance entry may boot only if it is asked for.
            let is_unwanted = default.is_maintenance() && self.entry.is_none();
            if is_unwanted || default.defect.is_some() {
                return false;
            }
        }
        let Some(on_disk) = default.and_then(|entry| entry.linux.as_ref()) else {
            // Only the disk's own loader knows what it boots, so no override can be confirmed.
            return !self.chooses_files() && self.cmdline.is_none() && self.append.is_none();
        };
        if !self.chooses_files() {
            let base = self.cmdline.unwrap_or(&on_disk.cmdline);
            let wanted = cmdline::append(base, self.append.unwrap_or_default());
            return cmdline::are_equivalent(&on_disk.cmdline, &wanted);
        }
        let Ok(wanted) = Plan::make(disk, self) else { return false };
        let is_same_initrd =
            |(a, b): (&BootFile, &BootFile)| a.section == b.section && disk.is_same_file(a, b);
        disk.is_same_file(&on_disk.kernel, &wanted.kernel)
            && on_disk.initrds.len() == wanted.initrds.len()
            && on_disk.initrds.iter().zip(&wanted.initrds).all(is_same_initrd)
            && cmdline::are_equivalent(&on_disk.cmdline, &wanted.cmdline)
    }
}

impl Plan {
    /// Reads `disk` and applies `request` to what it offers. If the disk boots in a way that only
    /// its own loader can follow, [`find_cause`] finds an [`UnsupportedLoader`] in the error.
    pub fn make(disk: &BootDisk, request: &Request) -> anyhow::Result<Self> {
        let discovery =
            discover::on_selected_volumes(disk, request.grub_config, request.firmware());
        let planner = Planner { disk, request, discovery: &discovery };
        match planner.plan() {
            Ok(plan) => {
                for problem in &discovery.problems {
                    log::warn(format_args!("passed over: {problem}"));
                }
                Ok(plan)
            }
            // The remedy for this one is to boot through the firmware, which the caller may do.
            Err(error) if find_cause::<UnsupportedLoader>(&error).is_some() => Err(error),
            Err(error) => Err(error).advise(planner.describe_alternatives()),
        }
    }
}

/// Applies a request to the menus that were found on a disk.
struct Planner<'a> {
    disk: &'a BootDisk,
    request: &'a Request<'a>,
    discovery: &'a Discovery,
}

impl<'a> Planner<'a> {
    fn plan(&self) -> anyhow::Result<Plan> {
        let mut given_kernel = None;
        let mut given_uki = Vec::new();
        if let Some(path) = self.request.kernel {
            let file = self.locate(path).with_context(|| {
                format!("KERNEL_PATH {path} is not a file on {}", self.disk.summary())
            })?;
            given_uki = uki::profiles(self.disk, &file)?;
            given_kernel = Some(file);
        }
        let uki_entry = given_uki.first().and_then(|profile| profile.entry.as_linux());

        // The entry supplies whatever the request leaves out.
        let chosen = match (self.request.entry, &given_kernel) {
            (Some(name), _) => Some(self.entry_named(name)?),
            (None, Some(kernel)) => self.entry_that_boots(kernel).or(uki_entry),
            (None, None) => self.default_entry()?,
        };
        if let Some(chosen) = chosen {
            self.warn_of_defects(chosen);
        }

        let kernel = match (uki_entry, given_kernel, chosen) {
            // What is loaded is the kernel inside the UKI, and not the whole file.
            (Some(uki), _, _) => uki.linux.kernel.clone(),
            (None, Some(file), _) => file,
            (None, None, Some(chosen)) => chosen.linux.kernel.clone(),
            (None, None, None) => {
                let place = self.request.grub_config.map(|path| format!(" at GRUBCFG_PATH={path}"));
                let place = place.unwrap_or_default();
                bail!("found nothing to boot{place} on {}", self.disk.summary());
            }
        };
        let initrds = match self.request.initrds {
            Some("none") => Vec::new(),
            Some(paths) => self.locate_initrds(paths, kernel.volume),
            None => chosen.map(|chosen| chosen.linux.initrds.clone()).unwrap_or_default(),
        };
        let cmdline = self.cmdline(chosen, &kernel)?;

        self.disk.check_readable(&kernel)?;
        for initrd in &initrds {
            self.disk.check_readable(initrd)?;
        }

        let used = chosen.map(|chosen| chosen.entry).filter(|_| !self.request.is_complete());
        let source = used.map_or(PlanSource::Settings, |entry| PlanSource::of_entry(entry.format));
        let entry = used.map(|entry| entry.title().to_owned());
        Ok(Plan { kernel, initrds, cmdline, source: source.name(), entry })
    }

    fn entry_named(&self, name: &str) -> anyhow::Result<LinuxEntry<'a>> {
        let entry = self.discovery.menus.iter().find_map(|menu| menu.find(name));
        // This is no `UnsupportedLoader`, since the firmware cannot be asked for an entry by name.
        if let Some(reason) = entry.and_then(|entry| entry.unsupported_reason()) {
            bail!("{reason}");
        }
        entry
            .and_then(|entry| entry.as_linux())
            .with_context(|| format!("BOOT_ENTRY {name:?} names no Linux entry"))
    }

    /// The ordinary entry that boots `kernel`; of several in a menu, the default.
    fn entry_that_boots(&self, kernel: &BootFile) -> Option<LinuxEntry<'a>> {
        for menu in &self.discovery.menus {
            for candidate in menu.default_linux_entry().into_iter().chain(menu.linux_entries()) {
                if !candidate.entry.is_maintenance()
                    && self.disk.is_same_file(&candidate.linux.kernel, kernel)
                {
                    return Some(candidate);
                }
            }
        }
        None
    }

    /// The first menu's default, or `None` if the disk has neither a menu nor another loader.
    fn default_entry(&self) -> anyhow::Result<Option<LinuxEntry<'a>>> {
        if let Some(menu) = self.discovery.menus.first() {
            return menu.safe_default().map(Some);
        }
        match &self.discovery.unsupported {
            Some(reason) => Err(UnsupportedLoader { reason: reason.clone() }.into()),
            None => Ok(None),
        }
    }

    fn warn_of_defects(&self, chosen: LinuxEntry) {
        if let Some(defect) = &chosen.entry.defect {
            log::warn(format_args!("the next boot through the firmware will fail: {defect}"));
        }
        if self.is_cut_at_semicolon(chosen) {
            log::warn(format_args!(
                "as under GRUB, the options in {} end at an unescaped `;`; give that argument to \
                 bootargs, which escapes it",
                self.disk.describe(&chosen.entry.defined_in)
            ));
        }
    }

    /// Whether a BLS entry's options have a `;` that did not reach the command line.
    fn is_cut_at_semicolon(&self, LinuxEntry { entry, linux }: LinuxEntry) -> bool {
        if entry.format != EntryFormat::Bls || linux.cmdline.contains(';') {
            return false;
        }
        let text = self.disk.read_text(&entry.defined_in).unwrap_or_default();
        text.lines().any(|line| line.trim_start().starts_with("options") && line.contains(';'))
    }

    /// The request's command line, or else the entry's, with the request's additions.
    fn cmdline(&self, chosen: Option<LinuxEntry>, kernel: &BootFile) -> anyhow::Result<String> {
        let base = match (self.request.cmdline, chosen) {
            (Some(given), _) => given,
            (None, Some(chosen)) => {
                ensure!(
                    !self.lacks_grub_variable(chosen),
                    "the entry's options come from a GRUB variable that is not set, so it would \
                     find no root"
                );
                &chosen.linux.cmdline
            }
            (None, None) => {
                bail!("no boot entry uses {}, so CMD_LINE must give its arguments", kernel.path)
            }
        };
        let line = cmdline::append(base, self.request.append.unwrap_or_default());
        ensure!(!line.contains('\0'), "the kernel command line holds a NUL");
        Ok(line)
    }

    /// Whether a BLS entry has `options $kernelopts` or the like, and got no value for that. The
    /// line is then empty if GRUB's config was run, and still has the `$` if it could not be.
    fn lacks_grub_variable(&self, LinuxEntry { entry, linux }: LinuxEntry) -> bool {
        if entry.format != EntryFormat::Bls || self.discovery.has_systemd_boot {
            return false;
        }
        let line = &linux.cmdline;
        line.trim().is_empty() || line.split_whitespace().any(|word| word.starts_with('$'))
    }

    /// The file at a path that the operator gave, on the first selected volume that has it.
    fn locate(&self, path: &str) -> Option<BootFile> {
        let volumes = self.disk.selected_volumes();
        if let Some(file) = self.disk.find_file(&volumes, path) {
            return Some(file);
        }
        // With a separate /boot, people still write the path that the installed system sees.
        let below_boot = path.trim_start_matches('/').strip_prefix("boot/")?;
        self.disk.find_file(&volumes, below_boot)
    }

    /// The files that `INITRD_PATH` names, all on the kernel's volume. They may not exist.
    fn locate_initrds(&self, paths: &str, kernel_volume: VolumeId) -> Vec<BootFile> {
        // A single path may itself hold a comma or a space.
        if let Some(whole) = self.disk.find_on(kernel_volume, paths) {
            return vec![whole];
        }
        let mut initrds = Vec::new();
        for path in settings::list_items(paths) {
            let found = self.locate(path).filter(|file| file.volume == kernel_volume);
            initrds.push(found.unwrap_or_else(|| BootFile::new(kernel_volume, path)));
        }
        initrds
    }

    /// The advice after a failure: what could not be read, and what the operator can choose from.
    fn describe_alternatives(&self) -> String {
        let mut parts = self.discovery.obstacles(self.disk);
        for menu in &self.discovery.menus {
            parts.push(format!("{} has {}", self.disk.describe(&menu.origin), menu.listing()));
        }
        let first_step = if self.discovery.menus.is_empty() {
            "check the image"
        } else {
            "choose an entry with BOOT_ENTRY"
        };
        parts.push(format!("{first_step}, or set KERNEL_PATH, INITRD_PATH and CMD_LINE"));
        parts.join("; ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::fixture;

    const TALOS: &str = r#"
set default="B - Talos v1.12.6"
menuentry "Reset Talos installation and return to maintenance mode" {
  linux /B/vmlinuz talos.platform=metal talos.experimental.wipe=system:EPHEMERAL,STATE
  initrd /B/initramfs.xz
}
menuentry "A - Talos v1.11.1" {
  linux /A/vmlinuz old
}
menuentry "B - Talos v1.12.6" {
  set gfxmode=auto
  linux /B/vmlinuz talos.config=http://h/u?m=\$\{mac\}\&n=1 console=tty0
  initrd /B/initramfs.xz
}
"#;

    fn plan(config: &str, request: Request) -> Result<String, String> {
        let files = [("3/grub/grub.cfg", config), ("3/B/vmlinuz", ""), ("3/B/initramfs.xz", "")];
        let (disk, top) =
            fixture::disk(&[&files[..], &[("1/other", ""), ("3/extra", "")]].concat());
        std::os::unix::fs::symlink("/B/vmlinuz", top.path().join("3/vmlinuz")).unwrap();
        let plan = Plan::make(&disk, &request).map_err(|error| error.to_string())?;
        let initrds: Vec<_> = plan.initrds.iter().map(|file| &*file.path).collect();
        Ok(format!("{} {} {initrds:?} {}", plan.source, plan.kernel.path, plan.cmdline))
    }

    const DEFAULT: &str =
        r#"grub /B/vmlinuz ["/B/initramfs.xz"] talos.config=http://h/u?m=${mac}&n=1 console=tty0"#;

    #[test]
    fn the_default_is_found_by_title_and_unescaped() {
        assert_eq!(plan(TALOS, Request::default()).unwrap(), DEFAULT);
    }

    #[test]
    fn a_kernel_path_alone_takes_the_rest_from_its_ordinary_entry() {
        let without_default = TALOS.replace("set default", "set other");
        for config in [TALOS, &without_default] {
            let request = Request { kernel: Some("B/vmlinuz"), ..Request::default() };
            assert_eq!(plan(config, request).unwrap(), DEFAULT);
        }
        let by_link = plan(TALOS, Request { kernel: Some("/boot/vmlinuz"), ..Request::default() });
        assert_eq!(by_link.unwrap(), DEFAULT.replace("/B/vmlinuz", "/vmlinuz"));
        let unknown = plan(TALOS, Request { kernel: Some("extra"), ..Request::default() });
        assert!(unknown.unwrap_err().contains("CMD_LINE must give its arguments"));
    }

    #[test]
    fn settings_override_the_entry() {
        let request = Request { cmdline: Some("a=1 b"), append: Some("a=2"), ..Request::default() };
        assert_eq!(plan(TALOS, request).unwrap(), r#"grub /B/vmlinuz ["/B/initramfs.xz"] b a=2"#);
        let request = Request { kernel: Some("extra"), initrds: Some("none"), ..request };
        assert_eq!(plan(TALOS, request).unwrap(), "settings /extra [] b a=2");
        let request = Request { initrds: Some("extra, B/vmlinuz"), ..request };
        assert_eq!(
            plan(TALOS, request).unwrap(),
            r#"settings /extra ["/extra", "/B/vmlinuz"] b a=2"#
        );
    }

    #[test]
    fn a_wipe_entry_boots_only_when_it_is_named() {
        let config =
            TALOS.replace("default=\"B - Talos v1.12.6\"", "default=0").replace("/A/", "/B/");
        assert_eq!(plan(&config, Request::default()).unwrap(), "grub /B/vmlinuz [] old");
        let named = plan(&config, Request { entry: Some("0"), ..Request::default() });
        assert!(named.unwrap().contains("talos.experimental.wipe"));
    }

    #[test]
    fn a_missing_kernel_lists_the_entries() {
        let error = plan(TALOS, Request { entry: Some("1"), ..Request::default() }).unwrap_err();
        assert!(error.starts_with("cannot read /A/vmlinuz on "), "{error}");
        assert!(error.contains("2: 'B - Talos v1.12.6' (/B/vmlinuz)"), "{error}");
    }
}
