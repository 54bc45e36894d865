//! A directory that is laid out as sysfs is, for tests.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use tempfile::TempDir;

use crate::inventory::{self, BlockDevice};

pub struct SysfsTree(TempDir);

impl SysfsTree {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn disks(&self) -> Vec<BlockDevice> {
        inventory::disks_under(&self.root().join("block"))
    }

    pub fn disk(&self, name: &str) -> BlockDevice {
        self.disks().into_iter().find(|disk| disk.name() == name).unwrap()
    }

    pub fn put(&self, path: &str, value: impl AsRef<[u8]>) {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, value).unwrap();
    }

    fn link(&self, path: &str, target: &str) {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        symlink(self.root().join(target), path).unwrap();
    }

    /// Adds a block device of 1 MiB at `path` below `devices`. The `attributes` are `name=value`.
    fn add(&self, path: &str, attributes: &[&str]) {
        let directory = format!("devices/{path}");
        let (parent, name) = directory.rsplit_once('/').unwrap();
        self.put(&format!("{directory}/size"), "2048\n");
        self.link(&format!("block/{name}"), &directory);
        if parent != "devices/virtual/block" {
            self.link(&format!("{directory}/device"), parent.trim_end_matches("/block"));
        }
        for attribute in attributes {
            let (name, value) = attribute.split_once('=').unwrap();
            self.put(&format!("{directory}/{name}"), format!("{value}\n"));
        }
    }

    pub fn add_multipath_map(&self, name: &str, paths: &[&str]) {
        self.add(&format!("virtual/block/{name}"), &["dm/uuid=mpath-35000c5"]);
        for path in paths {
            self.link(&format!("block/{name}/slaves/{path}"), &format!("block/{path}"));
            self.link(&format!("block/{path}/holders/{name}"), &format!("block/{name}"));
        }
    }

    /// A machine with a disk of every kind.
    pub fn of_server() -> Self {
        let tree = Self::empty();
        tree.add_sata_disk();
        tree.add_sas_disk_with_two_paths();
        tree.add_disks_that_are_not_local();
        tree.add_nvme_disks();
        tree.add("pci0000:17/0000:18:00.0/host9/target9:2:1/9:2:1:0/block/sdg", &[]);
        tree.add(
            "platform/mmc0/mmc0:0001/block/mmcblk0",
            &["device/type=MMC", "device/serial=0x1"],
        );
        tree.add("platform/mmc0/mmc0:0001/block/mmcblk0/mmcblk0boot0", &["size=8"]);
        tree.add("virtual/block/zram0", &[]);
        tree
    }

    fn add_sata_disk(&self) {
        let port = "pci0000:00/0000:00:17.0/ata5";
        self.put(&format!("devices/{port}/ata_port/ata5/port_no"), "3\n");
        let attributes = [
            "queue/rotational=0",
            "device/vendor=ATA     ",
            "device/model=Samsung SSD 870 ",
            "device/wwid=naa.5002538F4321ABCD",
        ];
        self.add(&format!("{port}/host4/target4:0:0/4:0:0:0/block/sda"), &attributes);
        self.put("block/sda/device/vpd_pg80", "\0\x00\0\x08  S5SX01");
        let swapped_model = "aSsmnu gSS D78 0VE OT1 B";
        self.put("block/sda/device/vpd_pg89", format!("{:114}{swapped_model:458}", ""));
    }

    fn add_sas_disk_with_two_paths(&self) {
        let attributes = ["queue/rotational=1", "device/wwid=naa.5000c5", "device/model=ST8000"];
        let host = "pci0000:5d/0000:5e:00.0/host0";
        let end = format!("{host}/port-0:0/end_device-0:0");
        self.put(&format!("devices/{host}/sas_host/host0/uevent"), "");
        self.put(&format!("devices/{end}/sas_device/end_device-0:0/phy_identifier"), "2\n");
        self.add(&format!("{end}/target0:0:0/0:0:0:0/block/sdb"), &attributes);

        let host = "pci0000:3a/0000:3b:00.0/host1";
        let expander = format!("{host}/port-1:0/expander-1:0");
        let end = format!("{expander}/port-1:0:3/end_device-1:0:3");
        self.put(&format!("devices/{host}/sas_host/host1/uevent"), "");
        self.put(&format!("devices/{expander}/sas_device/expander-1:0/sas_address"), "0x500a\n");
        self.put(&format!("devices/{end}/sas_device/end_device-1:0:3/phy_identifier"), "7\n");
        self.add(&format!("{end}/target1:0:3/1:0:3:0/block/sdc"), &attributes);
    }

    fn add_disks_that_are_not_local(&self) {
        let stick = "pci0000:00/0000:00:14.0/usb2/2-4/2-4.1";
        self.put(&format!("devices/{stick}/idVendor"), "0781\n");
        self.put(&format!("devices/{stick}/serial"), "STICK1\n");
        self.add(&format!("{stick}/2-4.1:1.0/host6/target6:0:0/6:0:0:0/block/sdd"), &[]);

        let host = "pci0000:85/0000:86:00.0/host7";
        self.put(&format!("devices/{host}/fc_host/host7/uevent"), "");
        self.add(&format!("{host}/rport-7:0-1/target7:0:0/7:0:0:1/block/sde"), &[]);
        self.put("devices/platform/host8/iscsi_host/host8/uevent", "");
        self.add("platform/host8/session1/target8:0:0/8:0:0:0/block/sdf", &[]);

        self.add("pci0000:00/0000:00:05.0/virtio2/block/vda", &["ro=1"]);
        self.add("platform/mmc1/mmc1:aaaa/block/mmcblk1", &["device/type=SD", "size=1024"]);
        self.add(
            "pci0000:00/0000:00:11.5/ata1/host2/target2:0:0/2:0:0:0/block/sr0",
            &["removable=1"],
        );
    }

    fn add_nvme_disks(&self) {
        let add = |path: &str, serial: &str, more: &str| {
            let serial = format!("device/serial={serial}   ");
            self.add(path, &["queue/rotational=0", "nsid=1", &serial, more]);
        };
        add("pci0000:d7/0000:d8:00.0/nvme/nvme0/nvme0n1", "N0", "device/transport=pcie");
        add("virtual/nvme-fabrics/ctl/nvme3/nvme3n1", "REMOTE", "device/transport=tcp");

        // With native multipath, each controller has a hidden device for the subsystem's one.
        let subsystem = "virtual/nvme-subsystem/nvme-subsys1";
        add(&format!("{subsystem}/nvme1n1"), "N1", "hidden=0");
        for (number, address) in [(1, "0000:db:00.0"), (2, "0000:da:00.0")] {
            let controller = format!("pci0000:d7/{address}/nvme/nvme{number}");
            add(&format!("{controller}/nvme1c{number}n1"), "N1", "hidden=1");
            self.put(&format!("devices/{controller}/transport"), "pcie\n");
            self.link(
                &format!("devices/{subsystem}/nvme{number}"),
                &format!("devices/{controller}"),
            );
        }
    }
}
