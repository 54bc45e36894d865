//! A target's own list of its filesystems.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tinplate_action::{document, log};

use crate::{DiskSelector, FilesystemSelector, Root, Volume, inventory, links};

/// Ordering compares each entry with every other, so their number is bounded.
const MAX_ENTRIES: usize = 2000;

/// One line of fstab.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// What is mounted.
    pub source: String,
    /// Where, as an absolute path.
    pub point: PathBuf,
    /// The filesystem's type.
    pub kind: String,
    /// The mount options.
    pub options: Vec<String>,
}

/// What the system in `root` mounts below its root when it starts, parents first.
pub fn read(root: &Root) -> Vec<Entry> {
    let bytes = root.file("/etc/fstab").ok().and_then(|file| document::read_bytes(file).ok());
    parse(&document::decode_lossy(&bytes.unwrap_or_default()))
}

pub(crate) fn parse(text: &str) -> Vec<Entry> {
    let entry = |line: &str| {
        let mut fields = line.split_whitespace();
        let source = fields.next().filter(|source| !source.starts_with('#'))?;
        let entry = Entry {
            source: unescape(source).to_string_lossy().into(),
            point: unescape(fields.next()?).into(),
            kind: fields.next().unwrap_or("auto").to_owned(),
            options: fields.next().unwrap_or_default().split(',').map(Into::into).collect(),
        };
        let is_below_root = entry.point.is_absolute() && entry.point.parent().is_some();
        (is_below_root && entry.kind != "swap" && !entry.has("noauto")).then_some(entry)
    };
    let mut entries = text.lines().filter_map(entry);
    let kept = entries.by_ref().take(MAX_ENTRIES).collect();
    if entries.next().is_some() {
        log::warn(format_args!("only the first {MAX_ENTRIES} mounts of fstab are used"));
    }
    in_order(kept)
}

/// The file's order, except that each entry waits for its parents, which would hide it, and a bind
/// mount for what its source shows. Where those waits form a circle, a bind mount gives way.
fn in_order(entries: Vec<Entry>) -> Vec<Entry> {
    let count = |entry: &Entry, awaits: fn(&Entry, &Entry) -> bool| {
        entries.iter().filter(|other| awaits(entry, other)).count()
    };
    let waits: Vec<_> =
        entries.iter().map(|it| (count(it, Entry::is_below), count(it, Entry::shows))).collect();
    let mut pending: Vec<_> = entries.into_iter().zip(waits).collect();
    let mut ordered = Vec::new();
    let urgency = |(parents, sources): (usize, usize)| (parents > 0, sources > 0);
    while let Some(index) = (0..pending.len()).min_by_key(|index| urgency(pending[*index].1)) {
        let (next, _) = pending.remove(index);
        for (entry, (parents, sources)) in &mut pending {
            *parents -= usize::from(entry.is_below(&next));
            *sources -= usize::from(entry.shows(&next));
        }
        ordered.push(next);
    }
    ordered
}

/// A backslash and three octal digits stand for one byte, as in `\040` for a space.
fn unescape(field: &str) -> OsString {
    let mut parts = field.split('\\');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(part.bytes().skip(3))),
            None => bytes.extend([b'\\'].into_iter().chain(part.bytes())),
        }
    }
    OsString::from_vec(bytes)
}

impl Entry {
    fn has(&self, name: &str) -> bool {
        self.options.iter().any(|option| option == name)
    }

    fn is_below(&self, other: &Self) -> bool {
        self.point.starts_with(&other.point) && self.point != other.point
    }

    /// Whether it is a bind mount that shows files of `other`, whose place is not within its own.
    fn shows(&self, other: &Self) -> bool {
        let source = Path::new(&self.source);
        let is_brought_along = self.has("rbind") && other.point.starts_with(source);
        let holds_source = self.is_bind() && source.starts_with(&other.point);
        (holds_source || is_brought_along) && !other.point.starts_with(&self.point)
    }

    /// Whether it shows one of the system's paths in a second place, by `bind` or `rbind`.
    pub fn is_bind(&self) -> bool {
        self.has("bind") || self.has("rbind")
    }

    /// Whether it names a local disk, unlike tmpfs, a network share or a bind mount.
    pub fn is_on_a_disk(&self) -> bool {
        self.selector().is_some()
    }

    /// The options that decide which files show, and how they are stored.
    pub fn storage_options(&self) -> String {
        let kept = ["subvol", "compress", "umask=", "fmask=", "dmask="];
        let options = self.options.iter().filter(|it| kept.iter().any(|key| it.starts_with(key)));
        options.cloned().collect::<Vec<_>>().join(",")
    }

