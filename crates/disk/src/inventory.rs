//! The machine's block devices, as sysfs describes them. Needs no udev.

use std::fmt;
use std::fs;
use std::ops::Range;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use nix::sys::stat::{Mode, SFlag, major, makedev, minor, mknod};
use tinplate_action::units;

/// sysfs counts in sectors of this size, whatever the device's own is.
const SYSFS_SECTOR_SIZE: u64 = 512;

/// A disk or a partition.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockDevice {
    sysfs: PathBuf,
}

/// The machine's disks that hold a medium, in order of name.
pub fn disks() -> Vec<BlockDevice> {
    disks_under(Path::new("/sys/block"))
}

/// Like [`disks`], for a directory that is laid out as `/sys/block` is.
pub(crate) fn disks_under(directory: &Path) -> Vec<BlockDevice> {
    let mut disks = devices_in(directory);
    // NVMe multipath shows each namespace a second time, hidden and without a node.
    disks.retain(|disk| disk.size() > 0 && disk.numeric_attribute("hidden") != Some(1));
    disks
}

/// `devices` on one line, for an error message.
pub fn list(devices: &[impl fmt::Display]) -> String {
    match devices {
        [] => "none".to_owned(),
        _ => devices.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
    }
}

fn devices_in(directory: &Path) -> Vec<BlockDevice> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut devices: Vec<_> = entries.filter_map(|entry| BlockDevice::at(&entry.path())).collect();
    devices.sort_by_key(BlockDevice::name);
    devices
}

impl BlockDevice {
    fn at(sysfs: &Path) -> Option<Self> {
        Some(Self { sysfs: sysfs.canonicalize().ok()? })
    }

