//! Block devices, partition tables, selectors and mounts.
//!
//! [`table`] and [`probe`] parse bytes, and [`os`] reads what they found. The other modules talk
//! to the kernel.

mod buffer;
mod busy;
mod bytes;
mod deprecated;
mod device;
mod escape;
mod exclusive;
mod fat;
mod filesystem;
pub mod fstab;
mod hardware;
pub mod inventory;
mod ioctl;
mod links;
mod list;
mod member;
mod mount;
mod new_partition;
mod nodes;
pub mod os;
pub mod probe;
mod random;
mod root;
mod selector;
mod settings;
mod storage;
pub mod table;
mod tag;
mod udev;
mod volume;
mod write;

pub use buffer::AlignedBuffer;
pub use bytes::bytes_at;
#[allow(deprecated)]
pub use deprecated::Kind;
pub use device::{Disk, DiskKind};
pub use fat::Fat;
pub use filesystem::FilesystemSelector;
pub use hardware::distinct_disks;
pub use list::{DiskList, ListedDisk};
pub use new_partition::Placement;
pub use probe::FilesystemType;
pub use root::Root;
pub use selector::DiskSelector;
pub use settings::FilesystemSettings;
pub use storage::Storage;
pub use volume::{Access, OpenVolume, Volume};
pub use write::Attributes;

/// What the fuzz targets reach.
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod internals {
    pub fn parse_fstab(text: &str) -> Vec<crate::fstab::Entry> {
        crate::fstab::parse(text)
    }
}
