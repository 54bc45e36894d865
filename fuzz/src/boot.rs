//! What `bootargs` promises, whichever loader a disk has.

use tinplate_boot::internals::{Entry, fixture, for_firmware};
use tinplate_boot::{BootDisk, Plan, Request, bootargs, cmdline};

/// Adds `extra` to a disk of these files, and gives the first file's new content if that works.
///
/// A refusal changes no file. An edit changes nothing in a menu but arguments, drops none that
/// `extra` does not name, gives the default entry all of `extra`, and changes nothing when repeated.
pub fn check_edit(files: &[(&str, &[u8])], extra: &[u8], uefi: bool) -> Option<Vec<u8>> {
    let extra = &*String::from_utf8_lossy(extra);
    let (disk, top) = fixture::disk(files);
    let read = |(path, _): &(&str, _)| std::fs::read(top.path().join(path)).unwrap();
    let contents = || files.iter().map(read).collect::<Vec<_>>();
    let before = entries(&disk, uefi);
    if before.is_empty() {
        return None;
    }
    let _ = Plan::make(&disk, &Request { append: Some(extra), uefi, ..Request::default() });
    if bootargs::append(disk, extra, uefi).is_err() {
        assert!(contents().iter().eq(files.iter().map(|(_, content)| content)));
        return None;
    }

    let disk = fixture::reopen(&top);
    let after = entries(&disk, uefi);
    assert_eq!(before.len(), after.len());
    let added = arguments(extra);
    for (old, new) in before.iter().zip(&after) {
        assert_eq!((&old.labels, old.linux.is_some()), (&new.labels, new.linux.is_some()));
        // What GRUB itself rejects is read only roughly, and an edit may repair it.
        let is_sound = old.defect.is_none();
        let Some((old, new)) = old.linux.as_ref().zip(new.linux.as_ref()) else { continue };
        assert_eq!(old.kernel.path, new.kernel.path);
        assert!(old.initrds.iter().map(|it| &it.path).eq(new.initrds.iter().map(|it| &it.path)));
        if is_sound && !has_open_quote(&old.cmdline) {
            let kept = arguments(&new.cmdline);
            for lost in arguments(&old.cmdline).iter().filter(|it| !kept.contains(it)) {
                assert!(added.iter().any(|it| key(it) == key(lost)), "{lost:?}: {old:?} {new:?}");
            }
        }
    }
    let found = for_firmware(&disk, uefi);
    let default = arguments(&found.menus[0].unattended_entry().unwrap().1.cmdline);
    assert!(added.iter().all(|it| default.contains(it)), "{added:?} are not in {default:?}");

    let once = contents();
    bootargs::append(disk, extra, uefi).unwrap();
    assert!(contents() == once, "a second edit made a change");
    once.into_iter().next()
}

fn entries(disk: &BootDisk, uefi: bool) -> Vec<Entry> {
    for_firmware(disk, uefi).menus.into_iter().flat_map(|menu| menu.entries).collect()
}

/// The arguments of `line` that are for the kernel, without their quotes.
pub fn arguments(line: &str) -> Vec<String> {
    let for_kernel = cmdline::split(line).into_iter().take_while(|it| *it != "--");
    for_kernel.map(|it| it.replace('"', "")).collect()
}

/// What arguments that may replace each other have in common.
pub fn key(argument: &str) -> String {
    let key = argument.split('=').next().unwrap_or_default().replace('-', "_");
    if key.contains("hugepages") { "hugepages".into() } else { key }
}

/// Whether whatever follows `line` would be part of its last argument.
pub fn has_open_quote(line: &str) -> bool {
    line.matches('"').count() % 2 == 1
}
