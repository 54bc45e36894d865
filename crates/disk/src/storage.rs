//! Telling whether two paths lead to the same bytes.
//!
//! A loop device shows part of a file or a device, a partition shows part of a disk, a SAN disk has
//! several paths, and an array or a logical volume is stored on other devices.

use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::inventory::BlockDevice;
use crate::ioctl;

/// The device number (`st_rdev`) of a regular file.
const NOT_A_DEVICE: u64 = 0;

/// A file or device that is not merely a view of part of another.
#[derive(Clone, Debug, PartialEq)]
enum Medium {
    /// A regular file, by its filesystem's device number and its inode.
    File { filesystem: u64, inode: u64 },
    /// A disk, by whichever path. Cheap drives share WWNs, so the size must agree too.
    Disk { wwn: String, size: u64 },
    /// A block device, by its number.
    Device(u64),
}

/// A range of bytes on a medium.
#[derive(Clone, Debug)]
struct Extent {
    medium: Medium,
    range: Range<u64>,
    /// The path by which a [`Medium::Disk`] was reached.
    disk: Option<BlockDevice>,
}

impl Extent {
    fn overlaps(&self, other: &Self) -> bool {
        self.medium == other.medium
            && self.range.start < other.range.end
            && other.range.start < self.range.end
    }

    fn surely_overlaps(&self, other: &Self) -> bool {
        let disks = self.disk.as_ref().zip(other.disk.as_ref());
        self.overlaps(other) && disks.is_none_or(|(own, others)| own.is_same_disk(others))
    }
}

/// Where the bytes of a device or a file are kept.
#[derive(Clone, Debug)]
pub struct Storage {
    extent: Extent,
    /// The members of an array or a volume, and theirs in turn. Which of their bytes it uses is
    /// not known.
    underneath: Vec<Extent>,
}

impl Storage {
    /// The storage of `path`, if it exists.
    pub fn of(path: &Path) -> Option<Self> {
        if let Some(device) = BlockDevice::of(path) {
            return Some(Self::of_device(&device));
        }
        let metadata = path.metadata().ok()?;
        let medium = match metadata.rdev() {
            NOT_A_DEVICE => Medium::File { filesystem: metadata.dev(), inode: metadata.ino() },
            number => Medium::Device(number),
        };
        Some(Self::all_of(medium))
    }

    /// The storage of a disk or a partition.
    pub fn of_device(device: &BlockDevice) -> Self {
        if let Some(disk) = device.parent() {
            return Self::of_device(&disk).part(device.range().start, device.size());
        }
        if let Some(backing) = Self::behind_loop(device) {
            return backing;
        }
        let medium = match device.wwn() {
            Some(wwn) => Medium::Disk { wwn, size: device.size() },
            None => Medium::Device(device.number().unwrap_or_default()),
        };
        let is_disk = matches!(medium, Medium::Disk { .. });
        let mut storage = Self::all_of(medium);
        storage.extent.disk = is_disk.then(|| device.clone());
        for member in device.slaves().iter().map(Self::of_device) {
            storage.underneath.push(member.extent);
            storage.underneath.extend(member.underneath);
        }
        storage.part(0, device.size())
    }

    /// What `device` shows, if it is a loop device.
    fn behind_loop(device: &BlockDevice) -> Option<Self> {
        // Only an attached loop device has this attribute.
        device.attribute("loop/offset")?;
        // The driver is asked, because the path in sysfs may mean nothing inside a container.
        let status = ioctl::loop_status(&device.open()?).ok()?;
        let backing = match status.backing_device {
            NOT_A_DEVICE => {
                Self::all_of(Medium::File { filesystem: status.filesystem, inode: status.inode })
            }
            number => Self::of_device(&BlockDevice::numbered(number)?),
        };
        Some(backing.part(status.offset, device.size()))
    }

    fn all_of(medium: Medium) -> Self {
        Self { extent: Extent { medium, range: 0..u64::MAX, disk: None }, underneath: Vec::new() }
    }

    /// The `len` bytes of this that start at `offset`.
    pub(crate) fn part(mut self, offset: u64, len: u64) -> Self {
        let start = self.extent.range.start.saturating_add(offset);
        self.extent.range = start..start.saturating_add(len);
        self
    }

