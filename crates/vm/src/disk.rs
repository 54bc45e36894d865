//! Disks as a server has them: on any bus, solid or spinning, and with one path or two.

use std::path::PathBuf;

use anyhow::ensure;

use crate::qemu::escape;

const PORTS_PER_SATA_CONTROLLER: usize = 6;

/// The WWN of the machine's first disk, for the buses that need one. Those of the others follow.
const FIRST_WWN: u64 = 0x5000_0000_0000_1000;

/// How a disk is attached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attachment {
    /// virtio-blk.
    Virtio,
    /// The machine's virtio-scsi controller.
    Scsi,
    /// A port of an AHCI controller.
    Sata,
    /// USB mass storage.
    Usb,
    /// The first namespace of an NVMe controller of its own.
    Nvme,
    /// A further namespace of the NVMe controller of the earlier disk with this index.
    NamespaceOf(usize),
}

/// How fast a disk says that it spins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rotation {
    /// Not at all.
    SolidState,
    /// This many times a minute.
    Rpm(u16),
}

/// One of a machine's disks, with more choices than a [`Drive`](crate::Drive) has.
#[derive(Clone, Debug)]
pub struct Disk {
    /// A raw image. It must be a regular file, so that no disk of the host can be handed over.
    pub file: PathBuf,
    /// How it is attached.
    pub attachment: Attachment,
    /// Its logical sector size.
    pub sector_size: u32,
    /// Its serial number. A further namespace has its controller's instead.
    pub serial: String,
    /// What a SATA or SCSI disk says of its rotation. Linux takes silence for platters.
    pub rotation: Option<Rotation>,
    /// Whether a second controller leads to it too. Linux shows such a SCSI disk twice, and such an
    /// NVMe disk once.
    pub has_second_path: bool,
}

impl Disk {
    /// Whether the installer needs [the generic kernel](crate::Installer::prepare_generic) for it.
    pub fn needs_generic_kernel(&self) -> bool {
        matches!(self.attachment, Attachment::Sata | Attachment::Usb)
    }

    /// Whether Linux has two block devices for it.
    pub fn is_seen_twice(&self) -> bool {
        self.has_second_path && self.attachment == Attachment::Scsi
    }

    /// Fails if QEMU cannot make such a disk after the `earlier` ones.
    pub fn check(&self, earlier: &[Self]) -> anyhow::Result<()> {
        use Attachment::{NamespaceOf, Nvme, Sata, Scsi};
        ensure!(self.file.is_file(), "{} is not a regular file", self.file.display());
        ensure!(
            self.rotation.is_none() || matches!(self.attachment, Sata | Scsi),
            "only a SATA or SCSI disk has a rotation rate"
        );
        ensure!(
            !self.has_second_path || matches!(self.attachment, Scsi | Nvme),
            "only a SCSI disk or the first namespace of an NVMe controller can be given two paths"
        );
        ensure!(
            self.attachment != Sata || self.sector_size == 512,
            "QEMU's SATA disks have only 512-byte sectors"
        );
        if let NamespaceOf(owner) = self.attachment {
            ensure!(
                earlier.get(owner).is_some_and(|owner| owner.attachment == Nvme),
                "disk {owner}, counted from 0, is not an earlier one with an NVMe controller"
            );
        }
        Ok(())
    }

    /// The options of `-drive` for its file, under the name `id`.
    fn backend(&self, id: &str) -> anyhow::Result<String> {
        let file = escape(std::path::absolute(&self.file)?.display());
        let locking = if self.is_seen_twice() { ",file.locking=off" } else { "" };
        // The disk is thrown away, so flushes are ignored. Zeros and discards keep the file sparse.
        Ok(format!(
            "if=none,id={id},format=raw,file.driver=file,file.filename={file},cache=unsafe,\
             discard=unmap,detect-zeroes=unmap{locking}"
        ))
    }

    /// The options of `-device` that say what the disk with this `index` is, wherever it is attached.
    fn properties(&self, index: usize) -> String {
        let size = self.sector_size;
        let mut properties = format!("logical_block_size={size},physical_block_size={size}");
        match self.rotation {
            Some(Rotation::SolidState) => properties += ",rotation_rate=1",
            Some(Rotation::Rpm(rate)) => properties += &format!(",rotation_rate={rate}"),
            None => {}
        }
        if self.attachment == Attachment::Sata || self.is_seen_twice() {
            properties += &format!(",wwn={:#x}", FIRST_WWN + index as u64);
        }
        properties
    }
}

