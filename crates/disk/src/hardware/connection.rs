//! How a disk is connected, read from the devices above it in sysfs.
//!
//! The numbers in names such as `host3`, `ata4` and `nvme1` follow the order of probing. A slot is
//! therefore made of PCI addresses and port numbers, as udev makes those in `/dev/disk/by-path`.

use std::fs;
use std::path::{Path, PathBuf};

use tinplate_action::contract::values::Transport;

use crate::inventory::{BlockDevice, read_attribute};

/// The way from the machine to a disk.
#[derive(Default)]
pub struct Connection {
    pub transport: Option<Transport>,
    /// Whether it leaves the machine for a storage network.
    pub is_san: bool,
    pub slot: Option<String>,
    pub slot_aliases: Vec<String>,
}

impl Connection {
    pub fn of(disk: &BlockDevice) -> Self {
        let name = disk.name();
        let mut connection = if name.starts_with("nvme") {
            Self::of_nvme(disk)
        } else if let Some(address) = ScsiAddress::above(disk.sysfs_path()) {
            Self::of_scsi(disk.sysfs_path(), &address)
        } else {
            let prefixes = [("vd", Transport::Virtio), ("mmcblk", Transport::Mmc)];
            let known = prefixes.into_iter().find(|(prefix, _)| name.starts_with(prefix));
            Self {
                transport: known.map(|(_, transport)| transport),
                is_san: name.starts_with("rbd"),
                slot: controller_slot(disk.sysfs_path()),
                ..Self::default()
            }
        };
        // Talos calls this the bus path.
        if let Some((_, bus_path)) = disk.sysfs_path().to_string_lossy().split_once("/devices/") {
            connection.slot_aliases.push(format!("/{bus_path}"));
        }
        connection
    }

    fn of_nvme(disk: &BlockDevice) -> Self {
        let controllers = nvme_controllers(&disk.sysfs_path().join("device"));
        let fabric = controllers.iter().find_map(|controller| {
            read_attribute(controller, "transport").filter(|transport| transport != "pcie")
        });
        if let Some(fabric) = fabric {
            // `transport=nvme` must not reach disks that other machines may be using.
            let transport = (fabric == "fc").then_some(Transport::Fc);
            return Self { transport, is_san: true, ..Self::default() };
        }
        let namespace = disk.attribute("nsid").unwrap_or_default();
        let slots = controllers.iter().filter_map(|controller| controller_slot(controller));
        let slots: Vec<_> = slots.map(|slot| format!("{slot}-nvme-{namespace}")).collect();
        Self {
            transport: Some(Transport::Nvme),
            is_san: false,
            slot: slots.iter().min().cloned(),
            slot_aliases: slots,
        }
    }

    fn of_scsi(disk: &Path, address: &ScsiAddress) -> Self {
        let host = numbered_above(disk, "host");
        let host_is = |class: &str| host.is_some_and(|host| host.join(class).exists());
        let classes = [
            ("fc_host", Transport::Fc),
            ("iscsi_host", Transport::Iscsi),
            ("sas_host", Transport::Sas),
        ];
        let buses =
            [("usb", Transport::Usb), ("ata", Transport::Sata), ("virtio", Transport::Virtio)];
        let by_class = classes.into_iter().find(|(class, _)| host_is(class));
        let by_bus = buses.into_iter().find(|(bus, _)| numbered_above(disk, bus).is_some());
        let transport = by_class.or(by_bus).map(|(_, transport)| transport);

        let ScsiAddress { channel, target, lun } = address;
        let by_address = format!("scsi-0:{channel}:{target}:{lun}");
        let port = match transport {
            Some(Transport::Usb) => usb_port(disk).map(|port| format!("{port}-{by_address}")),
            Some(Transport::Sata) => ata_port(disk, address),
            Some(Transport::Sas) => sas_port(disk, address).or(Some(by_address)),
            // Their targets are numbered as they are discovered, and every such disk has a WWN.
            Some(Transport::Fc | Transport::Iscsi) => None,
            _ => Some(by_address),
        };
        let slot = controller_slot(disk).zip(port).map(|(slot, port)| format!("{slot}-{port}"));
        // udev has a second link for a SATA disk, with only the port's number.
        let short_slot = slot.as_deref().and_then(|slot| slot.strip_suffix(".0"));
        Self {
            transport,
            is_san: matches!(transport, Some(Transport::Fc | Transport::Iscsi))
                || host_is("srp_host"),
            slot_aliases: short_slot.map(str::to_owned).into_iter().collect(),
            slot,
        }
    }
}

