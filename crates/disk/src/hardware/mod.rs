//! The machine's physical disks as rules see them, read from sysfs.

mod connection;
pub(crate) mod probing;
#[cfg(test)]
pub(crate) mod test_tree;

use tinplate_action::contract::values::{DiskInfo, DiskType, Exclusion, Inventory, Transport};

use self::connection::Connection;
use crate::inventory::{self, BlockDevice};

/// The SCSI device type of a CD or DVD drive.
const OPTICAL_DRIVE: &str = "5";

/// The physical disks among `devices`.
pub(crate) fn inventory_of(devices: &[BlockDevice]) -> Inventory {
    Inventory::new(devices.iter().filter_map(describe).collect())
}

/// Like [`inventory::disks`], with only one of the paths to each disk.
pub fn distinct_disks() -> Vec<BlockDevice> {
    distinct_among(inventory::disks())
}

/// Those of [`distinct_disks`] that are hardware, and no loop device, array or volume.
pub fn physical_disks() -> Vec<BlockDevice> {
    let mut disks = distinct_disks();
    disks.retain(|disk| is_physical(disk) || disk.is_multipath_map());
    disks
}

fn distinct_among(mut devices: Vec<BlockDevice>) -> Vec<BlockDevice> {
    let inventory = inventory_of(&devices);
    devices.retain(|device| {
        let is_first_path = inventory.disks().iter().any(|disk| disk.name == device.name());
        !is_physical(device) || (is_first_path && device.multipath_map().is_none())
    });
    devices
}

/// Loop devices, RAM disks, arrays and volumes have no `device`. An eMMC chip's boot areas have
/// one, but are no disks.
fn is_physical(device: &BlockDevice) -> bool {
    let name = device.name();
    let is_boot_area = name.starts_with("mmcblk") && name.contains("boot");
    device.sysfs_path().join("device").exists() && !is_boot_area
}

fn describe(device: &BlockDevice) -> Option<DiskInfo> {
    if !is_physical(device) {
        return None;
    }
    let connection = Connection::of(device);
    let disk_type = match device.attribute("queue/rotational").as_deref() {
        Some("0") if device.name().starts_with("nvme") => DiskType::Nvme,
        Some("0") => DiskType::Ssd,
        _ => DiskType::Hdd,
    };
    Some(DiskInfo {
        name: device.name(),
        description: device.to_string(),
        size: device.size(),
        disk_type,
        transport: connection.transport,
        serial: device.serial(),
        wwn: device.wwn(),
        // For virtio this is a PCI vendor's number.
        vendor: device.attribute("device/vendor").filter(|vendor| !vendor.starts_with("0x")),
        models: whole_ata_model(device).into_iter().chain(device.model()).collect(),
        exclusion: exclusion(device, &connection),
        slot: connection.slot,
        slot_aliases: connection.slot_aliases,
        is_offline: device.attribute("device/state").is_some_and(|state| state.contains("offline")),
    })
}

fn exclusion(device: &BlockDevice, connection: &Connection) -> Option<Exclusion> {
    // A card reader does not set `removable`, but says what kind of card it holds.
    let is_removable = device.attribute("removable").as_deref() == Some("1")
        || matches!(device.attribute("device/type").as_deref(), Some("SD" | OPTICAL_DRIVE));
    if connection.transport == Some(Transport::Usb) {
        Some(Exclusion::Usb)
    } else if connection.is_san {
        Some(Exclusion::San)
    } else if device.is_read_only() {
        Some(Exclusion::ReadOnly)
    } else {
        is_removable.then_some(Exclusion::Removable)
    }
}

/// The model of a SATA disk as lsblk shows it. `device/model` has only its first 16 characters.
fn whole_ata_model(device: &BlockDevice) -> Option<String> {
    // Page 0x89 has the answer to IDENTIFY DEVICE from byte 60, and that the model from word 27.
    const MODEL: std::ops::Range<usize> = 114..154;
    let page = std::fs::read(device.sysfs_path().join("device/vpd_pg89")).ok()?;
    // ATA swaps the two characters of each word.
    let words = page.get(MODEL)?.chunks_exact(2);
    let bytes: Vec<u8> = words.flat_map(|word| [word[1], word[0]]).collect();
    inventory::trimmed_text(&bytes)
}

impl BlockDevice {
    /// Whether it is a physical disk, or a partition, array or volume on one.
    pub fn is_on_hardware(&self) -> bool {
        let disk = self.parent().unwrap_or_else(|| self.clone());
        is_physical(&disk) || disk.slaves().iter().any(Self::is_on_hardware)
    }

    /// Whether both are one device, or what rules take for two paths to one disk.
    pub(crate) fn is_same_disk(&self, other: &Self) -> bool {
        self == other
            || describe(self)
                .zip(describe(other))
                .is_some_and(|(own, others)| own.is_same_disk(&others))
    }

    /// The other devices that are this same disk: its further paths, and multipathd's map of them.
    pub fn other_paths(&self) -> Vec<Self> {
        self.other_paths_among(inventory::disks())
    }

