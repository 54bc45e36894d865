//! Boot Loader Specification entries, as far as GRUB's `blscfg` and systemd-boot treat them alike.

use tinplate_action::log;

use crate::disk::{BootDisk, BootFile};
use crate::menu::Linux;
use crate::uki;

/// Where the entries are on a boot partition.
pub const DIRECTORY: &str = "loader/entries";
/// Where the entries are on a boot partition, and on a root filesystem.
pub const DIRECTORIES: [&str; 2] = [DIRECTORY, "boot/loader/entries"];
/// Many times the longest command line that a kernel takes.
const MAX_ENTRY_LEN: usize = 64 << 10;

/// One line of an entry or of loader.conf.
#[derive(Debug, PartialEq)]
pub struct Field<'a> {
    pub key: &'a str,
    pub value: &'a str,
}

/// A line's key and value, unless it is empty or a comment.
pub fn parse_line(line: &str) -> Option<Field<'_>> {
    let line = line.trim_ascii();
    if line.is_empty() || line.starts_with('#') {
        return None;
    }
    let (key, value) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    Some(Field { key, value: value.trim_ascii() })
}

/// The files in `directory` that are not hidden and whose names end in `suffix`, in any case.
pub fn files_ending_in(disk: &BootDisk, directory: &BootFile, suffix: &str) -> Vec<BootFile> {
    let mut names = disk.list(directory).unwrap_or_default();
    names.retain(|name| !name.starts_with('.') && name.to_lowercase().ends_with(suffix));
    names.iter().map(|name| directory.join(name)).collect()
}

/// The entries' files in `directory`.
pub fn entry_files(disk: &BootDisk, directory: &BootFile) -> Vec<BootFile> {
    files_ending_in(disk, directory, ".conf")
}

/// An entry's text, unless it cannot be read or is too long.
pub fn read_entry(disk: &BootDisk, file: &BootFile) -> Option<String> {
    let text = disk.read_text(file).ok()?;
    if text.len() > MAX_ENTRY_LEN {
        log::warn(format_args!("passed over: {} is larger than 64 KiB", disk.describe(file)));
        return None;
    }
    Some(text)
}

/// A file's name without its extension.
pub fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// The `file` that an entry names, or the same path under `/boot` if only that exists. Entries
/// made for a separate /boot are sometimes copied into a root filesystem.
pub fn resolve(disk: &BootDisk, file: BootFile) -> BootFile {
    let in_boot = file.with_path(&format!("boot{}", file.path));
    if !disk.is_file(&file) && disk.is_file(&in_boot) { in_boot } else { file }
}

/// What the EFI program `file` boots, if it is a UKI. An entry's `options` replace the UKI's own
/// command line.
pub fn linux_in_uki(disk: &BootDisk, file: &BootFile, options: Option<String>) -> Option<Linux> {
    let main_profile = uki::profiles(disk, file).ok()?.into_iter().next()?;
    let mut linux = main_profile.entry.linux?;
    if let Some(options) = options {
        linux.cmdline = options;
    }
    Some(linux)
}

/// The entry `text` with `new_line` in place of all its `options` lines.
///
/// The new line comes where the first old one was, but after at most `max_lines_before` others, for
/// a loader that does not read the whole file.
pub fn replace_options(text: &str, new_line: &str, max_lines_before: usize) -> String {
    let is_options = |line: &str| parse_line(line).is_some_and(|field| field.key == "options");
    let lines_before = text.lines().take_while(|line| !is_options(line)).count();
    let mut lines: Vec<_> = text.lines().filter(|line| !is_options(line)).collect();
    lines.insert(lines_before.min(max_lines_before), new_line);
    lines.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ascii_white_space_is_trimmed() {
        let field = parse_line(" options\t \u{a0}a b\u{b} \r");
        assert_eq!(field, Some(Field { key: "options", value: "\u{a0}a b\u{b}" }));
    }
}
