//! Boot entries, kernel formats and the deferred jump.
//!
//! A [`BootDisk`] gives access to a disk's files. [`Plan::make`] finds in them what the firmware
//! would boot, [`kexec::load`] hands that to the running kernel, and [`defer`] jumps to it once the
//! agent has had time to report.

mod bls;
pub mod bootargs;
pub mod bootconfig;
pub mod cmdline;
pub mod defer;
mod discover;
mod disk;
pub mod efi;
mod grub;
pub mod hazard;
mod kernel;
pub mod kexec;
mod menu;
mod pe;
mod plan;
mod systemd_boot;
#[cfg(test)]
mod tests;
mod uki;

pub use disk::{BootDisk, BootFile};
pub use plan::{Plan, Request};

/// Whether this machine started through UEFI firmware.
pub fn is_uefi() -> bool {
    std::path::Path::new("/sys/firmware/efi").exists()
}
