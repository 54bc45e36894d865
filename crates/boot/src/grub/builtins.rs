//! The GRUB commands that have a say in what boots, and after which the script goes on.

use super::btrfs::MOUNT_COST;
use super::item::{Item, ItemKind};
use super::options::{OptionSpec, Options};
use super::parser::Block;
use super::shell::Shell;
use super::{condition, environment};
use crate::menu::Linux;

/// What a menu item takes from the budget.
const ITEM_COST: usize = 256;

/// The commands that load a Linux kernel.
pub const LINUX_COMMANDS: [&str; 3] = ["linux", "linux16", "linuxefi"];

/// Commands that load something other than Linux, or read a config in another language.
const UNSUPPORTED_COMMANDS: [&str; 15] = [
    "chainloader",
    "freedos",
    "kfreebsd",
    "knetbsd",
    "kopenbsd",
    "legacy_configfile",
    "legacy_kernel",
    "multiboot",
    "multiboot2",
    "ntldr",
    "plan9",
    "syslinux_configfile",
    "xen_hypervisor",
    "xnu_kernel",
    "xnu_kernel64",
];

const MENUENTRY_OPTIONS: [OptionSpec; 5] = [
    OptionSpec::with_value("class"),
    OptionSpec::with_value("hotkey"),
    OptionSpec::with_value("id"),
    OptionSpec::flag("unrestricted"),
    // Red Hat writes `--users $grub_users`, and its GRUB allows for that being empty.
    OptionSpec::with_optional_value("users"),
];

const LOAD_ENV_OPTIONS: [OptionSpec; 2] =
    [OptionSpec::with_value("file").short('f'), OptionSpec::flag("skip-sig").short('s')];

