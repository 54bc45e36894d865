//! Reading LVM's metadata. Nothing here writes, or talks to the kernel.
//!
//! A physical volume starts with a [`Label`], which points to its metadata areas. Each of those
//! holds the description of the whole [`VolumeGroup`], as text. Damaged or absurd metadata gives
//! an error of the kind [`std::io::ErrorKind::InvalidData`].

mod group;
mod id;
mod label;
mod name;
mod segment;
mod text;

pub use self::group::{LogicalVolume, VolumeGroup, VolumeKind, newest};
pub use self::id::Id;
pub use self::label::{Label, checksum};
pub use self::name::Name;
pub use self::segment::{Extent, Segment};

#[cfg(test)]
mod tests;