    /// The device that `path` leads to, if it is a block device that sysfs knows.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        if !metadata.file_type().is_block_device() {
            return None;
        }
        Self::numbered(metadata.rdev())
    }

    /// The device with this [number](Self::number).
    pub(crate) fn numbered(number: u64) -> Option<Self> {
        Self::at(Path::new(&format!("/sys/dev/block/{}:{}", major(number), minor(number))))
    }

    /// Its major and minor number, combined as in `st_rdev`.
    pub(crate) fn number(&self) -> Option<u64> {
        let text = self.attribute("dev")?;
        let (major, minor) = text.split_once(':')?;
        Some(makedev(major.parse().ok()?, minor.parse().ok()?))
    }

    /// Opens it for reading, if this container may.
    pub(crate) fn open(&self) -> Option<fs::File> {
        fs::File::open(self.node().ok()?).ok()
    }

    /// The device that the kernel calls `name`, such as `loop0`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::at(&Path::new("/sys/class/block").join(name))
    }

    /// The text of one of its files in sysfs, unless that is missing or blank.
    pub fn attribute(&self, name: &str) -> Option<String> {
        read_attribute(&self.sysfs, name)
    }

    /// Its directory in sysfs, which lies below those of its controller and buses.
    pub(crate) fn sysfs_path(&self) -> &Path {
        &self.sysfs
    }

    fn numeric_attribute(&self, name: &str) -> Option<u64> {
        self.attribute(name)?.parse().ok()
    }

    /// The kernel's name, such as `nvme0n1p2`.
    pub fn name(&self) -> String {
        // sysfs writes the slash of a name such as cciss/c0d0 as `!`.
        self.sysfs.file_name().unwrap_or_default().to_string_lossy().replace('!', "/")
    }

    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.numeric_attribute("size").unwrap_or(0) * SYSFS_SECTOR_SIZE
    }

    /// Whether the kernel refuses writes to it.
    pub fn is_read_only(&self) -> bool {
        self.numeric_attribute("ro") == Some(1)
    }

    /// The partition number, if this is a partition.
    pub fn partition_number(&self) -> Option<u32> {
        self.numeric_attribute("partition")?.try_into().ok()
    }

    /// The disk that this partition is on.
    pub fn parent(&self) -> Option<Self> {
        self.partition_number()?;
        Self::at(self.sysfs.parent()?)
    }

    /// The bytes of its disk that this partition covers.
    pub fn range(&self) -> Range<u64> {
        let start = self.numeric_attribute("start").unwrap_or(0) * SYSFS_SECTOR_SIZE;
        start..start + self.size()
    }

    /// The partitions that the kernel knows of.
    pub fn partitions(&self) -> Vec<Self> {
        let mut children = devices_in(&self.sysfs);
        // The directory also has links that lead elsewhere, and directories of attributes.
        children.retain(|child| child.sysfs.parent() == Some(&self.sysfs));
        children.retain(|child| child.partition_number().is_some());
        children
    }

    /// RAID arrays and device-mapper volumes that are built on it.
    pub fn holders(&self) -> Vec<Self> {
        devices_in(&self.sysfs.join("holders"))
    }

    /// The devices that this array or device-mapper volume is built on.
    pub fn slaves(&self) -> Vec<Self> {
        devices_in(&self.sysfs.join("slaves"))
    }

    /// Its name under `/dev/mapper`, if it is a device-mapper volume.
    pub fn mapper_name(&self) -> Option<String> {
        self.attribute("dm/name")
    }

    /// Whether it is an array of the kernel's software RAID.
    pub(crate) fn is_raid_array(&self) -> bool {
        self.attribute("md/level").is_some()
    }

    /// The serial number: virtio, NVMe, SCSI and USB each keep it somewhere else.
    pub fn serial(&self) -> Option<String> {
        self.attribute("serial")
            .or_else(|| self.attribute("device/serial"))
            .or_else(|| self.scsi_serial())
            .or_else(|| self.usb_serial())
    }

    /// The serial number of the USB device that it is in. The kernel does not ask most of those for
    /// their SCSI pages.
    fn usb_serial(&self) -> Option<String> {
        let usb_device = self.sysfs.ancestors().find(|device| device.join("idVendor").exists())?;
        read_attribute(usb_device, "serial")
    }

    /// The serial number on page 0x80 of a SCSI device's vital product data.
    fn scsi_serial(&self) -> Option<String> {
        const PAGE_HEADER_LEN: usize = 4;
        let page = fs::read(self.sysfs.join("device/vpd_pg80")).ok()?;
        trimmed_text(page.get(PAGE_HEADER_LEN..)?)
    }

    /// The world-wide name, as `naa.…` or `eui.…`.
    pub fn wwn(&self) -> Option<String> {
        self.attribute("wwid").or_else(|| self.attribute("device/wwid"))
    }

    /// The model name.
    pub fn model(&self) -> Option<String> {
        self.attribute("device/model").or_else(|| self.attribute("device/name"))
    }

    /// Its node under `/dev`. A container without the host's `/dev` has only the nodes that
    /// existed when it started, so a missing one is made.
    pub fn node(&self) -> anyhow::Result<PathBuf> {
        let path = Path::new("/dev").join(self.name());
        let number = self.number().with_context(|| format!("{} has gone", path.display()))?;
        let created = mknod(&path, SFlag::S_IFBLK, Mode::S_IRUSR | Mode::S_IWUSR, number);
        // Usually the node is there already, and then the error does not matter.
        if created.is_err() && !path.exists() {
            created.with_context(|| format!("cannot create {}", path.display()))?;
        }
        ensure!(
            Self::of(&path).as_ref() == Some(self),
            "{} leads to another device than the kernel's of that name; give the action the \
             volume /dev:/dev",
            path.display()
        );
        Ok(path)
    }
}

/// The text of the file `name` of a device in sysfs, unless that is missing or blank.
pub(crate) fn read_attribute(device: &Path, name: &str) -> Option<String> {
    trimmed_text(&fs::read(device.join(name)).ok()?)
}

/// Firmware pads its strings with spaces or NULs.
pub(crate) fn trimmed_text(bytes: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\0');
    (!text.is_empty()).then(|| text.to_owned())
}

impl fmt::Display for BlockDevice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "/dev/{} ({}", self.name(), units::bytes(self.size()))?;
        let properties = [("model", self.model()), ("serial", self.serial()), ("wwn", self.wwn())];
        for (key, value) in properties {
            let Some(value) = value else { continue };
            // Without spaces, the pair can be pasted into a setting to name this disk.
            let words: Vec<_> = value.split_whitespace().collect();
            write!(f, " {key}={}", words.join("_"))?;
        }
        write!(f, ")")
    }
}