    fn other_paths_among(&self, mut devices: Vec<Self>) -> Vec<Self> {
        if self.is_multipath_map() {
            return self.slaves();
        }
        let Some(own) = describe(self) else { return Vec::new() };
        devices.retain(|device| device != self && device.wwn() == own.wwn);
        devices.retain(|device| describe(device).is_some_and(|other| other.is_same_disk(&own)));
        devices.extend(self.multipath_map());
        devices
    }

    /// The device through which multipathd offers this disk. The paths themselves are busy then.
    pub(crate) fn multipath_map(&self) -> Option<Self> {
        self.holders().into_iter().find(Self::is_multipath_map)
    }

    fn is_multipath_map(&self) -> bool {
        self.attribute("dm/uuid").is_some_and(|uuid| uuid.starts_with("mpath-"))
    }
}

#[cfg(test)]
mod tests {
    use super::test_tree::SysfsTree;
    use super::*;

    fn matches(tree: &SysfsTree, rule: &str) -> String {
        match inventory_of(&tree.disks()).all(&rule.parse().unwrap()) {
            Ok(disks) => disks.iter().map(|disk| disk.name.as_str()).collect::<Vec<_>>().join(" "),
            Err(error) => error.to_string(),
        }
    }

    fn names(devices: &[BlockDevice]) -> String {
        devices.iter().map(BlockDevice::name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_disk_of_a_server_is_found_by_its_properties() {
        let tree = SysfsTree::of_server();
        for (rule, expected) in [
            ("transport=sata&type=ssd", "sda"),
            ("model=*870 EVO*&vendor=ata", "sda"),
            ("model=Samsung SSD 870", "sda"),
            ("path=pci-0000:00:17.0-ata-3", "sda"),
            ("path=pci-0000:00:17.0-ata-3.0", "sda"),
            ("path=/pci0000:00/0000:00:17.0/*", "sda"),
            ("transport=sas", "sdc"),
            ("path=pci-0000:3b:00.0-sas-exp0x500a-phy7-lun-0", "sdc"),
            ("path=pci-0000:5e:00.0-sas-phy2-lun-0", "sdc"),
            ("transport=usb", "sdd"),
            ("serial=STICK1", "sdd"),
            ("path=pci-0000:00:14.0-usb-0:4.1:1.0-scsi-0:0:0:0&transport=usb", "sdd"),
            ("transport=fc", "sde"),
            ("transport=iscsi", "sdf"),
            ("path=pci-0000:18:00.0-scsi-0:2:1:0", "sdg"),
            ("transport=virtio&path=pci-0000:00:05.0", "vda"),
            ("transport=nvme", "nvme0n1 nvme1n1"),
            ("type=nvme", "nvme0n1 nvme1n1"),
            ("path=pci-0000:d8:00.0-nvme-1", "nvme0n1"),
            ("path=pci-0000:db:00.0-nvme-1", "nvme1n1"),
            ("serial=REMOTE", "nvme3n1"),
            ("transport=mmc&pick=smallest", "mmcblk1"),
        ] {
            assert_eq!(matches(&tree, rule), expected, "{rule}");
        }
    }

    #[test]
    fn only_local_physical_disks_match_a_broad_rule() {
        let found = matches(&SysfsTree::of_server(), "size>0B");
        let mut found: Vec<_> = found.split(' ').collect();
        found.sort_unstable();
        assert_eq!(found, ["mmcblk0", "nvme0n1", "nvme1n1", "sda", "sdc", "sdg"]);
    }

    #[test]
    fn a_disk_knows_its_other_paths_and_is_listed_once() {
        let tree = SysfsTree::of_server();
        let sas_disks = |tree: &SysfsTree| {
            let mut disks = distinct_among(tree.disks());
            disks.retain(|disk| ["sdb", "sdc", "dm-0"].contains(&disk.name().as_str()));
            names(&disks)
        };
        assert_eq!(names(&tree.disk("sdb").other_paths_among(tree.disks())), "sdc");
        assert_eq!(names(&tree.disk("sda").other_paths_among(tree.disks())), "");
        assert_eq!(sas_disks(&tree), "sdc");

        tree.add_multipath_map("dm-0", &["sdb", "sdc"]);
        assert_eq!(names(&tree.disk("sdb").other_paths_among(tree.disks())), "sdc dm-0");
        assert_eq!(names(&tree.disk("dm-0").other_paths_among(tree.disks())), "sdb sdc");
        assert_eq!(sas_disks(&tree), "dm-0");
    }

    #[test]
    fn a_map_of_real_disks_is_on_hardware_and_a_ram_disk_is_not() {
        let tree = SysfsTree::of_server();
        tree.add_multipath_map("dm-0", &["sdb", "sdc"]);
        let answers = ["sda", "dm-0", "zram0"].map(|name| tree.disk(name).is_on_hardware());
        assert_eq!(answers, [true, true, false]);
    }
}
