//! Red Hat's `blscfg` command. It pastes each BLS entry's values into the text of a menu entry,
//! which GRUB then runs as a script.

use super::dialect::Dialect;
use super::item::{BlsDetails, Item, ItemKind};
use super::lexer::is_in_variable_name;
use super::parser::{self, Block};
use super::shell::Shell;
use crate::bls::{self, Field};
use crate::disk::BootFile;
use crate::menu::Linux;
use crate::version;

/// What an entry takes from the budget. It is read from a file of its own.
const ENTRY_COST: usize = 16 << 10;

/// A line's key and value, if it has both. Blanks at the end stay, since one may be escaped.
pub fn parse_line(line: &str) -> Option<Field<'_>> {
    let (key, value) = line.trim_ascii_start().split_once([' ', '\t'])?;
    let value = value.trim_ascii_start();
    (!value.is_empty()).then_some(Field { key, value })
}

/// The lines that `blscfg` reads. It stops at the first that has no value, even an empty line.
pub fn lines_read(text: &str) -> impl Iterator<Item = &str> {
    let is_comment = |line: &str| line.trim_ascii().starts_with('#');
    text.lines().take_while(move |line| parse_line(line).is_some() || is_comment(line))
}

/// The values that `blscfg` finds for `key`, in order.
fn values<'a>(text: &'a str, key: &str) -> impl Iterator<Item = &'a str> {
    let fields = lines_read(text).filter_map(parse_line);
    fields.filter(move |field| field.key == key).map(|field| field.value)
}

