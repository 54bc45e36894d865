//! What `bootargs` guarantees, whichever boot loader a disk has.

use std::path::Path;

use tinplate_boot::internals::{Entry, fixture, for_firmware};
use tinplate_boot::{BootDisk, Plan, Request, bootargs};

use crate::cmdline::{assert_only_replaced_arguments_are_lost, has_open_quote, kernel_arguments};

/// How the machine is taken to start.
#[derive(Clone, Copy, PartialEq)]
pub enum Firmware {
    Bios,
    Uefi,
}

/// A file's path, which starts with the number of its partition, and its content.
pub type DiskFile<'a> = (&'a str, &'a [u8]);

/// Adds the kernel arguments `extra` to a disk that holds `files`, and checks the result.
///
/// A refusal changes no file. An edit changes nothing in a menu but arguments, drops none that
/// `extra` does not name, gives the default entry all of `extra`, and changes nothing when repeated.
pub fn check_edit(files: &[DiskFile], extra: &[u8], firmware: Firmware) {
    let uefi = firmware == Firmware::Uefi;
    let extra = &*String::from_utf8_lossy(extra);
    let (disk, directory) = fixture::disk(files);
    let original_files = read_files(directory.path(), files);
    let old_entries = entries(&disk, uefi);
    if old_entries.is_empty() {
        return;
    }
    // kexec reads the same menus. It may refuse them, but must not panic.
    let _ = Plan::make(&disk, &Request { append: Some(extra), uefi, ..Request::default() });

    if bootargs::append(disk, extra, uefi).is_err() {
        assert!(read_files(directory.path(), files) == original_files, "a refusal changed a file");
        return;
    }

    let disk = fixture::reopen(&directory);
    let added = kernel_arguments(extra);
    let new_entries = entries(&disk, uefi);
    assert_eq!(old_entries.len(), new_entries.len());
    for (old, new) in old_entries.iter().zip(&new_entries) {
        assert_only_arguments_differ(old, new, &added);
    }
    let in_default = default_arguments(&disk, uefi);
    for argument in &added {
        assert!(in_default.contains(argument), "{argument:?} is not in {in_default:?}");
    }

    let edited_files = read_files(directory.path(), files);
    bootargs::append(disk, extra, uefi).unwrap();
    assert!(read_files(directory.path(), files) == edited_files, "a second edit made a change");
}

fn assert_only_arguments_differ(old_entry: &Entry, new_entry: &Entry, added: &[String]) {
    assert_eq!(old_entry.labels, new_entry.labels);
    assert_eq!(old_entry.linux.is_some(), new_entry.linux.is_some());
    let (Some(old), Some(new)) = (&old_entry.linux, &new_entry.linux) else { return };
    assert_eq!(old.kernel.path, new.kernel.path);
    let old_initrds = old.initrds.iter().map(|initrd| &initrd.path);
    let new_initrds = new.initrds.iter().map(|initrd| &initrd.path);
    assert!(old_initrds.eq(new_initrds));

    // What GRUB itself rejects is read only roughly, and an edit may repair it.
    if old_entry.defect.is_none() && !has_open_quote(&old.cmdline) {
        assert_only_replaced_arguments_are_lost(&old.cmdline, &new.cmdline, added);
    }
}

/// What each of `files` holds now.
fn read_files(directory: &Path, files: &[DiskFile]) -> Vec<Vec<u8>> {
    files.iter().map(|(path, _)| std::fs::read(directory.join(path)).unwrap()).collect()
}

/// The entries of all the disk's menus.
fn entries(disk: &BootDisk, uefi: bool) -> Vec<Entry> {
    for_firmware(disk, uefi).menus.into_iter().flat_map(|menu| menu.entries).collect()
}

/// The kernel arguments of the entry that starts if nobody presses a key.
fn default_arguments(disk: &BootDisk, uefi: bool) -> Vec<String> {
    let found = for_firmware(disk, uefi);
    kernel_arguments(&found.menus[0].default_linux_entry().unwrap().linux.cmdline)
}
