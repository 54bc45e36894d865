//! The GRUB commands that have a say in what boots.

use super::parser::Block;
use super::shell::{Item, Shell};
use super::{condition, environment};
use crate::menu::Linux;
use crate::{BootFile, bls, cmdline};

/// The fuel for a menu item, and for a BLS entry, which is read from a file of its own.
const ITEM_COST: usize = 256;
const ENTRY_COST: usize = 16 << 10;

/// A command's arguments, with its options set apart.
struct Options<'a> {
    named: Vec<(&'a str, &'a str)>,
    rest: Vec<&'a str>,
}

impl<'a> Options<'a> {
    /// `valued` are the options that take the next argument when they have no `=`.
    fn parse(arguments: &'a [String], valued: &[&str]) -> Self {
        let (mut named, mut rest) = (Vec::new(), Vec::new());
        let mut arguments = arguments.iter().map(|argument| &**argument);
        while let Some(argument) = arguments.next() {
            match argument.split_once('=') {
                _ if !argument.starts_with('-') => rest.push(argument),
                Some(pair) => named.push(pair),
                None if valued.contains(&argument) => {
                    named.push((argument, arguments.next().unwrap_or_default()));
                }
                None => named.push((argument, "")),
            }
        }
        Self { named, rest }
    }

    fn get(&self, long: &str, short: &str) -> Option<&'a str> {
        self.named.iter().find(|(name, _)| *name == long || *name == short).map(|(_, value)| *value)
    }
}

