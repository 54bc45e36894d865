//! Boot Loader Specification entries, as far as GRUB's `blscfg` and systemd-boot treat them alike.

use tinplate_action::log;

use crate::menu::Linux;
use crate::{BootDisk, BootFile, uki};

/// Where the entries are, on a boot partition and on a root filesystem.
pub const DIRECTORIES: [&str; 2] = ["loader/entries", "boot/loader/entries"];
/// Many times the longest command line that a kernel takes.
const MAX_LEN: usize = 64 << 10;

/// A line's key and value, unless it is a comment.
pub fn field(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_ascii();
    let (key, value) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    (!key.is_empty() && !key.starts_with('#')).then(|| (key, value.trim_ascii()))
}

/// The entries' files in `directory`.
pub fn files(disk: &BootDisk, directory: &BootFile) -> Vec<BootFile> {
    let mut names = disk.list(directory).unwrap_or_default();
    names.retain(|name| !name.starts_with('.') && name.to_lowercase().ends_with(".conf"));
    names.iter().map(|name| directory.join(name)).collect()
}

/// An entry's text, unless it cannot be read or is too long.
pub fn read(disk: &BootDisk, file: &BootFile) -> Option<String> {
    let text = disk.text(file).ok()?;
    if text.len() > MAX_LEN {
        log::warn(format_args!("passed over: {} is larger than 64 KiB", disk.describe(file)));
        return None;
    }
    Some(text)
}

/// A file's name without its extension.
pub fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// Where the `file` that an entry names is. Entries made for a separate /boot are sometimes copied
/// into a root filesystem.
pub fn place(disk: &BootDisk, file: BootFile) -> BootFile {
    let in_boot = BootFile::new(file.volume, &format!("boot{}", file.path));
    if !disk.exists(&file) && disk.exists(&in_boot) { in_boot } else { file }
}

/// What the EFI program `file` boots, if it is a UKI. An entry's `options` replace its own.
pub fn image(disk: &BootDisk, file: &BootFile, options: Option<String>) -> Option<Linux> {
    let inside = uki::entries(disk, file).ok()?.into_iter().next()?.linux?;
    Some(Linux { cmdline: options.unwrap_or(inside.cmdline), ..inside })
}

/// The entry `text` with `line` in place of all its `options` lines. It comes where the first of
/// them was, but after at most `limit` other lines.
pub fn with_options(text: &str, line: &str, limit: usize) -> String {
    let is_options = |line: &str| field(line).is_some_and(|(key, _)| key == "options");
    let before = text.lines().take(limit).take_while(|line| !is_options(line)).count();
    let mut lines: Vec<_> = text.lines().filter(|line| !is_options(line)).collect();
    lines.insert(before, line);
    lines.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_space_that_parts_arguments_is_trimmed() {
        assert_eq!(field(" options\t \u{a0}a b\u{b} \r"), Some(("options", "\u{a0}a b\u{b}")));
    }
}
