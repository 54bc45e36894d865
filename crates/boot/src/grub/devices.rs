//! GRUB's names for volumes and files, such as `(hd0,gpt2)/vmlinuz`.

use super::device_names;
use super::shell::Shell;
use crate::disk::{BootFile, VolumeId};

/// How the names start of devices that GRUB puts together or reaches by itself.
const VIRTUAL_DEVICES: [&str; 7] = ["crypto", "http", "ldm/", "lvm", "md", "memdisk", "tftp"];

/// The two parts of `(device)/path`.
struct DevicePath<'a> {
    device: &'a str,
    path: &'a str,
}

impl Shell<'_> {
    /// GRUB's name for a volume, if its disk is the first.
    pub fn device_name(&self, volume: VolumeId) -> String {
        device_names::of_volume(self.disk, volume).into_iter().next().unwrap_or_default()
    }

    /// GRUB's name for the directory that holds `path`, which is on `volume`.
    pub fn directory_of(&self, volume: VolumeId, path: &str) -> String {
        let file = BootFile::new(volume, self.split_path(path).path);
        format!("({}){}", self.device_name(volume), file.parent_path())
    }

    /// The volume that a name such as `hd0,msdos1`, `hd0,1`, `lvm/vg-root` or `md/boot` stands for,
    /// if its disk is the first.
    pub fn volume_named(&self, device: &str) -> Option<VolumeId> {
        self.disk.filesystem_volumes().into_iter().find(|volume| {
            device_names::of_volume(self.disk, *volume).iter().any(|name| name == device)
        })
    }

    /// Like [`Shell::volume_named`], whatever the disk's number and kind of table. UEFI firmware
    /// numbers disks as it likes, and an image keeps the names of the machine that built it.
    fn volume_named_on_any_disk(&self, device: &str) -> Option<VolumeId> {
        let Some(disk_and_partition) =
            device.strip_prefix("hd").or(device.strip_prefix("hostdisk/"))
        else {
            return self.volume_named(device);
        };
        match disk_and_partition.split_once(',') {
            Some((_disk, partition)) => {
                let number = partition.trim_start_matches(char::is_alphabetic);
                self.volume_named(&format!("hd0,{number}"))
            }
            None => self.volume_named("hd0"),
        }
    }

    /// A path without a device is on `$root`.
    fn split_path<'p>(&'p self, path: &'p str) -> DevicePath<'p> {
        match path.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
            Some((device, path)) => DevicePath { device, path },
            None => DevicePath { device: self.get("root"), path },
        }
    }

    /// The file that a condition asks about, if its device exists under exactly that name. A script
    /// may be testing for another disk.
    pub fn file_to_test(&self, path: &str) -> Option<BootFile> {
        let DevicePath { device, path } = self.split_path(path);
        Some(self.file_on(self.volume_named(device)?, path))
    }

    /// The file or directory that a command reads, if its device is on this disk.
    pub fn file_to_read(&self, path: &str) -> Option<BootFile> {
        let DevicePath { device, path } = self.split_path(path);
        if let Some(volume) = self.volume_named_on_any_disk(device) {
            return Some(self.file_on(volume, path));
        }
        // A lone filesystem, without a disk around it, may be any of GRUB's devices.
        let may_be_lone_volume =
            self.disk.volume_ids().count() == 1 && !self.loopbacks.contains(device);
        may_be_lone_volume.then(|| self.file_on(self.config_volume, path))
    }

    /// The kernel or initrd at `path`, which may not exist.
    pub fn file_to_boot(&mut self, path: &str) -> BootFile {
        self.check_device(path);
        let DevicePath { device, path: path_on_device } = self.split_path(path);
        let beside_config = self.file_on(self.config_volume, path_on_device);
        let named = self.file_to_read(path).unwrap_or_else(|| beside_config.clone());
        // GRUB's core image may have set `btrfs_relative_path`, though the config does not.
        let in_default_subvolume = BootFile::new(named.volume, path_on_device);
        // An image that was built on another disk may have a stale `root`.
        let candidates = [named.clone(), in_default_subvolume, beside_config];
        if let Some(file) = candidates.into_iter().find(|file| self.disk.is_file(file)) {
            return file;
        }

        // It cannot be found here, but there are ways in which GRUB might find it.
        if VIRTUAL_DEVICES.iter().any(|start| device.starts_with(start)) {
            let feature = format!("a file on GRUB's device ({device})");
            self.record_unsupported(feature);
        } else if path.contains('*') {
            self.record_unsupported("GRUB's wildcards");
        }
        named
    }

    /// Records it as unsupported if `path` is in a place that only GRUB can look into. A file of
    /// the same name elsewhere must not be taken for it.
    pub fn check_device(&mut self, path: &str) {
        let device = self.split_path(path).device;
        // An image can have partitions, as in `loop,gpt1`.
        let disk_name = device.split(',').next().unwrap_or_default();
        if self.loopbacks.contains(disk_name) {
            self.record_unsupported("GRUB's `loopback`");
        } else if let Some(file) = self.file_to_read(path) {
            self.check_for_subvolume_id(&file);
        } else if let Some(volume) = device_names::describe_refused(self.disk, device)
            // A member of a stopped mirror shows the array's files, if the config was read from it.
            && !self.disk.known_as(self.config_volume).is_container
        {
            self.record_unsupported(format!("a file on {volume}"));
        }
    }
}
