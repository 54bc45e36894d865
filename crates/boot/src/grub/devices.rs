//! GRUB's names for volumes and files, such as `(hd0,gpt2)/vmlinuz`.

use super::shell::Shell;
use crate::disk::{BootFile, VolumeId};

/// How the names start of devices that GRUB puts together or reaches by itself.
const VIRTUAL_DEVICES: [&str; 7] = ["crypto", "http", "ldm/", "lvm", "md", "memdisk", "tftp"];
/// The length of an MBR partition's `PARTUUID`, such as `0a1b2c3d-01`.
const MBR_UUID_LEN: usize = 11;

/// The two parts of `(device)/path`.
struct DevicePath<'a> {
    device: &'a str,
    path: &'a str,
}

impl Shell<'_> {
    /// GRUB's name for a volume, if its disk is the first.
    pub fn device_name(&self, volume: VolumeId) -> String {
        let Some(partition) = &self.disk.volume(volume).partition else { return "hd0".to_owned() };
        let table = if partition.uuid.len() == MBR_UUID_LEN { "msdos" } else { "gpt" };
        format!("hd0,{table}{}", partition.number)
    }

    /// GRUB's name for the directory that holds `file`.
    pub fn directory_of(&self, file: &BootFile) -> String {
        format!("({}){}", self.device_name(file.volume), file.parent_path())
    }

    /// The volume that a name such as `hd0,msdos1` or `hd0,1` stands for, if its disk is the first.
    pub fn volume_named(&self, device: &str) -> Option<VolumeId> {
        self.disk.filesystem_volumes().into_iter().find(|volume| {
            let name = self.device_name(*volume);
            let short_name = name.replace("gpt", "").replace("msdos", "");
            device == name || device == short_name
        })
    }

    /// Like [`Shell::volume_named`], whatever the disk's number and kind of table. UEFI firmware
    /// numbers disks as it likes, and an image keeps the names of the machine that built it.
    fn volume_named_on_any_disk(&self, device: &str) -> Option<VolumeId> {
        let disk_and_partition = device.strip_prefix("hd").or(device.strip_prefix("hostdisk/"))?;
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
        Some(BootFile::new(self.volume_named(device)?, path.trim_end_matches('/')))
    }

    /// The file or directory that a command reads, if its device is on this disk.
    pub fn file_to_read(&self, path: &str) -> Option<BootFile> {
        let DevicePath { device, path } = self.split_path(path);
        if let Some(volume) = self.volume_named_on_any_disk(device) {
            return Some(BootFile::new(volume, path));
        }
        // A lone filesystem, without a disk around it, may be any of GRUB's devices.
        let may_be_lone_volume =
            self.disk.volumes().count() == 1 && !self.loopbacks.contains(device);
        may_be_lone_volume.then(|| BootFile::new(self.config_volume, path))
    }

    /// The kernel or initrd at `path`, which may not exist.
    pub fn file_to_boot(&mut self, path: &str) -> BootFile {
        self.check_for_loopback(path);
        let DevicePath { device, path: path_on_device } = self.split_path(path);
        let beside_config = BootFile::new(self.config_volume, path_on_device);
        let named = self.file_to_read(path).unwrap_or_else(|| beside_config.clone());
        if self.disk.is_file(&named) {
            return named;
        }
        // An image that was built on another disk may have a stale `root`.
        if self.disk.is_file(&beside_config) {
            return beside_config;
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

    /// Records `loopback` as unsupported if `path` is inside an image file.
    pub fn check_for_loopback(&mut self, path: &str) {
        let device = self.split_path(path).device;
        // An image can have partitions, as in `loop,gpt1`.
        let disk_name = device.split(',').next().unwrap_or_default();
        if self.loopbacks.contains(disk_name) {
            self.record_unsupported("GRUB's `loopback`");
        }
    }
}