/// The arguments that give a machine these disks, and the controllers that they need.
pub(crate) fn qemu_arguments(disks: &[Disk]) -> anyhow::Result<Vec<String>> {
    let mut drives = Vec::new();
    let mut devices = shared_controllers(disks);
    // These come last, so that each disk's first path has the name that it would have alone.
    let mut second_paths = Vec::new();
    for (index, disk) in disks.iter().enumerate() {
        disk.check(&disks[..index])?;
        drives.push(disk.backend(&format!("disk{index}"))?);
        devices.extend(first_path(disks, index));

        let serial = escape(&disk.serial);
        if disk.is_seen_twice() {
            drives.push(disk.backend(&format!("twin{index}"))?);
            let properties = disk.properties(index);
            second_paths.push(format!("virtio-scsi-pci,id=hba{index}"));
            second_paths.push(format!(
                "scsi-hd,bus=hba{index}.0,drive=twin{index},serial={serial},{properties}"
            ));
        } else if disk.has_second_path {
            second_paths.push(format!("nvme,serial={serial},subsys=subsystem{index}"));
        }
    }
    let drives = drives.into_iter().flat_map(|drive| ["-drive".to_owned(), drive]);
    let devices = devices.into_iter().chain(second_paths);
    Ok(drives.chain(devices.flat_map(|device| ["-device".to_owned(), device])).collect())
}

fn count(disks: &[Disk], attachment: Attachment) -> usize {
    disks.iter().filter(|disk| disk.attachment == attachment).count()
}

fn shared_controllers(disks: &[Disk]) -> Vec<String> {
    let mut controllers = Vec::new();
    if count(disks, Attachment::Scsi) > 0 {
        // A USB disk has a SCSI bus inside it, which takes the name `scsi.0`.
        controllers.push("virtio-scsi-pci,id=hba".to_owned());
    }
    // The chipset's own SATA controller is kept for the disk that the installer starts from.
    for number in 0..count(disks, Attachment::Sata).div_ceil(PORTS_PER_SATA_CONTROLLER) {
        controllers.push(format!("ich9-ahci,id=sata{number}"));
    }
    if count(disks, Attachment::Usb) > 0 {
        controllers.push("qemu-xhci,id=usb".to_owned());
    }
    controllers
}

/// The devices that attach the disk with this `index`.
fn first_path(disks: &[Disk], index: usize) -> Vec<String> {
    let disk = &disks[index];
    let serial = escape(&disk.serial);
    let earlier_on_bus = count(&disks[..index], disk.attachment);
    let is_plain_nvme = !disk.has_second_path && count(disks, Attachment::NamespaceOf(index)) == 0;
    let mut devices = Vec::new();
    let model = match disk.attachment {
        Attachment::Virtio => format!("virtio-blk-pci,serial={serial}"),
        Attachment::Scsi => format!("scsi-hd,bus=hba.0,serial={serial}"),
        Attachment::Usb => format!("usb-storage,bus=usb.0,serial={serial}"),
        Attachment::Sata => {
            let controller = earlier_on_bus / PORTS_PER_SATA_CONTROLLER;
            let port = earlier_on_bus % PORTS_PER_SATA_CONTROLLER;
            format!("ide-hd,bus=sata{controller}.{port},serial={serial}")
        }
        Attachment::Nvme if is_plain_nvme => format!("nvme,serial={serial}"),
        Attachment::Nvme => {
            let mut controller = format!("nvme,id=nvme{index},serial={serial}");
            if disk.has_second_path {
                devices.push(format!("nvme-subsys,id=subsystem{index}"));
                controller += &format!(",subsys=subsystem{index}");
            }
            devices.push(controller);
            format!("nvme-ns,bus=nvme{index},nsid=1")
        }
        Attachment::NamespaceOf(owner) => {
            format!("nvme-ns,bus=nvme{owner},nsid={}", earlier_on_bus + 2)
        }
    };
    // The installer has place 0 in the boot order.
    let boot_index = index + 1;
    let properties = disk.properties(index);
    devices.push(format!("{model},drive=disk{index},{properties},bootindex={boot_index}"));
    devices
}

#[cfg(test)]
mod tests {
    use super::*;

    fn disk(attachment: Attachment) -> Disk {
        Disk {
            file: std::env::current_exe().unwrap(),
            attachment,
            sector_size: 512,
            serial: "a".into(),
            rotation: None,
            has_second_path: false,
        }
    }

    #[test]
    fn what_qemu_cannot_make_is_refused_with_the_reason() {
        for (disk, reason) in [
            (Disk { file: "/dev/null".into(), ..disk(Attachment::Virtio) }, "not a regular file"),
            (Disk { rotation: Some(Rotation::SolidState), ..disk(Attachment::Usb) }, "rotation"),
            (Disk { has_second_path: true, ..disk(Attachment::Sata) }, "two paths"),
            (Disk { sector_size: 4096, ..disk(Attachment::Sata) }, "512-byte"),
            (disk(Attachment::NamespaceOf(0)), "not an earlier one"),
        ] {
            let error = qemu_arguments(&[disk]).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }

    #[test]
    fn a_seventh_sata_disk_gets_a_second_controller() {
        let arguments = qemu_arguments(&vec![disk(Attachment::Sata); 7]).unwrap().join(" ");
        assert!(arguments.contains("id=sata1") && arguments.contains("bus=sata1.0"), "{arguments}");
    }
}