    /// Whether writing to one can change the other. Two volumes of one group do not overlap.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.meets(other, Extent::overlaps)
    }

    /// Like [`Storage::overlaps`], but two devices are one disk only if rules take them for one.
    /// The disks in two USB enclosures of one make can have the same WWN, serial and size.
    pub fn surely_overlaps(&self, other: &Self) -> bool {
        self.meets(other, Extent::surely_overlaps)
    }

    fn meets(&self, other: &Self, overlap: fn(&Extent, &Extent) -> bool) -> bool {
        overlap(&self.extent, &other.extent)
            || self.underneath.iter().any(|member| overlap(member, &other.extent))
            || other.underneath.iter().any(|member| overlap(member, &self.extent))
    }

    /// Whether all of this is a plain view of `other`, or of a part of it, beyond doubt.
    pub fn lies_within(&self, other: &Self) -> bool {
        self.extent.surely_overlaps(&other.extent)
            && other.extent.range.start <= self.extent.range.start
            && self.extent.range.end <= other.extent.range.end
    }

    /// Whether both start at the same byte, so that they show the same partition table.
    pub fn has_same_start(&self, other: &Self) -> bool {
        self.extent.medium == other.extent.medium
            && self.extent.range.start == other.extent.range.start
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::hardware::test_tree::SysfsTree;
    use crate::inventory;

    /// Two paths to a SAN disk, a mirror of two partitions, and two volumes on the mirror.
    #[test]
    fn paths_members_and_volumes_are_told_apart() {
        let sysfs = tempfile::tempdir().unwrap();
        let put = |path: &str, value: &str| {
            let path = sysfs.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, value).unwrap();
        };
        let names = ["dm-0", "dm-1", "md0", "sda", "sdb", "sdc", "sdd"];
        for (minor, name) in names.iter().enumerate() {
            put(&format!("{name}/size"), "4096");
            put(&format!("{name}/dev"), &format!("8:{minor}"));
        }
        for (name, wwn) in [("sda", "naa.1"), ("sdb", "naa.1"), ("sdc", "naa.2"), ("sdd", "naa.1")]
        {
            put(&format!("{name}/device/wwid"), wwn);
        }
        put("sdd/size", "8192");
        for partition in ["sda/sda1", "sdc/sdc1"] {
            for (attribute, value) in [("partition", "1"), ("start", "2048"), ("size", "2048")] {
                put(&format!("{partition}/{attribute}"), value);
            }
        }
        let layers = [("md0", "sda/sda1"), ("md0", "sdc/sdc1"), ("dm-0", "md0"), ("dm-1", "md0")];
        for (index, (holder, member)) in layers.into_iter().enumerate() {
            let slaves = sysfs.path().join(holder).join("slaves");
            fs::create_dir_all(&slaves).unwrap();
            let link = slaves.join(index.to_string());
            std::os::unix::fs::symlink(sysfs.path().join(member), link).unwrap();
        }

        let disks = inventory::disks_under(sysfs.path());
        let related = |name: &str, relation: fn(&Storage, &Storage) -> bool| {
            let own = Storage::of_device(disks.iter().find(|disk| disk.name() == name).unwrap());
            let others = disks.iter().filter(|disk| relation(&own, &Storage::of_device(disk)));
            others.map(BlockDevice::name).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(related("sda", Storage::has_same_start), "sda sdb");
        assert_eq!(related("md0", Storage::has_same_start), "md0");
        assert_eq!(related("sdb", Storage::overlaps), "dm-0 dm-1 md0 sda sdb");
        assert_eq!(related("dm-0", Storage::overlaps), "dm-0 md0 sda sdb sdc");
        assert_eq!(related("sdd", Storage::overlaps), "sdd");
    }

    #[test]
    fn only_what_rules_take_for_one_disk_is_surely_one() {
        let tree = SysfsTree::of_server();
        // The USB disk gets the identity of the SATA disk.
        tree.put("block/sdd/device/wwid", "naa.5002538F4321ABCD");
        tree.put("block/sdd/device/serial", "S5SX01");
        let [sata, first_path, second_path, usb] =
            ["sda", "sdb", "sdc", "sdd"].map(|name| Storage::of_device(&tree.disk(name)));
        assert!(usb.overlaps(&sata));
        assert!(!usb.surely_overlaps(&sata) && !usb.lies_within(&sata));
        assert!(usb.clone().part(512, 512).lies_within(&usb));
        assert!(first_path.surely_overlaps(&second_path) && first_path.lies_within(&second_path));
    }
}
