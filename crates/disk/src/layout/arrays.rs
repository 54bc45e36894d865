//! The running arrays that a device is a member of.

use std::path::Path;

use super::found::Identity;
use crate::inventory::BlockDevice;
use crate::md;

/// The running arrays that are built directly on `node`. A firmware's format allows several.
pub fn running_on(node: &Path) -> Vec<BlockDevice> {
    let mut holders = BlockDevice::of(node).map(|device| device.holders()).unwrap_or_default();
    // An array that waits for more members already holds those that it has.
    holders.retain(|holder| holder.is_raid_array() && holder.size() > 0);
    holders.retain(|array| array.attribute("md/array_state").as_deref() != Some("inactive"));
    holders
}

/// The identity of the volumes that lie directly on `node`.
pub fn identity_of(node: &Path) -> Identity {
    let device = BlockDevice::of(node).map(|device| device.parent().unwrap_or(device));
    let Some(array) = device.filter(BlockDevice::is_raid_array) else { return Identity::Plain };
    let version = array.attribute("md/metadata_version").unwrap_or_default();
    let read_superblock = |member: &BlockDevice| {
        let superblocks = md::Superblock::read_all(&mut member.open()?).ok()?;
        // An earlier array may have left one of another version.
        superblocks.into_iter().find(|superblock| superblock.version.to_string() == version)
    };
    Identity::of_array(array.slaves().iter().find_map(read_superblock))
}
