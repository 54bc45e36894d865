//! A throwaway QEMU machine that runs Docker, assembled from Debian's packages.
//!
//! Nothing is installed on the host and root is not needed: QEMU and the guest's programs are
//! unpacked into a cache by [`debian`]. An [`Installer`] is the guest system, which lives in RAM as
//! a netbooted one does. A [`Machine`] boots it with the disks and the [`Network`] of a [`Spec`].

pub mod cache;
pub mod debian;
mod initramfs;
mod installer;
mod ipxe;
mod machine;
mod network;
pub mod process;
mod qemu;
pub mod secure_boot;
mod uefi;

pub use initramfs::Initramfs;
pub use installer::Installer;
pub use machine::{BootMethod, BootOrder, Bus, Drive, Machine, Spec};
pub use network::Network;
pub use qemu::Accelerator;