impl Shell<'_> {
    /// Runs a command that is no function, and says whether it succeeded.
    pub fn builtin(
        &mut self,
        name: &str,
        arguments: &[String],
        body: Option<&Block>,
    ) -> anyhow::Result<bool> {
        match (name, arguments) {
            ("set", _) => arguments.iter().for_each(|assignment| self.assign(assignment)),
            ("unset", _) => arguments.iter().for_each(|name| drop(self.variables.remove(name))),
            ("setparams", _) => self.arguments = arguments.to_vec(),
            ("[", [test @ .., _]) | ("test", test) => return Ok(condition::holds(self, test)),
            ("menuentry" | "submenu", _) => self.add_item(arguments, body, name == "submenu")?,
            ("linux" | "linux16" | "linuxefi", [kernel, arguments @ ..]) => {
                let arguments: Vec<_> = arguments.iter().map(|it| cmdline::quote(it)).collect();
                let (kernel, cmdline) = (self.boot_file(kernel), arguments.join(" "));
                self.linux = Some(Linux { kernel, initrds: Vec::new(), cmdline });
            }
            ("initrd" | "initrd16" | "initrdefi", _) => {
                let initrds = arguments.iter().map(|path| self.boot_file(path)).collect();
                self.linux = self.linux.take().map(|linux| Linux { initrds, ..linux });
            }
            ("source" | "." | "configfile" | "normal", [path, ..]) => {
                return self.include(name, path);
            }
            ("blscfg" | "bls_import", _) => return self.import_entries(),
            ("load_env", _) => return self.load_environment(arguments),
            ("search" | "search.fs_uuid" | "search.fs_label" | "search.file", _) => {
                return Ok(self.search(name, arguments).is_some());
            }
            ("probe", _) => return Ok(self.probe(arguments).is_some()),
            // No key is held down, no font loads, and no hardware quirk applies.
            ("false" | "keystatus" | "loadfont" | "hwmatch" | "regexp" | "smbios", _) => {
                return Ok(false);
            }
            _ => self.assign(name),
        }
        Ok(true)
    }

    fn assign(&mut self, assignment: &str) {
        if let Some((name, value)) = assignment.split_once('=') {
            self.set(name, value);
        }
    }

    fn add_item(
        &mut self,
        arguments: &[String],
        body: Option<&Block>,
        is_submenu: bool,
    ) -> anyhow::Result<()> {
        self.spend(ITEM_COST + self.script.path.len())?;
        let options = Options::parse(arguments, &["--class", "--users", "--hotkey", "--id"]);
        let id = options.get("--id", "").map(Into::into);
        let arguments = options.rest.iter().map(|it| (*it).to_owned()).collect();
        self.items.push(Item::Script {
            file: self.script.clone(),
            arguments,
            id,
            body: body.cloned().unwrap_or_default(),
            is_submenu,
        });
        Ok(())
    }

    /// GRUB's name for a volume.
    pub fn device_name(&self, volume: usize) -> String {
        match &self.disk.volume(volume).partition {
            Some(partition) => format!("hd0,gpt{}", partition.number),
            None => "hd0".to_owned(),
        }
    }

    /// The volume that a name such as `hd0,msdos1` stands for. The disk's number is ignored.
    fn volume_called(&self, device: &str) -> usize {
        let partition = device.trim_matches(['(', ')']).split_once(',').unwrap_or_default().1;
        let number = partition.trim_start_matches(char::is_alphabetic).parse().ok();
        let mut volumes = self.disk.volumes();
        let found = volumes.position(|volume| {
            volume.filesystem().is_some() && volume.partition.as_ref().map(|it| it.number) == number
        });
        found.unwrap_or(self.home)
    }

    /// What `(device)/path`, or `/path` on `$root`, names.
    pub fn file(&self, path: &str) -> BootFile {
        let on_device = path.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let (device, path) = on_device.unwrap_or((self.get("root"), path));
        BootFile::new(self.volume_called(device), path)
    }

    /// Like [`Shell::file`], but an image that was built on another disk may have a stale `root`.
    fn boot_file(&self, path: &str) -> BootFile {
        let file = self.file(path);
        let at_home = BootFile::new(self.home, &file.path);
        if !self.disk.exists(&file) && self.disk.exists(&at_home) { at_home } else { file }
    }

    fn include(&mut self, command: &str, path: &str) -> anyhow::Result<bool> {
        let file = self.file(path);
        if !self.disk.exists(&file) {
            return Ok(false);
        }
        if matches!(command, "configfile" | "normal") {
            self.items.clear();
            let directory = format!("({}){}", self.device_name(file.volume), file.directory());
            self.set("config_directory", directory);
        }
        self.source(&file).map(|()| true)
    }

    fn import_entries(&mut self) -> anyhow::Result<bool> {
        let own = Some(self.get("blsdir")).filter(|directory| !directory.is_empty());
        let directories = own.into_iter().chain(bls::DIRECTORIES).map(|path| self.file(path));
        let at_home = bls::DIRECTORIES.map(|path| BootFile::new(self.home, path));
        let expand = |text: &str| self.substitute(text);
        let mut found =
            directories.chain(at_home).map(|it| bls::entries(self.disk, &it, Some(&expand)));
        let entries = found.find(|entries| !entries.is_empty()).unwrap_or_default();
        drop(found);
        self.spend((entries.len() + 1) * ENTRY_COST)?;
        self.items.extend(entries.into_iter().map(Item::Ready));
        Ok(true)
    }

    /// `text` with its `$name` and `${name}` filled in. A BLS entry has no other syntax. Values
    /// are left out once the fuel is spent, which the caller's next expense reports.
    fn substitute(&self, text: &str) -> String {
        let mut pieces = text.split('$');
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |done, piece| {
            let end =
                piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len());
            let braced = piece.strip_prefix('{').and_then(|rest| rest.split_once('}'));
            let (name, rest) = braced.unwrap_or(piece.split_at(end));
            let value = self.get(name);
            done + self.spend_on_parsing(value).map_or("", |()| value) + rest
        })
    }

    fn load_environment(&mut self, arguments: &[String]) -> anyhow::Result<bool> {
        let options = Options::parse(arguments, &["--file", "-f"]);
        let usual = format!("{}/grubenv", self.get("prefix"));
        let file = self.file(options.get("--file", "-f").unwrap_or(&usual));
        let Ok(text) = self.disk.text(&file) else { return Ok(false) };
        self.spend_on_parsing(&text)?;
        let wanted = |name: &str| options.rest.is_empty() || options.rest.contains(&name);
        self.variables
            .extend(environment::parse(&text).into_iter().filter(|(name, _)| wanted(name)));
        Ok(true)
    }

    fn search(&mut self, command: &str, arguments: &[String]) -> Option<()> {
        let options = Options::parse(arguments, &["--hint", "-h"]);
        let is = |long, short, own| command == own || options.get(long, short).is_some();
        let (key, variable) = match (options.get("--set", "-s"), &options.rest[..]) {
            (_, [key, variable, ..]) if command != "search" => (*key, *variable),
            (Some(""), [variable, key]) => (*key, *variable),
            (Some("") | None, [key]) => (*key, "root"),
            (Some(variable), [key, ..]) => (*key, variable),
            _ => return None,
        };
        let found = self.disk.volumes().enumerate().position(|(index, volume)| {
            if is("--fs-uuid", "-u", "search.fs_uuid") {
                volume.uuid().eq_ignore_ascii_case(key)
            } else if is("--label", "-l", "search.fs_label") {
                volume.label() == key
            } else {
                volume.filesystem().is_some() && self.disk.exists(&BootFile::new(index, key))
            }
        })?;
        self.set(variable, self.device_name(found));
        Some(())
    }

    fn probe(&mut self, arguments: &[String]) -> Option<()> {
        let options = Options::parse(arguments, &["--set", "-s"]);
        let volume = self.disk.volume(self.volume_called(options.rest.first()?));
        let value = (options.get("--fs-uuid", "-u").map(|_| volume.uuid()))
            .or(options.get("--label", "-l").map(|_| volume.label()))
            .or(options
                .get("--part-uuid", "")
                .and(volume.partition.as_ref())
                .map(|it| &*it.uuid))?;
        self.set(options.get("--set", "-s")?, value);
        Some(())
    }
}
