//! Boot entries, kernel formats and the deferred jump.
//!
//! A [`BootDisk`] gives access to a disk's files. [`Plan::make`] finds in them what the firmware
//! would boot, [`kexec::load`] hands that to the running kernel, and [`defer`] jumps to it once the
//! agent has had time to report.
#![cfg_attr(feature = "fuzzing", allow(missing_docs))]

mod bls;
pub mod bootargs;
pub mod cmdline;
pub mod defer;
mod deprecated;
mod discover;
mod disk;
pub mod efi;
mod foreign;
mod grub;
pub mod hazard;
mod kernel;
pub mod kexec;
mod menu;
mod meta;
mod pe;
mod plan;
pub mod power_command;
mod systemd_boot;
#[cfg(test)]
mod tests;
mod uki;
mod version;

pub use deprecated::bootconfig;
pub use disk::{BootDisk, BootFile};
pub use foreign::UnsupportedLoader;
pub use plan::{Plan, Request};

/// What the fuzz targets reach.
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod internals {
    pub use crate::discover::for_firmware;
    pub use crate::disk::fixture;
    pub use crate::efi::load_option::{encode, is_network, is_ours, place};
    pub use crate::menu::Entry;
    pub use crate::meta::record as meta_record;
    pub use crate::pe::Pe;
}

/// Whether this machine started through UEFI firmware.
pub fn is_uefi() -> bool {
    std::path::Path::new("/sys/firmware/efi").exists()
}
