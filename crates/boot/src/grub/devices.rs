//! GRUB's names for volumes and files, and the commands that look for volumes.

use std::cmp::Reverse;

use super::options::Takes::{Nothing, OptionalValue, Value};
use super::options::{Known, Options};
use super::shell::Shell;
use crate::BootFile;

/// How the names start of devices that GRUB puts together or reaches by itself.
const VIRTUAL_DEVICES: [&str; 7] = ["crypto", "http", "ldm/", "lvm", "md", "memdisk", "tftp"];
/// The length of an MBR partition's `PARTUUID`, such as `0a1b2c3d-01`.
const MBR_UUID_LEN: usize = 11;

const SEARCH: [Known; 14] = [
    Known("file", Some('f'), Nothing),
    Known("label", Some('l'), Nothing),
    Known("fs-uuid", Some('u'), Nothing),
    Known("set", Some('s'), OptionalValue),
    Known("no-floppy", Some('n'), Nothing),
    Known("efidisk-only", None, Nothing),
    Known("cryptodisk-only", None, Nothing),
    Known("root-dev-only", Some('r'), Nothing),
    Known("hint", Some('h'), Value),
    Known("hint-arc", None, Value),
    Known("hint-baremetal", None, Value),
    Known("hint-bios", None, Value),
    Known("hint-efi", None, Value),
    Known("hint-ieee1275", None, Value),
];

const PROBE: [Known; 4] = [
    Known("set", Some('s'), Value),
    Known("fs-uuid", Some('u'), Nothing),
    Known("label", Some('l'), Nothing),
    Known("part-uuid", None, Nothing),
];

/// What `search` is asked for.
struct Query<'a> {
    /// `label`, `fs-uuid` or `file`.
    kind: &'a str,
    key: &'a str,
    variable: Option<&'a str>,
    /// The devices to try first.
    hints: Vec<&'a str>,
}

