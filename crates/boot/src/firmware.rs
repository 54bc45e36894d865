//! The kind of firmware that a machine has.

use std::path::Path;

/// Whether this machine started through UEFI firmware.
pub fn is_uefi() -> bool {
    Path::new("/sys/firmware/efi").exists()
}

/// The firmware decides which of a disk's boot loaders starts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Firmware {
    Bios,
    Uefi,
}

impl Firmware {
    pub fn from_is_uefi(is_uefi: bool) -> Self {
        if is_uefi { Self::Uefi } else { Self::Bios }
    }

    /// Its name in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bios => "BIOS",
            Self::Uefi => "UEFI",
        }
    }
}
