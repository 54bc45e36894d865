//! Which volumes a boot loader can reach on a disk, and which of them the operator has named.

use tinplate_disk::{FoundVolume, Identity, Layout, Refusal, Volume};

/// A volume, with the ways in which the firmware and GRUB know it.
pub struct BootVolume {
    pub volume: Volume,
    /// Whether it is a partition, or all, of the disk. The firmware sees nothing else.
    pub is_partition: bool,
    /// The array or logical volume that it is.
    pub identity: Identity,
    /// The running array through which its files are read and written, if it is a member that
    /// looks like the array itself. That is so where the metadata is at the end.
    pub array: Option<Volume>,
    pub is_selected: bool,
    /// Whether it holds volumes that are listed apart from it.
    pub is_container: bool,
}

impl BootVolume {
    /// A partition that is selected, and has nothing but a filesystem inside.
    fn plain(volume: Volume) -> Self {
        Self {
            volume,
            is_partition: true,
            identity: Identity::Plain,
            array: None,
            is_selected: true,
            is_container: false,
        }
    }

    /// The volume to open for its files.
    pub fn source(&self) -> &Volume {
        self.array.as_ref().unwrap_or(&self.volume)
    }

    fn is_same_as(&self, other: &Volume) -> bool {
        self.volume.is_same_as(other) || self.source().is_same_as(other)
    }

    /// Whether this is a member that shows the filesystem of `array`.
    fn mirrors(&self, array: &FoundVolume) -> bool {
        self.is_container
            && matches!(array.identity, Identity::Array { .. })
            && array.volume.filesystem_type().is_some()
            && array.volume.superblock == self.volume.superblock
    }
}

/// All that is on a disk.
pub struct Survey {
    /// The selected volumes come first.
    pub volumes: Vec<BootVolume>,
    /// What cannot be looked into.
    pub refusals: Vec<Refusal>,
}

impl Survey {
    /// Just these partitions, all of them selected.
    pub fn of_partitions(partitions: Vec<Volume>) -> Self {
        let volumes = partitions.into_iter().map(BootVolume::plain).collect();
        Self { volumes, refusals: Vec::new() }
    }

    /// The disk that `selected` are on. A selected physical volume or array member brings the
    /// disk's logical volumes and arrays with it.
    pub fn around(selected: Vec<Volume>) -> Self {
        let Layout { volumes: found, refusals } =
            selected.first().map(layout_of_disk).unwrap_or_default();
        let mut volumes = merge_members_with_arrays(found);
        for volume in &selected {
            match volumes.iter_mut().find(|known| known.is_same_as(volume)) {
                Some(known) if known.is_partition || known.identity != Identity::Plain => {
                    known.is_selected = true;
                }
                // Such as a thin volume that lvm has activated. It then stands alone.
                _ => return Self::of_partitions(selected),
            }
        }
        let has_selected_container = volumes
            .iter()
            .any(|known| known.is_selected && known.is_container && known.array.is_none());
        for inner in volumes.iter_mut().filter(|known| !known.is_partition) {
            inner.is_selected |= has_selected_container;
        }
        volumes.sort_by_key(|known| !known.is_selected);
        Self { volumes, refusals }
    }
}

/// The layout of the nearest disk under `volume` that has a partition table. That may be an array,
/// which firmware RAID presents as a disk.
fn layout_of_disk(volume: &Volume) -> Layout {
    match volume.all_on_same_disk().first() {
        Some(first) if first.partition.is_some() => Layout::of(&first.device).unwrap_or_default(),
        _ => Layout::around(volume),
    }
}

/// Lists each filesystem once, so that a file is not found on a member and again on its array.
fn merge_members_with_arrays(found: Vec<FoundVolume>) -> Vec<BootVolume> {
    // A layout starts with the disk's own partitions.
    let disk = found.first().map(|first| first.volume.device.clone());
    let mut volumes: Vec<BootVolume> = Vec::new();
    for found in found {
        if let Some(member) = volumes.iter_mut().find(|member| member.mirrors(&found)) {
            member.identity = found.identity.clone();
            member.array = Some(found.volume.clone());
            // A second member on the same disk would show the files yet again.
            volumes.retain(|other| other.array.is_some() || !other.mirrors(&found));
            continue;
        }
        volumes.push(BootVolume {
            is_partition: Some(&found.volume.device) == disk.as_ref(),
            volume: found.volume,
            identity: found.identity,
            array: None,
            is_selected: false,
            is_container: found.is_container,
        });
    }
    volumes
}
