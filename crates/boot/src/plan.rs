//! Deciding which kernel to boot, with which initrds and arguments.

use anyhow::{Context, anyhow, bail, ensure};
use tinplate_action::{Advise, log};

use crate::discover::{self, Found};
use crate::menu::{Entry, Linux, Menu};
use crate::{BootDisk, BootFile, UnsupportedLoader, cmdline, uki};

/// What the operator asked for. Whatever is left out comes from the disk's own boot menu.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// The kernel's path on its filesystem.
    pub kernel: Option<&'a str>,
    /// The initrds' paths, separated by commas or white space, or `none`.
    pub initrds: Option<&'a str>,
    /// A whole command line.
    pub cmdline: Option<&'a str>,
    /// Arguments to add to the command line.
    pub append: Option<&'a str>,
    /// A menu entry's index, id or title.
    pub entry: Option<&'a str>,
    /// Where grub.cfg is, if not in a usual place.
    pub grub_config: Option<&'a str>,
    /// Whether to read the disk as UEFI firmware would.
    pub uefi: bool,
}

/// What to boot. Its files exist.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The kernel.
    pub kernel: BootFile,
    /// The initrds, in order.
    pub initrds: Vec<BootFile>,
    /// The command line.
    pub cmdline: String,
    /// Where the choice came from: `grub`, `bls`, `uki` or `settings`.
    pub source: &'static str,
    /// The title of the menu entry, if one was used.
    pub entry: Option<String>,
}

impl Request<'_> {
    /// Whether a boot through the firmware would give what this asks for.
    pub fn is_on_disk(&self, disk: &BootDisk) -> bool {
        let overrides_files =
            [self.kernel, self.initrds, self.entry, self.grub_config] != [None; 4];
        let found = discover::for_firmware(disk, self.uefi);
        let default = found.firmware_menu().and_then(Menu::loaders_choice);
        let is_unwanted = |entry: &Entry| entry.is_special() && self.entry.is_none();
        if default.is_some_and(|entry| is_unwanted(entry) || entry.defect.is_some()) {
            return false;
        }
        let Some(linux) = default.and_then(|entry| entry.linux.as_ref()) else {
            // Only its own loader knows what it boots.
            return !overrides_files && self.cmdline.or(self.append).is_none();
        };
        if !overrides_files {
            let line = cmdline::append(
                self.cmdline.unwrap_or(&linux.cmdline),
                self.append.unwrap_or_default(),
            );
            return cmdline::same(&linux.cmdline, &line);
        }
        Plan::make(disk, self).is_ok_and(|plan| {
            disk.is_same(&linux.kernel, &plan.kernel)
                && linux.initrds == plan.initrds
                && cmdline::same(&linux.cmdline, &plan.cmdline)
        })
    }
}

impl Plan {
    /// Reads `disk` and applies `request` to what it offers. If the disk boots in a way that only
    /// its own loader can follow, the error is an [`UnsupportedLoader`].
    pub fn make(disk: &BootDisk, request: &Request) -> anyhow::Result<Self> {
        let found = discover::menus(disk, request.grub_config, request.uefi);
        let plan = Self::choose(disk, request, &found).and_then(|plan| {
            [&plan.kernel]
                .into_iter()
                .chain(&plan.initrds)
                .try_for_each(|file| disk.reader(file).map(drop))?;
            Ok(plan)
        });
        if plan.is_ok() {
            found
                .problems
                .iter()
                .for_each(|problem| log::warn(format_args!("passed over: {problem}")));
        }
        match plan {
            Err(error) if error.is::<UnsupportedLoader>() => Err(error),
            other => other.advise(alternatives(disk, &found)),
        }
    }