impl Shell<'_> {
    /// Adds the entries to the menu, newest first.
    pub fn import_bls_entries(&mut self) -> anyhow::Result<()> {
        // Only a patched GRUB has this command.
        self.dialect = Dialect::RedHat;
        let mut files = self.bls_entry_files();
        files.sort_by(|a, b| version::compare_packages(bls::stem(b.name()), bls::stem(a.name())));
        // The search costs as much as an entry, also if it finds none.
        self.budget.spend((files.len() + 1) * ENTRY_COST)?;
        for file in files {
            if let Some(item) = self.bls_item(file)? {
                self.items.push(item);
            }
        }
        Ok(())
    }

    /// The entries in the first directory that has any: `$blsdir`, or a usual one on `$root`, or a
    /// usual one on the config's volume.
    fn bls_entry_files(&self) -> Vec<BootFile> {
        let mut directories = Vec::new();
        if !self.get("blsdir").is_empty() {
            directories.extend(self.file_to_read(self.get("blsdir")));
        }
        directories.extend(bls::DIRECTORIES.iter().filter_map(|path| self.file_to_read(path)));
        directories.extend(bls::DIRECTORIES.map(|path| self.file_on(self.config_volume, path)));
        for directory in directories {
            let files = bls::entry_files(self.disk, &directory);
            if !files.is_empty() {
                return files;
            }
        }
        Vec::new()
    }

    /// The menu item for the entry in `file`, unless that names nothing to boot.
    fn bls_item(&self, file: BootFile) -> anyhow::Result<Option<Item>> {
        let Some(text) = bls::read_entry(self.disk, &file) else { return Ok(None) };
        let value = |key| values(&text, key).next();
        let Some(kernel) = value("linux").or(value("uki")).or(value("efi")) else {
            return Ok(None);
        };
        let options = value("options").unwrap_or(self.get("default_kernelopts"));
        let options = self.substitute_variables(options)?;
        let mut initrds = self.early_initrds(value("initrd").unwrap_or(kernel))?;
        initrds.extend(values(&text, "initrd").map(str::to_owned));
        let initrds = initrds.join(" ");

        let script = format!("linux {kernel} {options}\ninitrd {initrds}\n");
        self.budget.spend_on_parsing(&script)?;
        let mut details =
            BlsDetails { is_efi_program: value("linux").is_none(), as_plain_text: None };
        let body = match parser::parse(&script) {
            Ok(body) => body,
            Err(_) => {
                let top = self.file_on(file.volume, "/");
                details.as_plain_text = Some(as_plain_text(&top, kernel, &initrds, options));
                Block::default()
            }
        };

        let id = bls::stem(file.name());
        let title = value("title").unwrap_or(id).trim_ascii();
        Ok(Some(Item {
            arguments: vec![title.to_owned()],
            id: Some(id.to_owned()),
            body,
            kind: ItemKind::Bls(details),
            file,
        }))
    }

    /// The paths of the files in `$early_initrd`, such as microcode. They are in the directory of
    /// the first of `other_paths`.
    fn early_initrds(&self, other_paths: &str) -> anyhow::Result<Vec<String>> {
        let first_path = other_paths.split(' ').next().unwrap_or_default();
        let directory = first_path.rsplit_once('/').map_or("", |(directory, _)| directory);
        let names = self.get("early_initrd");
        self.budget.spend_on_parsing(names)?;
        self.budget.spend(names.split_ascii_whitespace().count() * directory.len())?;
        Ok(names.split_ascii_whitespace().map(|name| format!("{directory}/{name}")).collect())
    }

    /// `options` with its variables filled in, as `blscfg` does before GRUB sees it as a script.
    fn substitute_variables(&self, options: &str) -> anyhow::Result<String> {
        let mut result = String::new();
        let mut rest = options;
        let mut rest_follows_variable = false;
        while let Some((before, after)) = rest.split_once('$') {
            result += before;
            let is_escaped = before.ends_with('\\');
            rest_follows_variable = !is_escaped;
            if is_escaped {
                result.push('$');
                rest = after;
                continue;
            }
            let (name, after_name) = split_variable_name(after);
            // A space is put after each value, in place of the one that follows the name.
            if let Some(value) = self.variables.get(name) {
                self.budget.spend_on_parsing(value)?;
                result += value;
                result.push(' ');
            }
            rest = after_name.strip_prefix(' ').unwrap_or(after_name);
        }
        // blscfg loses a last piece that is one character long.
        let is_rest_lost = rest_follows_variable && rest.len() == 1;
        if !is_rest_lost {
            result += rest;
        }
        Ok(result)
    }

    /// Sets the shell up for the body of a BLS item, whose file is the current script.
    pub fn before_bls_body(&mut self, details: &BlsDetails) {
        // An entry's paths are on its own volume.
        self.set("root", self.device_name(self.script.volume));
        if let Some(linux) = &details.as_plain_text {
            let file = self.disk.describe(&self.script);
            self.defect = Some(format!("GRUB rejects an unescaped quote or brace in {file}"));
            self.linux = Some(linux.clone());
        }
    }

    /// Finds the files that the body of a BLS item has named, and looks inside a UKI.
    pub fn after_bls_body(&mut self, details: &BlsDetails) {
        let Some(Linux { kernel, initrds, cmdline }) = self.linux.take() else { return };
        let kernel = bls::resolve(self.disk, kernel);
        if !details.is_efi_program {
            let initrds = initrds.into_iter().map(|file| bls::resolve(self.disk, file)).collect();
            self.linux = Some(Linux { kernel, initrds, cmdline });
            return;
        }
        let options = (!cmdline.is_empty()).then_some(cmdline);
        self.linux = bls::linux_in_uki(self.disk, &kernel, options);
        if self.linux.is_none() && self.disk.is_file(&kernel) {
            self.unsupported_feature = Some(format!("the EFI program {}", kernel.path));
        }
    }
}

/// Splits what follows a `$` into the variable's name, without any braces, and the rest.
fn split_variable_name(text: &str) -> (&str, &str) {
    if let Some(braced) = text.strip_prefix('{').and_then(|inside| inside.split_once('}')) {
        return braced;
    }
    let name_len = text.find(|c| !is_in_variable_name(c)).unwrap_or(text.len());
    text.split_at(name_len)
}

/// What an entry's values mean if they are not run as a script. Initrds that are variables, such
/// as `$tuned_initrd`, are left out. Paths count from `top`.
fn as_plain_text(top: &BootFile, kernel: &str, initrds: &str, cmdline: String) -> Linux {
    let paths = initrds.split_ascii_whitespace().filter(|path| !path.starts_with('$'));
    Linux {
        kernel: top.with_path(kernel),
        initrds: paths.map(|path| top.with_path(path)).collect(),
        cmdline,
    }
}