impl Shell<'_> {
    /// Runs a command, and says whether it succeeded. One that has no say in what boots just
    /// succeeds. `body` is the block in braces that follows it.
    pub fn run_builtin(
        &mut self,
        name: &str,
        arguments: &[String],
        body: Option<&Block>,
    ) -> anyhow::Result<bool> {
        match (name, arguments) {
            // These can fail.
            ("set", [assignment, ..]) => return Ok(self.assign(assignment)),
            ("shift", _) => return self.shift(arguments),
            ("[" | "test", _) => return Ok(condition::holds(self, arguments)),
            ("menuentry", _) => return self.add_item(ItemKind::Entry, arguments, body),
            ("submenu", _) => return self.add_item(ItemKind::Submenu, arguments, body),
            ("loopback", [.., device, image]) if !device.starts_with('-') => {
                return Ok(self.add_loopback(device, image));
            }
            ("btrfs-mount-subvol", [device, point, subvolume, ..]) => {
                self.budget.spend(MOUNT_COST)?;
                let Some(top) = self.file_to_read(device) else { return Ok(false) };
                return Ok(self.mount_subvolume(top.volume, point, subvolume));
            }
            ("load_env", _) => return self.load_environment(arguments),
            ("search" | "search.fs_uuid" | "search.fs_label" | "search.file", _) => {
                return Ok(self.search(name, arguments));
            }
            ("probe", _) => return Ok(self.probe(arguments)),
            // No key is held down, no font loads, and no hardware quirk applies.
            ("false" | "keystatus" | "loadfont" | "hwmatch" | "regexp" | "smbios", _) => {
                return Ok(false);
            }

            // The rest succeed.
            ("unset", [variable, ..]) => {
                self.variables.remove(variable);
                self.exported.remove(variable);
            }
            ("export", _) => {
                for variable in arguments {
                    self.variables.entry(variable.clone()).or_default();
                    self.exported.insert(variable.clone());
                }
            }
            ("setparams", _) => self.arguments = arguments.to_vec(),
            (_, [kernel, kernel_arguments @ ..]) if LINUX_COMMANDS.contains(&name) => {
                if body.is_some() {
                    // A brace in an argument was taken for the start of a block.
                    self.record_unescaped('{');
                }
                self.load_linux(kernel, kernel_arguments);
            }
            ("initrd" | "initrd16" | "initrdefi", _) => self.load_initrds(arguments),
            ("blscfg" | "bls_import", _) => self.import_bls_entries()?,
            _ if UNSUPPORTED_COMMANDS.contains(&name) => {
                self.unsupported_feature = Some(format!("GRUB's `{name}`"));
            }
            _ => {
                // `set` may be left out, so this may be an assignment.
                self.assign(name);
            }
        }
        Ok(true)
    }

    /// Carries out `NAME=VALUE`, and says whether `word` has that form.
    fn assign(&mut self, word: &str) -> bool {
        let Some((name, value)) = word.split_once('=') else { return false };
        self.set(name, value);
        true
    }

    /// `shift [COUNT]`
    fn shift(&mut self, arguments: &[String]) -> anyhow::Result<bool> {
        let Ok(count) = arguments.first().map_or(Ok(1), |count| count.parse()) else {
            return Ok(false);
        };
        if count > self.arguments.len() {
            return Ok(false);
        }
        self.budget.spend(self.arguments.len())?;
        self.arguments.drain(..count);
        Ok(true)
    }

    /// `menuentry` or `submenu`, with `TITLE [OPTION…] [ARGUMENT…] { BODY }`
    fn add_item(
        &mut self,
        kind: ItemKind,
        arguments: &[String],
        body: Option<&Block>,
    ) -> anyhow::Result<bool> {
        self.budget.spend(ITEM_COST + self.script.path.len())?;
        let Some(options) = Options::parse(arguments, &MENUENTRY_OPTIONS) else { return Ok(false) };
        self.items.push(Item {
            arguments: options.operands.iter().copied().map(str::to_owned).collect(),
            id: options.value("id").map(str::to_owned),
            body: body.cloned().unwrap_or_default(),
            kind,
            file: self.script.clone(),
        });
        Ok(true)
    }

    /// `linux KERNEL [ARGUMENT…]`
    fn load_linux(&mut self, kernel: &str, arguments: &[String]) {
        let arguments: Vec<_> =
            arguments.iter().map(|argument| self.dialect.kernel_argument(argument)).collect();
        let kernel = self.file_to_boot(kernel);
        self.linux = Some(Linux { kernel, initrds: Vec::new(), cmdline: arguments.join(" ") });
    }

    /// `initrd FILE…`, which has no effect before `linux`.
    fn load_initrds(&mut self, paths: &[String]) {
        let initrds = paths.iter().map(|path| self.file_to_boot(path)).collect();
        if let Some(linux) = &mut self.linux {
            linux.initrds = initrds;
        }
    }

    /// `loopback DEVICE IMAGE`. Only the name is kept, since the image's files cannot be read here.
    fn add_loopback(&mut self, device: &str, image: &str) -> bool {
        let exists = self.file_to_read(image).is_some_and(|file| self.disk.is_file(&file));
        if exists {
            self.loopbacks.insert(device.to_owned());
        }
        exists
    }

    /// `load_env [--file FILE] [VARIABLE…]`
    fn load_environment(&mut self, arguments: &[String]) -> anyhow::Result<bool> {
        let Some(options) = Options::parse(arguments, &LOAD_ENV_OPTIONS) else { return Ok(false) };
        let usual_path = format!("{}/grubenv", self.get("prefix"));
        let path = options.value("file").unwrap_or(&usual_path);
        let Some(file) = self.file_to_read(path) else { return Ok(false) };
        let Ok(text) = self.disk.read_text(&file) else { return Ok(false) };
        self.budget.spend_on_parsing(&text)?;

        let wanted = &options.operands;
        for variable in environment::parse(&text) {
            if wanted.is_empty() || wanted.contains(&variable.name.as_str()) {
                self.set(&variable.name, variable.value);
            }
        }
        Ok(true)
    }
}
