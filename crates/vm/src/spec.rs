//! What a machine is made of, and how it boots.

use std::path::PathBuf;

use crate::drive::Drive;
use crate::network::Network;

/// What a machine is made of.
#[derive(Clone, Debug)]
pub struct Spec {
    /// Its disks, in order.
    pub drives: Vec<Drive>,
    /// Its one link.
    pub network: Network,
    /// More arguments for the installer's kernel.
    pub kernel_arguments: Vec<String>,
    /// With a directory for the firmware's state, it has UEFI instead of a BIOS.
    pub uefi: Option<PathBuf>,
}

/// Whether the installer is on offer, as it is while netboot is on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BootOrder {
    /// The installer starts, unless UEFI has been told otherwise.
    InstallerFirst,
    /// The machine starts from its disks.
    DisksOnly,
}

/// How the firmware starts the installer, and what it checks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BootMethod {
    /// The quickest way, with no checks and no network.
    Direct,
    /// By Debian's signed shim and GRUB, under UEFI firmware that starts only signed programs.
    SecureBoot,
    /// By iPXE in the network card's ROM, which fetches it over HTTP.
    Ipxe,
}
