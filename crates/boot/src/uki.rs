//! Unified kernel images: a kernel, an initrd and a command line in one EFI program.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

use anyhow::{Context, ensure};

use crate::menu::{Entry, Label, Linux};
use crate::pe::{HEADERS_LEN, Pe, Section};
use crate::{BootDisk, BootFile};

/// Each has its own copy of the shared command line.
const MAX_PROFILES: usize = 256;
/// The PE number of amd64 on arm64, and the other way round.
const FOREIGN_MACHINE: usize = if cfg!(target_arch = "aarch64") { 0x8664 } else { 0xaa64 };

/// The section called `name` for a profile. Each `.profile` section starts one, and what comes
/// before the first is shared. A file without any has just profile 0.
pub fn section<'a>(pe: &'a Pe, profile: usize, name: &str) -> Option<&'a Section> {
    let group = |index| pe.sections.chunk_by(|_, next| next.name != ".profile").nth(index);
    [profile + 1, 0].into_iter().find_map(|index| group(index)?.iter().find(|it| it.name == name))
}

/// A section's text, without its padding.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_matches(|c: char| c == '\0' || c.is_whitespace()).to_owned()
}

/// One way to boot a UKI.
pub struct Profile {
    pub entry: Entry,
    /// Its `.osrel` section, in the form of os-release.
    pub release: String,
    /// Whether it is built for another kind of processor.
    pub is_foreign: bool,
}

/// The last value that `fields`, in the form of os-release, gives `key`.
pub fn field(fields: &str, key: &str) -> Option<String> {
    let mut values = fields.lines().filter_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    let value = values.next_back()?.trim_matches(['"', '\'']);
    (!value.is_empty()).then(|| value.to_owned())
}

/// One entry for each profile of `path`, or none if it is no UKI.
pub fn entries(disk: &BootDisk, path: &BootFile) -> anyhow::Result<Vec<Entry>> {
    Ok(profiles(disk, path)?.into_iter().map(|profile| profile.entry).collect())
}

/// The profiles of `path`, or none if it is no UKI.
pub fn profiles(disk: &BootDisk, path: &BootFile) -> anyhow::Result<Vec<Profile>> {
    let file = disk.open_file(path)?;
    let mut start = Vec::new();
    (&file).take(HEADERS_LEN as u64).read_to_end(&mut start)?;
    let Some(pe) = Pe::parse(&start) else { return Ok(Vec::new()) };
    let profiles = pe.sections.iter().filter(|section| section.name == ".profile").count();
    ensure!(profiles <= MAX_PROFILES, "{} has over {MAX_PROFILES} profiles", disk.describe(path));
    let entries =
        (0..profiles.max(1)).filter_map(|profile| entry(&file, &pe, path, profile).transpose());
    let entries: anyhow::Result<_> = entries.collect();
    entries.with_context(|| format!("{} is truncated or damaged", disk.describe(path)))
}

fn entry(file: &File, pe: &Pe, path: &BootFile, profile: usize) -> anyhow::Result<Option<Profile>> {
    let part = |name| section(pe, profile, name).map(Section::content);
    let read = |name| {
        let range = part(name).unwrap_or_default();
        let mut bytes = vec![0; (range.end - range.start).min(1 << 16) as usize];
        file.read_exact_at(&mut bytes, range.start).map(|()| text(&bytes))
    };
    let inside = |name| part(name).map(|range| BootFile { part: Some(range), ..path.clone() });
    let Some(kernel) = inside(".linux") else { return Ok(None) };
    let initrds = [".ucode", ".initrd"].into_iter().filter_map(inside).collect();
    let linux = Some(Linux { kernel, initrds, cmdline: read(".cmdline")? });

    let (release, about) = (read(".osrel")?, read(".profile")?);
    let name = path.name().to_owned();
    let title = field(&about, "TITLE").or(field(&release, "PRETTY_NAME")).unwrap_or(name.clone());
    let id = match profile {
        0 => name,
        _ => format!("{name}@{}", field(&about, "ID").unwrap_or(profile.to_string())),
    };
    let labels = vec![Label { index: 0, id: Some(id), title }];
    let defined_in = path.clone();
    let entry = Entry { labels, linux, source: "uki", defined_in, unsupported: None, defect: None };
    Ok(Some(Profile { entry, release, is_foreign: pe.machine == FOREIGN_MACHINE }))
}