    fn selector(&self) -> Option<FilesystemSelector> {
        let by_link = links::selector(Path::new(&self.source));
        let is_device = self.source.starts_with("/dev/") || self.source.contains('=');
        by_link.or_else(|| self.source.parse().ok()).filter(|_| is_device && !self.is_bind())
    }

    /// The volume that it names. The disk of `root` comes first, since another disk may hold a
    /// copy of the same image.
    pub fn find(&self, root: &Volume) -> anyhow::Result<Volume> {
        let selector = self.selector().context("it is not on a local disk")?;
        let mut found = root.all_on_same_disk();
        if let FilesystemSelector::Device(DiskSelector::Path(path)) = &selector {
            return by_path(path, &found);
        }
        found.retain(|volume| selector.matches(volume));
        // What is on the root's disk may be only one member of the array that is meant.
        if Volume::topmost(&found).is_empty() {
            let mut elsewhere = Volume::all();
            elsewhere.retain(|volume| selector.matches(volume));
            let topmost = Volume::topmost(&elsewhere);
            if !topmost.is_empty() {
                found = topmost;
            } else if found.is_empty() {
                found = elsewhere;
            }
        }
        match &found[..] {
            [volume] => Ok(volume.clone()),
            [] => bail!("nothing has {selector}"),
            several => bail!("{selector} is ambiguous: {}", inventory::list(several)),
        }
    }
}

/// Names such as /dev/sda2 may mean another disk to the installed system than to the running one.
fn by_path(path: &Path, own: &[Volume]) -> anyhow::Result<Volume> {
    let device = inventory::BlockDevice::of(path)
        .with_context(|| format!("{} does not exist", path.display()))?;
    let is_it = |volume: &&Volume| {
        volume.node().and_then(|node| inventory::BlockDevice::of(&node)).as_ref() == Some(&device)
    };
    match own.iter().find(is_it) {
        Some(volume) => Ok(volume.clone()),
        None if device.attribute("dm/name").or(device.attribute("md/level")).is_some() => {
            FilesystemSelector::Device(DiskSelector::Path(path.into())).find_one(None)
        }
        None => bail!("{} is not on the target's disk in the running system", path.display()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_what_is_mounted_at_boot_with_parents_first() {
        let entries = parse(
            "# /dev/sda9 /old ext4\n\nUUID=1 / ext4 defaults 0 1\n  PARTUUID=2\t/boot/efi vfat umask=0077,nofail\n\
             LABEL=my\\040boot /boot ext4\n/swap.img none swap sw\n/dev/sr0 /media/cdrom auto user,noauto\n\
             /dev/disk/by-uuid/3 /my\\040data\\ btrfs subvol=@d,noatime\ntmpfs /tmp tmpfs\nnas:/a /mnt nfs\nlone",
        );
        let seen: Vec<_> = entries
            .iter()
            .map(|it| {
                let selector = it.selector().map(|it| it.to_string()).unwrap_or_default();
                format!("{}|{selector}|{}", it.point.display(), it.storage_options())
            })
            .collect();
        let expected = [
            "/boot|LABEL=my boot|",
            "/boot/efi|PARTUUID=2|umask=0077",
            "/my data\\|UUID=3|subvol=@d",
            "/tmp||",
            "/mnt||",
        ];
        assert_eq!(seen, expected);
    }

    #[test]
    fn an_rbind_is_no_disk_and_waits_for_the_mounts_below_its_source() {
        let entries =
            parse("/var /a none rbind\n/dev/pts /b/c/d none rbind\nLABEL=log /var/log ext4");
        let seen: Vec<_> = entries.iter().map(|it| (&*it.source, it.is_on_a_disk())).collect();
        assert_eq!(seen, [("/dev/pts", false), ("LABEL=log", true), ("/var", false)]);
    }

    fn points(text: &str) -> String {
        parse(text).iter().map(|it| it.point.to_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_bind_comes_after_its_source_and_before_what_is_mounted_on_it() {
        let lines = [
            "LABEL=data /srv/data xfs",
            "/srv/data/all/home /home none bind",
            "LABEL=user /home/user ext4",
            "/home/user/www /www none bind",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let mut lines = lines;
            random.shuffle(&mut lines);
            assert_eq!(points(&lines.join("\n")), "/srv/data /home /home/user /www", "{lines:?}");
        }
    }

    #[test]
    fn binds_of_themselves_or_of_each_other_lose_nothing_and_hide_no_mount() {
        assert_eq!(points("LABEL=a /var/log ext4\n/var /var none rbind"), "/var /var/log");
        assert_eq!(points("x /a/c tmpfs\n/b /a none bind\n/a/c /b none bind"), "/a /a/c /b");
    }

    #[test]
    fn the_number_of_entries_is_bounded() {
        assert_eq!(parse(&"x /a\n".repeat(MAX_ENTRIES + 1)).len(), MAX_ENTRIES);
    }
}
