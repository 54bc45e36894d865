//! Red Hat's `blscfg` command. It pastes each BLS entry's values into the text of a menu entry,
//! which GRUB then runs as a script.

use super::dialect::Dialect;
use super::parser::{self, Command};
use super::shell::{Item, ItemKind, Shell};
use crate::menu::Linux;
use crate::{BootFile, bls, version};

/// The fuel for an entry, which is read from a file of its own.
const ENTRY_COST: usize = 16 << 10;

/// What an entry's script does not say.
pub struct Origin {
    /// Whether its kernel is a UKI, named by `uki` or `efi`.
    is_image: bool,
    /// What it would boot if its values were plain text, where they are no valid script.
    unparsed: Option<Linux>,
}

/// A line's key and value. Blanks at the end stay, since one may be escaped.
pub fn field(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.trim_ascii_start().split_once([' ', '\t'])?;
    Some((key, value.trim_ascii_start())).filter(|_| !value.is_empty())
}

/// The lines that `blscfg` reads. It stops at one that has no value, even an empty one.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().take_while(|line| field(line).is_some() || line.trim_ascii().starts_with('#'))
}

fn values<'t>(text: &'t str, wanted: &'static str) -> impl Iterator<Item = &'t str> {
    lines(text).filter_map(field).filter(move |(key, _)| *key == wanted).map(|(_, value)| value)
}

impl Shell<'_> {
    /// Adds the entries to the menu, newest first.
    pub fn import_entries(&mut self) -> anyhow::Result<()> {
        self.dialect = Dialect::RedHat;
        let own = Some(self.get("blsdir")).filter(|directory| !directory.is_empty());
        let on_root = own.into_iter().chain(bls::DIRECTORIES).filter_map(|path| self.file(path));
        let at_home = bls::DIRECTORIES.map(|path| BootFile::new(self.home, path));
        let mut listings =
            on_root.chain(at_home).map(|directory| bls::files(self.disk, &directory));
        let mut files = listings.find(|files| !files.is_empty()).unwrap_or_default();
        drop(listings);
        files.sort_by(|a, b| version::compare_packages(bls::stem(b.name()), bls::stem(a.name())));
        self.spend((files.len() + 1) * ENTRY_COST)?;
        for file in files {
            let item = self.item(file)?;
            self.items.extend(item);
        }
        Ok(())
    }

    fn item(&self, file: BootFile) -> anyhow::Result<Option<Item>> {
        let Some(text) = bls::read(self.disk, &file) else { return Ok(None) };
        let first = |key| values(&text, key).next();
        let Some(kernel) = first("linux").or(first("uki")).or(first("efi")) else {
            return Ok(None);
        };
        let options =
            self.substitute(first("options").unwrap_or(self.get("default_kernelopts")))?;

        // Early initrds, such as microcode, lie beside the first one.
        let beside = first("initrd").unwrap_or(kernel).split(' ').next().unwrap_or_default();
        let directory = beside.rsplit_once('/').map_or("", |(directory, _)| directory);
        self.spend_on_parsing(self.get("early_initrd"))?;
        let early = self.get("early_initrd").split_ascii_whitespace();
        self.spend(early.clone().count() * directory.len())?;
        let early = early.map(|name| format!("{directory}/{name}"));
        let initrds: Vec<_> = early.chain(values(&text, "initrd").map(str::to_owned)).collect();

        let script = format!("linux {kernel} {options}\ninitrd {}\n", initrds.join(" "));
        self.spend_on_parsing(&script)?;
        let body = parser::parse(&script).ok();
        let place = |path: &str| BootFile::new(file.volume, path);
        let paths = initrds.iter().flat_map(|line| line.split_ascii_whitespace());
        let unparsed = body.is_none().then(|| Linux {
            kernel: place(kernel),
            initrds: paths.filter(|path| !path.starts_with('$')).map(place).collect(),
            cmdline: options,
        });
        let id = bls::stem(file.name());
        Ok(Some(Item {
            arguments: vec![first("title").unwrap_or(id).trim_ascii().to_owned()],
            id: Some(id.to_owned()),
            body: body.unwrap_or_default(),
            kind: ItemKind::Bls(Origin { is_image: first("linux").is_none(), unparsed }),
            file,
        }))
    }

    /// `options` with its variables filled in, before GRUB sees it as a script.
    fn substitute(&self, options: &str) -> anyhow::Result<String> {
        let mut done = String::new();
        let mut rest = options;
        let mut follows_variable = false;
        while let Some((before, after)) = rest.split_once('$') {
            done += before;
            follows_variable = !before.ends_with('\\');
            if !follows_variable {
                done.push('$');
                rest = after;
                continue;
            }
            let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
            let name_len = after.len() - after.trim_start_matches(is_in_name).len();
            let (name, tail) = after.split_at(name_len);
            let braced = after.strip_prefix('{').and_then(|inside| inside.split_once('}'));
            let (name, tail) = braced.unwrap_or((name, tail));
            // A space is put after each value, in place of the one that follows the name.
            if let Some(value) = self.variables.get(name) {
                self.spend_on_parsing(value)?;
                done = done + value + " ";
            }
            rest = tail.strip_prefix(' ').unwrap_or(tail);
        }
        // blscfg loses a last piece that is one character long.
        Ok(if follows_variable && rest.len() == 1 { done } else { done + rest })
    }

    /// Runs the script of the entry whose file is the current one.
    pub fn run_bls_entry(&mut self, origin: &Origin, body: &[Command]) -> anyhow::Result<()> {
        self.set("root", self.device_name(self.script.volume));
        self.linux.clone_from(&origin.unparsed);
        if origin.unparsed.is_some() {
            let file = self.disk.describe(&self.script);
            self.defect = Some(format!("GRUB rejects an unescaped quote or brace in {file}"));
        }
        self.run(body)?;
        let Some(linux) = self.linux.take() else { return Ok(()) };
        let kernel = bls::place(self.disk, linux.kernel);
        if origin.is_image {
            let options = Some(linux.cmdline).filter(|line| !line.is_empty());
            self.linux = bls::image(self.disk, &kernel, options);
            if self.linux.is_none() && self.disk.exists(&kernel) {
                self.unsupported = Some(format!("the EFI program {}", kernel.path));
            }
        } else {
            let initrds = linux.initrds.into_iter().map(|file| bls::place(self.disk, file));
            self.linux = Some(Linux { kernel, initrds: initrds.collect(), cmdline: linux.cmdline });
        }
        Ok(())
    }
}
