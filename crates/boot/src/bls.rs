//! Boot Loader Specification entries, which both GRUB's `blscfg` and systemd-boot read.

use std::cmp::Ordering;

use tinplate_action::log;

use crate::menu::{Entry, Label, Linux};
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

/// The entries in `directory`, newest first. `expand` fills in variables, which only GRUB has.
pub fn entries(
    disk: &BootDisk,
    directory: &BootFile,
    expand: Option<&dyn Fn(&str) -> String>,
) -> Vec<Entry> {
    let mut names = disk.list(directory).unwrap_or_default();
    names.retain(|name| !name.starts_with('.') && name.to_lowercase().ends_with(".conf"));
    names.sort_by(|a, b| compare_versions(stem(b), stem(a)));
    names.iter().filter_map(|name| entry(disk, directory.join(name), expand)).collect()
}

/// A file's name without its extension.
pub fn stem(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

fn entry(
    disk: &BootDisk,
    file: BootFile,
    expand: Option<&dyn Fn(&str) -> String>,
) -> Option<Entry> {
    let text = disk.text(&file).ok()?;
    if text.len() > MAX_LEN {
        log::warn(format_args!("passed over: {} is larger than 64 KiB", disk.describe(&file)));
        return None;
    }
    let all = |wanted: &str| {
        let values = text.lines().filter_map(field).filter(|(key, _)| *key == wanted);
        Some(values.map(|(_, value)| value).collect::<Vec<_>>().join(" "))
            .filter(|it| !it.is_empty())
    };
    let place = |path: &str| {
        // Entries made for a separate /boot are sometimes copied into a root filesystem.
        let [plain, in_boot] = ["", "boot/"].map(|top| {
            BootFile::new(file.volume, &format!("{top}{}", path.trim_start_matches('/')))
        });
        if !disk.exists(&plain) && disk.exists(&in_boot) { in_boot } else { plain }
    };
    let variable = |name| expand.map(|expand| expand(name)).unwrap_or_default();
    let expanded = |key| all(key).map(|text| expand.map_or(text.clone(), |expand| expand(&text)));
    let options = expanded("options");
    let initrds =
        format!("{} {}", variable("$early_initrd"), expanded("initrd").unwrap_or_default());
    let linux = match all("linux") {
        Some(kernel) => Linux {
            kernel: place(&kernel),
            initrds: initrds.split_whitespace().map(place).collect(),
            cmdline: options.unwrap_or_else(|| variable("$default_kernelopts")),
        },
        None => {
            let image = uki::entries(disk, &place(&all("uki").or(all("efi"))?))
                .ok()?
                .into_iter()
                .next()?
                .linux?;
            Linux { cmdline: options.unwrap_or(image.cmdline), ..image }
        }
    };
    let id = stem(file.name()).to_owned();
    let labels = vec![Label { index: 0, title: all("title").unwrap_or(id.clone()), id: Some(id) }];
    Some(Entry { labels, linux: Some(linux), source: "bls", defined_in: file })
}

/// As RPM compares: numbers by value, a number after letters, and `~` before all.
pub fn compare_versions(a: &str, b: &str) -> Ordering {
    let key = |text: &str| {
        let kind = |c: &u8| match c {
            b'~' => Some(0),
            _ if c.is_ascii_alphabetic() => Some(2),
            _ => c.is_ascii_digit().then_some(3),
        };
        let pieces = text.as_bytes().chunk_by(|a, b| kind(a) == kind(b));
        let rank = |piece: &[u8]| {
            let kind = kind(&piece[0])?;
            let digits: Vec<u8> = piece.iter().copied().skip_while(|c| *c == b'0').collect();
            Some((kind, if kind == 3 { digits.len() } else { 0 }, digits))
        };
        pieces.filter_map(rank).chain([(1, 0, Vec::new())]).collect::<Vec<_>>()
    };
    key(a).cmp(&key(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_by_value() {
        let sorted = [
            "m-0-rescue",
            "m-5.14.0-9.el9",
            "m-5.14.0-10~rc1",
            "m-5.14.0-10",
            "m-5.14.0-10.el9",
            "m-5.14.0-10.1.el9",
        ];
        assert!(sorted.is_sorted_by(|a, b| compare_versions(a, b).is_lt()));
    }

    #[test]
    fn only_the_space_that_parts_arguments_is_trimmed() {
        assert_eq!(field(" options\t \u{a0}a b\u{b} \r"), Some(("options", "\u{a0}a b\u{b}")));
    }
}