impl Shell<'_> {
    /// GRUB's name for a volume.
    pub fn device_name(&self, volume: usize) -> String {
        match &self.disk.volume(volume).partition {
            Some(entry) if entry.uuid.len() == MBR_UUID_LEN => format!("hd0,msdos{}", entry.number),
            Some(entry) => format!("hd0,gpt{}", entry.number),
            None => "hd0".to_owned(),
        }
    }

    /// The volume that a name such as `hd0,msdos1` or `hd0,1` stands for, if this is the first disk.
    fn volume_called(&self, device: &str) -> Option<usize> {
        self.disk.all().find(|volume| {
            let name = self.device_name(*volume);
            device == name || device == name.replace("gpt", "").replace("msdos", "")
        })
    }

    /// Like [`Shell::volume_called`], whatever the disk's number and kind of table. UEFI firmware
    /// numbers disks as it likes, and an image keeps the names of the machine that built it.
    fn volume_numbered(&self, device: &str) -> Option<usize> {
        let disk_and_partition = device.strip_prefix("hd").or(device.strip_prefix("hostdisk/"))?;
        match disk_and_partition.split_once(',') {
            Some((_, partition)) => {
                let number = partition.trim_start_matches(char::is_alphabetic);
                self.volume_called(&format!("hd0,{number}"))
            }
            None => self.volume_called("hd0"),
        }
    }

    /// The device of `(device)/path`, which is `$root` if none is given, and the path on it.
    fn split_path<'p>(&'p self, path: &'p str) -> (&'p str, &'p str) {
        let on_device = path.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        on_device.unwrap_or((self.get("root"), path))
    }

    /// The file that a condition asks about, if its device exists.
    pub fn tested_file(&self, path: &str) -> Option<BootFile> {
        let (device, path) = self.split_path(path);
        Some(BootFile::new(self.volume_called(device)?, path.trim_end_matches('/')))
    }

    /// The file or directory that a command reads, if its device is on this disk.
    pub fn file(&self, path: &str) -> Option<BootFile> {
        let (device, path) = self.split_path(path);
        let is_alone = self.disk.volumes().count() == 1 && !self.loopbacks.contains(device);
        // One filesystem that was named by itself may be any of GRUB's devices.
        let volume = self.volume_numbered(device).or(is_alone.then_some(self.home))?;
        Some(BootFile::new(volume, path))
    }

    /// A kernel or an initrd. An image that was built on another disk may have a stale `root`, so
    /// the config's own volume is tried too.
    pub fn boot_file(&mut self, path: &str) -> BootFile {
        self.note_loopback(path);
        let (device, path_on_device) = self.split_path(path);
        let at_home = BootFile::new(self.home, path_on_device);
        let named = self.file(path).unwrap_or(at_home.clone());
        if let Some(found) = [&named, &at_home].into_iter().find(|file| self.disk.exists(file)) {
            return found.clone();
        }
        if VIRTUAL_DEVICES.iter().any(|start| device.starts_with(start)) {
            let what = format!("a file on GRUB's device ({device})");
            self.unsupported.get_or_insert(what);
        } else if path.contains('*') {
            self.unsupported.get_or_insert("GRUB's wildcards".to_owned());
        }
        named
    }

    /// Notes that what boots depends on `path`, if that is inside an image file.
    pub fn note_loopback(&mut self, path: &str) {
        let (device, _) = self.split_path(path);
        let disk = device.split(',').next().unwrap_or_default();
        if self.loopbacks.contains(disk) {
            self.unsupported.get_or_insert("GRUB's `loopback`".to_owned());
        }
    }

    /// `search` and its short forms, such as `search.fs_uuid KEY VARIABLE HINT…`.
    pub fn search(&mut self, command: &str, arguments: &[String]) -> Option<()> {
        let query = match command.strip_prefix("search.") {
            Some(kind) => Query {
                kind: if kind == "fs_uuid" { "fs-uuid" } else { kind.trim_start_matches("fs_") },
                key: arguments.first()?,
                variable: arguments.get(1).map(String::as_str),
                hints: arguments.iter().skip(2).map(String::as_str).collect(),
            },
            None => self.query(arguments)?,
        };
        let hinted = query.hints.iter().filter_map(|hint| self.volume_called(hint));
        let found = hinted.chain(self.search_order()).find(|index| {
            let volume = self.disk.volume(*index);
            match query.kind {
                "label" => !query.key.is_empty() && volume.label() == query.key,
                "fs-uuid" => volume.uuid().eq_ignore_ascii_case(query.key),
                _ => self.disk.exists(&BootFile::new(*index, query.key)),
            }
        })?;
        if let Some(variable) = query.variable {
            self.set(variable, self.device_name(found));
        }
        Some(())
    }

    /// GRUB goes through a disk's partitions from the last to the first. One that the operator has
    /// named comes before them all.
    fn search_order(&self) -> Vec<usize> {
        let named: Vec<_> = self.disk.named().collect();
        let mut volumes: Vec<_> = self.disk.all().collect();
        volumes.sort_by_key(|volume| {
            let number = self.disk.volume(*volume).partition.as_ref().map(|entry| entry.number);
            (named != [*volume], Reverse(number))
        });
        volumes
    }

    fn query<'q>(&self, arguments: &'q [String]) -> Option<Query<'q>> {
        let options = Options::parse(arguments, &SEARCH)?;
        let kind = ["label", "fs-uuid", "file"].into_iter().find(|kind| options.has(kind))?;
        let operand = options.operands.iter().find(|operand| !operand.starts_with("--hint-"));
        let (key, variable) = match operand {
            Some(key) => (*key, options.value("set").unwrap_or("root")),
            // In `--set KEY`, the option has taken the key for its value.
            None => (options.value("set")?, "root"),
        };
        let own = if self.get("grub_platform") == "efi" { "hint-efi" } else { "hint-bios" };
        let hints = ["hint", own, "hint-baremetal"].into_iter();
        let hints = hints.flat_map(|name| options.values(name)).collect();
        Some(Query { kind, key, variable: options.has("set").then_some(variable), hints })
    }

    pub fn probe(&mut self, arguments: &[String]) -> Option<()> {
        let options = Options::parse(arguments, &PROBE)?;
        let device = options.operands.first()?.trim_matches(['(', ')']);
        let volume = self.disk.volume(self.file(&format!("({device})"))?.volume);
        let value = if options.has("part-uuid") {
            &volume.partition.as_ref()?.uuid
        } else if options.has("fs-uuid") {
            volume.uuid()
        } else {
            options.has("label").then(|| volume.label())?
        };
        self.set(options.value("set")?, value);
        Some(())
    }
}
