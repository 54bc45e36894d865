//! A machine's plain disks. A [`Disk`] has more choices.

use std::path::PathBuf;

use crate::disk::{Attachment, Disk};

/// How a disk is attached, which decides its name in the guest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bus {
    /// `/dev/vda`
    Virtio,
    /// `/dev/sda`
    Scsi,
    /// `/dev/nvme0n1`
    Nvme,
}

/// One of a machine's disks.
#[derive(Clone, Debug)]
pub struct Drive {
    /// A raw image. It must be a regular file, so that no disk of the host can be handed over.
    pub file: PathBuf,
    /// How it is attached.
    pub bus: Bus,
    /// Its logical sector size.
    pub sector_size: u32,
    /// Its serial number.
    pub serial: String,
}

impl From<Drive> for Disk {
    fn from(Drive { file, bus, sector_size, serial }: Drive) -> Self {
        let attachment = match bus {
            Bus::Virtio => Attachment::Virtio,
            Bus::Scsi => Attachment::Scsi,
            Bus::Nvme => Attachment::Nvme,
        };
        Self { file, attachment, sector_size, serial, rotation: None, has_second_path: false }
    }
}
