//! The GRUB commands that have a say in what boots.

use super::options::Takes::{Nothing, OptionalValue, Value};
use super::options::{Known, Options};
use super::parser::{self, Block};
use super::shell::{Flow, Item, ItemKind, Shell};
use super::{condition, environment};
use crate::menu::Linux;

/// The fuel for a menu item.
const ITEM_COST: usize = 256;

/// Commands that load something other than Linux, or read a config in another language.
const UNSUPPORTED: [&str; 15] = [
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

const MENUENTRY: [Known; 5] = [
    Known("class", None, Value),
    Known("hotkey", None, Value),
    Known("id", None, Value),
    Known("unrestricted", None, Nothing),
    // Red Hat writes `--users $grub_users`, and its GRUB allows for that being empty.
    Known("users", None, OptionalValue),
];

const LOAD_ENV: [Known; 2] =
    [Known("file", Some('f'), Value), Known("skip-sig", Some('s'), Nothing)];

impl Shell<'_> {
    /// Runs a command that is no function. One that has no say in what boots just succeeds.
    pub fn builtin(
        &mut self,
        name: &str,
        arguments: &[String],
        body: Option<&Block>,
    ) -> anyhow::Result<Flow> {
        match (name, arguments) {
            ("source" | "." | "configfile" | "normal", [path, ..]) => {
                return self.include(name, path);
            }
            ("normal", []) => {
                return self.include(name, &format!("{}/grub.cfg", self.get("prefix")));
            }
            ("eval", _) => {
                let script = arguments.join(" ");
                self.spend_on_parsing(&script)?;
                return parser::parse(&script)
                    .map_or(Ok(Flow::Next(false)), |block| self.run(&block));
            }
            ("boot", _) if self.linux.is_some() || self.unsupported.is_some() => {
                self.items.clear();
                return Ok(Flow::Leave);
            }
            _ => {}
        }
        Ok(Flow::Next(self.plain_command(name, arguments, body)?))
    }

    /// Runs a command after which the script goes on, and says whether it succeeded.
    fn plain_command(
        &mut self,
        name: &str,
        arguments: &[String],
        body: Option<&Block>,
    ) -> anyhow::Result<bool> {
        match (name, arguments) {
            ("set", [assignment, ..]) => return Ok(self.assign(assignment)),
            ("unset", [name, ..]) => {
                self.variables.remove(name);
                self.exported.remove(name);
            }
            ("export", _) => {
                for name in arguments {
                    self.variables.entry(name.clone()).or_default();
                    self.exported.insert(name.clone());
                }
            }
            ("setparams", _) => self.arguments = arguments.to_vec(),
            ("shift", _) => {
                let count =
                    arguments.first().map_or(1, |count| count.parse().unwrap_or(usize::MAX));
                if count > self.arguments.len() {
                    return Ok(false);
                }
                self.spend(self.arguments.len())?;
                self.arguments.drain(..count);
            }
            ("[" | "test", _) => return Ok(condition::holds(self, arguments)),
            ("menuentry" | "submenu", _) => return self.add_item(name, arguments, body),
            ("linux" | "linux16" | "linuxefi", [kernel, arguments @ ..]) => {
                if body.is_some() {
                    self.reject('{');
                }
                let quoted =
                    arguments.iter().map(|argument| self.dialect.kernel_argument(argument));
                let cmdline = quoted.collect::<Vec<_>>().join(" ");
                let kernel = self.boot_file(kernel);
                self.linux = Some(Linux { kernel, initrds: Vec::new(), cmdline });
            }
            ("initrd" | "initrd16" | "initrdefi", _) => {
                let initrds = arguments.iter().map(|path| self.boot_file(path)).collect();
                self.linux = self.linux.take().map(|linux| Linux { initrds, ..linux });
            }
            ("loopback", [.., device, image]) if !device.starts_with('-') => {
                if !self.file(image).is_some_and(|file| self.disk.exists(&file)) {
                    return Ok(false);
                }
                self.loopbacks.insert(device.clone());
            }
            ("blscfg" | "bls_import", _) => self.import_entries()?,
            ("load_env", _) => return self.load_environment(arguments),
            ("search" | "search.fs_uuid" | "search.fs_label" | "search.file", _) => {
                return Ok(self.search(name, arguments).is_some());
            }
            ("probe", _) => return Ok(self.probe(arguments).is_some()),
            // No key is held down, no font loads, and no hardware quirk applies.
            ("false" | "keystatus" | "loadfont" | "hwmatch" | "regexp" | "smbios" | "boot", _) => {
                return Ok(false);
            }
            _ if UNSUPPORTED.contains(&name) => self.unsupported = Some(format!("GRUB's `{name}`")),
            _ => drop(self.assign(name)),
        }
        Ok(true)
    }

    /// Whether `word` was an assignment.
    fn assign(&mut self, word: &str) -> bool {
        word.split_once('=').map(|(name, value)| self.set(name, value)).is_some()
    }

    fn add_item(
        &mut self,
        command: &str,
        arguments: &[String],
        body: Option<&Block>,
    ) -> anyhow::Result<bool> {
        self.spend(ITEM_COST + self.script.path.len())?;
        let Some(options) = Options::parse(arguments, &MENUENTRY) else { return Ok(false) };
        self.items.push(Item {
            arguments: options.operands.iter().map(|operand| (*operand).to_owned()).collect(),
            id: options.value("id").map(Into::into),
            body: body.cloned().unwrap_or_default(),
            kind: if command == "submenu" { ItemKind::Submenu } else { ItemKind::Entry },
            file: self.script.clone(),
        });
        Ok(true)
    }

    fn include(&mut self, command: &str, path: &str) -> anyhow::Result<Flow> {
        self.note_loopback(path);
        match self.file(path).filter(|file| self.disk.exists(file)) {
            // GRUB reports success even then.
            None => Ok(Flow::Next(true)),
            Some(file) if matches!(command, "source" | ".") => self.source(&file),
            Some(file) => self.switch_config(&file, command == "normal"),
        }
    }

    fn load_environment(&mut self, arguments: &[String]) -> anyhow::Result<bool> {
        let Some(options) = Options::parse(arguments, &LOAD_ENV) else { return Ok(false) };
        let usual = format!("{}/grubenv", self.get("prefix"));
        let file = self.file(options.value("file").unwrap_or(&usual));
        let Some(text) = file.and_then(|file| self.disk.text(&file).ok()) else { return Ok(false) };
        self.spend_on_parsing(&text)?;
        for (name, value) in environment::parse(&text) {
            if options.operands.is_empty() || options.operands.contains(&&*name) {
                self.set(&name, value);
            }
        }
        Ok(true)
    }
}