/// A SCSI device's address, without the host's number.
struct ScsiAddress {
    channel: String,
    target: String,
    lun: String,
}

impl ScsiAddress {
    /// The address of the device that has `disk` as `ADDRESS/block/NAME`.
    fn above(disk: &Path) -> Option<Self> {
        let parts: Vec<_> = name_of(disk.parent()?.parent()?).split(':').collect();
        let [_host, channel, target, lun] = parts[..] else { return None };
        Some(Self { channel: channel.into(), target: target.into(), lun: lun.into() })
    }
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Whether `path` is called `prefix` and a number, as `host3` is.
fn is_numbered(path: &Path, prefix: &str) -> bool {
    name_of(path).strip_prefix(prefix).is_some_and(|number| number.parse::<u32>().is_ok())
}

fn numbered_above<'a>(device: &'a Path, prefix: &str) -> Option<&'a Path> {
    device.ancestors().find(|ancestor| is_numbered(ancestor, prefix))
}

/// The nearest PCI function above `device`, as `pci-0000:3b:00.0`.
fn controller_slot(device: &Path) -> Option<String> {
    let is_pci_address = |name: &&str| {
        let separators = name.trim_matches(|c: char| c.is_ascii_hexdigit());
        // Behind Intel's VMD the domain has five digits. A USB interface has a hyphen.
        separators.len() == ":00:00.".len()
            && separators.split(|c: char| c.is_ascii_hexdigit()).collect::<String>() == "::."
    };
    let address = device.ancestors().map(name_of).find(is_pci_address)?;
    Some(format!("pci-{address}"))
}

/// The controllers of a namespace whose parent is `device`. With native multipath, that is a
/// subsystem, which links to each of them.
fn nvme_controllers(device: &Path) -> Vec<PathBuf> {
    let Ok(device) = device.canonicalize() else { return Vec::new() };
    if is_numbered(&device, "nvme") {
        return vec![device];
    }
    let entries = fs::read_dir(device).into_iter().flatten().flatten().map(|entry| entry.path());
    let links = entries.filter(|entry| is_numbered(entry, "nvme"));
    links.filter_map(|link| link.canonicalize().ok()).collect()
}

/// `usb-0:4.1:1.0`, from the interface that is called `2-4.1:1.0`.
fn usb_port(disk: &Path) -> Option<String> {
    let interface = numbered_above(disk, "host")?.parent()?;
    let (_bus, ports) = name_of(interface).split_once('-')?;
    Some(format!("usb-0:{ports}"))
}

fn ata_port(disk: &Path, address: &ScsiAddress) -> Option<String> {
    let port = numbered_above(disk, "ata")?;
    let number = class_attribute(port, "ata_port", "port_no")?;
    Some(match address.channel.as_str() {
        "0" => format!("ata-{number}.{}", address.target),
        // The disk is behind a port multiplier.
        channel => format!("ata-{number}.{channel}.0"),
    })
}

/// `None` for a RAID controller's volume, which has no port.
fn sas_port(disk: &Path, address: &ScsiAddress) -> Option<String> {
    let nearest = |prefix| disk.ancestors().find(|device| name_of(device).starts_with(prefix));
    let phy = class_attribute(nearest("end_device-")?, "sas_device", "phy_identifier")?;
    let expander = nearest("expander-")
        .and_then(|expander| class_attribute(expander, "sas_device", "sas_address"));
    let expander = expander.map(|address| format!("exp{address}-")).unwrap_or_default();
    Some(format!("sas-{expander}phy{phy}-lun-{}", address.lun))
}

/// An attribute that `class` has for `device`, which sysfs keeps in `DEVICE/CLASS/DEVICE`.
fn class_attribute(device: &Path, class: &str, name: &str) -> Option<String> {
    read_attribute(&device.join(class).join(name_of(device)), name)
}
