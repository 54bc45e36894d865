//! The menu that systemd-boot would show: BLS entries and unified kernel images.

use crate::menu::{Entry, Menu};
use crate::{BootDisk, BootFile, bls, efi, uki};

/// The menu of `volumes`, if it has an entry. Unreadable images go into `problems`.
pub fn menu(disk: &BootDisk, volumes: &[usize], problems: &mut Vec<String>) -> Option<Menu> {
    let mut files: Vec<Vec<Entry>> = Vec::new();
    let mut pattern = None;
    for &volume in volumes {
        let at = |path| BootFile::new(volume, path);
        for directory in bls::DIRECTORIES {
            files.extend(bls::entries(disk, &at(directory), None).into_iter().map(|it| vec![it]));
        }
        let names = disk.list(&at("EFI/Linux")).unwrap_or_default();
        let images = names
            .iter()
            .filter(|name| !name.starts_with('.') && name.to_lowercase().ends_with(".efi"));
        // Firmware can also start a UKI that stands in the loader's own place.
        let direct = Some(at(efi::DEFAULT_LOADER)).filter(|loader| disk.exists(loader));
        for image in images.map(|name| at("EFI/Linux").join(name)).chain(direct) {
            match uki::entries(disk, &image) {
                Ok(profiles) if profiles.is_empty() => {}
                Ok(profiles) => files.push(profiles),
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        let config = disk.text(&at("loader/loader.conf")).unwrap_or_default();
        let default = config.lines().filter_map(bls::field).rfind(|(key, _)| *key == "default");
        pattern = pattern.or(default.map(|(_, value)| value.trim_matches('"').to_lowercase()));
    }

    let is_direct = |entry: &Entry| entry.defined_in.path[1..] == *efi::DEFAULT_LOADER;
    // Talos numbers a second install of one version with a tilde, which is newer and not older.
    let version = |entry: &Entry| bls::stem(entry.defined_in.name()).replace('~', ".");
    files.sort_by(|a, b| {
        is_direct(&b[0])
            .cmp(&is_direct(&a[0]))
            .then(bls::compare_versions(&version(&b[0]), &version(&a[0])))
    });
    let mut entries = files.concat();
    entries.iter_mut().enumerate().for_each(|(index, entry)| entry.labels[0].index = index);
    let first = entries.first()?;
    let default = pattern.filter(|it| !it.starts_with('@') && !is_direct(first)).map(|pattern| {
        let is_match = |entry: &Entry| {
            let name = entry.defined_in.name().to_lowercase();
            [&*name, bls::stem(&name)].iter().any(|name| glob(pattern.as_bytes(), name.as_bytes()))
        };
        entries.iter().position(is_match).map_or(pattern.clone(), |index| index.to_string())
    });
    let origin = BootFile::new(first.defined_in.volume, first.defined_in.directory());
    Some(Menu { origin, entries, default, is_grub: false })
}

/// Whether `name` matches `pattern`, in which `*` and `?` are wild.
fn glob(pattern: &[u8], name: &[u8]) -> bool {
    // Which prefixes of the name the pattern so far can match.
    let mut reached: Vec<bool> = (0..=name.len()).map(|len| len == 0).collect();
    for wanted in pattern {
        let step = |len: usize| match wanted {
            b'*' => reached[..=len].contains(&true),
            _ => len > 0 && reached[len - 1] && (*wanted == b'?' || *wanted == name[len - 1]),
        };
        reached = (0..=name.len()).map(step).collect();
    }
    reached[name.len()]
}