    fn choose(disk: &BootDisk, request: &Request, found: &Found) -> anyhow::Result<Self> {
        let kernel = request.kernel.map(|path| locate(disk, path)).transpose()?;
        let unified =
            kernel.as_ref().map(|file| uki::entries(disk, file)).transpose()?.unwrap_or_default();
        let unified = unified.first().and_then(Entry::bootable);
        let entry = match (request.entry, &kernel, found.menus.first()) {
            (Some(name), ..) => {
                let entry = found.menus.iter().find_map(|menu| menu.find(name));
                if let Some(reason) = entry.and_then(Entry::unsupported_reason) {
                    bail!("{reason}");
                }
                let entry = entry.and_then(Entry::bootable);
                Some(entry.with_context(|| format!("BOOT_ENTRY {name:?} names no Linux entry"))?)
            }
            (None, Some(kernel), _) => matching_entry(disk, found, kernel).or(unified),
            (None, None, Some(menu)) => Some(menu.default_entry()?),
            (None, None, None) => match &found.unsupported {
                Some(reason) => return Err(UnsupportedLoader(reason.clone()).into()),
                None => None,
            },
        };
        if let Some(defect) = entry.and_then(|(entry, _)| entry.defect.as_ref()) {
            log::warn(format_args!("the next boot through the firmware will fail: {defect}"));
        }
        if let Some((entry, linux)) = entry
            && is_cut_at_semicolon(disk, entry, linux)
        {
            log::warn(format_args!(
                "as under GRUB, the options in {} end at an unescaped `;`; give that argument to \
                 bootargs, which escapes it",
                disk.describe(&entry.defined_in)
            ));
        }
        let linux = entry.map(|(_, linux)| linux);
        let kernel = unified.map(|(_, inside)| inside.kernel.clone()).or(kernel);
        let Some(kernel) = kernel.or_else(|| Some(linux?.kernel.clone())) else {
            let place = request.grub_config.map(|path| format!(" at GRUBCFG_PATH={path}"));
            bail!("found nothing to boot{} on {}", place.unwrap_or_default(), disk.summary());
        };
        let initrds = match request.initrds {
            Some("none") => Vec::new(),
            Some(paths) => initrds(disk, kernel.volume, paths),
            None => linux.map(|linux| linux.initrds.clone()).unwrap_or_default(),
        };
        let line = request.cmdline.or(linux.map(|linux| &*linux.cmdline)).with_context(|| {
            format!("no boot entry uses {}, so CMD_LINE must give its arguments", kernel.path)
        })?;
        let is_unfilled =
            line.trim().is_empty() || line.split_whitespace().any(|it| it.starts_with('$'));
        ensure!(
            !is_unfilled
                || found.has_systemd_boot
                || request.cmdline.is_some()
                || entry.is_none_or(|(it, _)| it.source != "bls"),
            "the entry's options come from a GRUB variable that is not set, so it would find no root"
        );
        let cmdline = cmdline::append(line, request.append.unwrap_or_default());
        ensure!(!cmdline.contains('\0'), "the kernel command line holds a NUL");
        let all_given = request.kernel.and(request.initrds).and(request.cmdline).is_some();
        let entry = entry.map(|(entry, _)| entry).filter(|_| !all_given);
        let source = entry.map_or("settings", |entry| entry.source);
        Ok(Self { kernel, initrds, cmdline, source, entry: entry.map(|it| it.title().to_owned()) })
    }
}

/// Whether a BLS entry's options have a `;` that did not reach the command line.
fn is_cut_at_semicolon(disk: &BootDisk, entry: &Entry, linux: &Linux) -> bool {
    if entry.source != "bls" || linux.cmdline.contains(';') {
        return false;
    }
    let text = disk.text(&entry.defined_in).unwrap_or_default();
    text.lines().any(|line| line.trim_start().starts_with("options") && line.contains(';'))
}

/// The file that `KERNEL_PATH` names, on the first volume that has it.
fn locate(disk: &BootDisk, path: &str) -> anyhow::Result<BootFile> {
    // With a separate /boot, people still write the path that the installed system sees.
    let spellings = [Some(path), path.trim_start_matches('/').strip_prefix("boot/")];
    let mut places = (spellings.into_iter().flatten())
        .flat_map(|path| disk.named().map(move |volume| BootFile::new(volume, path)));
    let found = places.find(|file| disk.exists(file));
    found.ok_or_else(|| anyhow!("KERNEL_PATH {path} is not a file on {}", disk.summary()))
}

fn initrds(disk: &BootDisk, volume: usize, paths: &str) -> Vec<BootFile> {
    let whole = BootFile::new(volume, paths);
    if disk.exists(&whole) {
        return vec![whole];
    }
    let paths = tinplate_action::settings::list_items(paths);
    let beside_kernel = |path| locate(disk, path).ok().filter(|file| file.volume == volume);
    paths.map(|path| beside_kernel(path).unwrap_or(BootFile::new(volume, path))).collect()
}

/// The ordinary entry that boots `kernel`; of several, the default.
fn matching_entry<'a>(
    disk: &BootDisk,
    found: &'a Found,
    kernel: &BootFile,
) -> Option<(&'a Entry, &'a Linux)> {
    let menus = found.menus.iter();
    let mut entries =
        menus.flat_map(|menu| menu.unattended_entry().into_iter().chain(menu.bootable()));
    entries.find(|(entry, linux)| !entry.is_special() && disk.is_same(&linux.kernel, kernel))
}

/// What the operator can choose from instead.
fn alternatives(disk: &BootDisk, found: &Found) -> String {
    let menus = found.menus.iter();
    let listings =
        menus.map(|menu| format!("{} has {}", disk.describe(&menu.origin), menu.listing()));
    let advice = match found.menus.is_empty() {
        true => "check the image, or set KERNEL_PATH, INITRD_PATH and CMD_LINE",
        false => "choose an entry with BOOT_ENTRY, or set KERNEL_PATH, INITRD_PATH and CMD_LINE",
    };
    let parts = found.problems.iter().cloned().chain(listings).chain([advice.to_owned()]);
    parts.collect::<Vec<_>>().join("; ")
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
