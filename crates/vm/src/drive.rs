//! A machine's disks.

use std::path::PathBuf;

use anyhow::ensure;

use crate::qemu::escape;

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

impl Drive {
    /// The arguments that attach it as the machine's disk number `index`, counted from 0.
    pub(crate) fn qemu_arguments(&self, index: usize) -> anyhow::Result<[String; 4]> {
        ensure!(self.file.is_file(), "{} is not a regular file", self.file.display());
        let file = escape(std::path::absolute(&self.file)?.display());
        // The disk is thrown away, so flushes are ignored. Zeros and discards keep the file sparse.
        let backend = format!(
            "if=none,id=disk{index},format=raw,file.driver=file,file.filename={file},cache=unsafe,\
             discard=unmap,detect-zeroes=unmap"
        );
        let model = match self.bus {
            Bus::Virtio => "virtio-blk-pci",
            Bus::Scsi => "scsi-hd",
            Bus::Nvme => "nvme",
        };
        let serial = escape(&self.serial);
        let sector_size = self.sector_size;
        // The installer has place 0 in the boot order.
        let boot_index = index + 1;
        let device = format!(
            "{model},drive=disk{index},serial={serial},logical_block_size={sector_size},\
             physical_block_size={sector_size},bootindex={boot_index}"
        );
        Ok(["-drive".into(), backend, "-device".into(), device])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_never_a_drive() {
        let drive = Drive {
            file: "/dev/null".into(),
            bus: Bus::Virtio,
            sector_size: 512,
            serial: "a".into(),
        };
        assert!(drive.qemu_arguments(0).is_err());
    }
}
