//! Unified kernel images: a kernel, an initrd and a command line in one EFI program.
//!
//! A UKI may have several profiles, each a way to boot it. Every `.profile` section starts one, and
//! the sections before the first are shared. A file without any has just the main profile.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

use anyhow::{Context, ensure};

use crate::disk::{BootDisk, BootFile};
use crate::menu::{Entry, EntryFormat, Label, Linux};
use crate::pe::{self, Pe, Section};

/// The index of the profile that boots unless another is chosen.
pub const MAIN_PROFILE: usize = 0;
/// This bounds memory, since each profile has its own copy of the shared command line.
const MAX_PROFILES: usize = 256;
/// How much of a text section is read.
const MAX_TEXT_LEN: u64 = 64 << 10;
/// The other of the two kinds of processor that tinplate runs on.
const FOREIGN_MACHINE: u16 =
    if cfg!(target_arch = "aarch64") { pe::MACHINE_AMD64 } else { pe::MACHINE_ARM64 };

/// One way to boot a UKI.
pub struct Profile {
    pub entry: Entry,
    /// The text of its `.osrel` section.
    pub os_release: String,
    /// Whether it is built for another kind of processor.
    pub is_foreign: bool,
}

/// The profiles of `path`, or none if it is no UKI.
pub fn profiles(disk: &BootDisk, path: &BootFile) -> anyhow::Result<Vec<Profile>> {
    let file = disk.open_file(path)?;
    let mut headers = Vec::new();
    (&file).take(pe::MAX_HEADERS_LEN).read_to_end(&mut headers)?;
    let Some(pe) = Pe::parse(&headers) else { return Ok(Vec::new()) };

    let count = pe.sections.iter().filter(|section| section.name == ".profile").count();
    ensure!(count <= MAX_PROFILES, "{} has over {MAX_PROFILES} profiles", disk.describe(path));
    let mut profiles = Vec::new();
    for index in 0..count.max(1) {
        let profile = read_profile(&file, &pe, path, index)
            .with_context(|| format!("{} is truncated or damaged", disk.describe(path)))?;
        profiles.extend(profile);
    }
    Ok(profiles)
}

/// The profile at `index`, or `None` if it has no kernel.
fn read_profile(
    file: &File,
    pe: &Pe,
    path: &BootFile,
    index: usize,
) -> std::io::Result<Option<Profile>> {
    let section_as_file = |name| {
        let section = find_section(pe, index, name)?;
        Some(BootFile { section: Some(section.content()), ..path.clone() })
    };
    let text_of = |name| match find_section(pe, index, name) {
        Some(section) => read_section_text(file, section),
        None => Ok(String::new()),
    };
    let Some(kernel) = section_as_file(".linux") else { return Ok(None) };
    let initrds = [".ucode", ".initrd"].into_iter().filter_map(section_as_file).collect();
    let cmdline = text_of(".cmdline")?;
    let os_release = text_of(".osrel")?;
    let profile_fields = text_of(".profile")?;

    let file_name = path.name();
    let title = field(&profile_fields, "TITLE")
        .or_else(|| field(&os_release, "PRETTY_NAME"))
        .unwrap_or_else(|| file_name.to_owned());
    let id = if index == MAIN_PROFILE {
        file_name.to_owned()
    } else {
        let profile_id = field(&profile_fields, "ID").unwrap_or_else(|| index.to_string());
        format!("{file_name}@{profile_id}")
    };
    let entry = Entry {
        labels: vec![Label { index: 0, id: Some(id), title }],
        linux: Some(Linux { kernel, initrds, cmdline }),
        format: EntryFormat::Uki,
        defined_in: path.clone(),
        unsupported_feature: None,
        defect: None,
    };
    Ok(Some(Profile { entry, os_release, is_foreign: pe.machine == FOREIGN_MACHINE }))
}

/// The section called `name` for the profile at index `profile`: its own, or else the shared one.
pub fn find_section<'a>(pe: &'a Pe, profile: usize, name: &str) -> Option<&'a Section> {
    // The first group has the shared sections, and each further one those of a profile.
    let find_in_group = |group_index| {
        let mut groups = pe.sections.chunk_by(|_, next| next.name != ".profile");
        groups.nth(group_index)?.iter().find(|section| section.name == name)
    };
    find_in_group(profile + 1).or_else(|| find_in_group(0))
}

fn read_section_text(file: &File, section: &Section) -> std::io::Result<String> {
    let range = section.content();
    let len = (range.end - range.start).min(MAX_TEXT_LEN);
    let mut bytes = vec![0; len as usize];
    file.read_exact_at(&mut bytes, range.start)?;
    Ok(section_text(&bytes))
}

/// A section's text, without its padding.
pub fn section_text(bytes: &[u8]) -> String {
    let is_padding = |c: char| c == '\0' || c.is_whitespace();
    String::from_utf8_lossy(bytes).trim_matches(is_padding).to_owned()
}

/// The last value that `text`, in the form of os-release, gives `key`, unless that is empty.
pub fn field(text: &str, key: &str) -> Option<String> {
    let mut values = text.lines().filter_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    let value = values.next_back()?.trim_matches(['"', '\'']);
    (!value.is_empty()).then(|| value.to_owned())
}
