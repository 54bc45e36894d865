//! Looking for installed systems among a disk's volumes.

use anyhow::{Context, bail};
use tinplate_action::log;

use super::installed::System;
use super::roots::{self, FoundRoot};
use super::sources::Sources;
use crate::btrfs::Subvolumes;
use crate::inventory::{self, BlockDevice};
use crate::{Access, FilesystemSelector, FilesystemType, Layout, Volume};

/// What a look into some volumes has found. No partition's name or type shows a root reliably, so
/// each candidate is mounted, read-only, and let go again.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Search {
    /// The systems, in the order of their volumes.
    pub systems: Vec<System>,
    /// Why candidates could not be looked into.
    pub errors: Vec<anyhow::Error>,
    /// What was there, for messages.
    pub description: String,
}

impl Search {
    /// Looks into all that `selector` names: a whole disk, or one of its volumes.
    pub fn on(selector: &FilesystemSelector) -> anyhow::Result<Self> {
        if let Some(layout) = whole_disk(selector)? {
            return Ok(Self::on_disk(&layout));
        }
        let volume = selector.find_one(None)?;
        // A partition may be a physical volume or a member, with the root inside.
        let inside = Layout::of(&volume.device).ok().filter(|_| volume.partition.is_none());
        Ok(match inside {
            Some(inside) => Self::among(&inside.usable(), inside.describe(), Layout::around),
            None => Self::in_volumes(&[volume]),
        })
    }

    pub(super) fn on_disk(layout: &Layout) -> Self {
        Self::among(&layout.usable(), layout.describe(), |_| layout.clone())
    }

    pub(super) fn in_volumes(volumes: &[Volume]) -> Self {
        Self::among(volumes, inventory::list(volumes), Layout::around)
    }

    /// `disk_of` gives the volumes that the fstab of a root may name.
    fn among(volumes: &[Volume], description: String, disk_of: impl Fn(&Volume) -> Layout) -> Self {
        let mut search = Self { description, ..Self::default() };
        for volume in volumes.iter().filter(|volume| could_hold_root(volume)) {
            if let Err(error) = search.look_into(volume, &disk_of) {
                search.errors.push(error);
            }
        }
        search
    }

    fn look_into(
        &mut self,
        volume: &Volume,
        disk_of: impl Fn(&Volume) -> Layout,
    ) -> anyhow::Result<()> {
        let top = volume.mount_top_level(None, Access::ReadOnly)?;
        let failure = || format!("cannot read the subvolumes of {volume}");
        let roots = if volume.filesystem_type() == Some(FilesystemType::Btrfs) {
            let subvolumes = Subvolumes::read(&top).with_context(failure)?;
            self.description += &format!("; {volume} has the subvolumes {subvolumes}");
            roots::among_subvolumes(volume, &top, &subvolumes).with_context(failure)?
        } else {
            Vec::from_iter(FoundRoot::recognise(&top))
        };
        for root in roots {
            let path = root.subvolume.as_ref().map_or("/".as_ref(), |subvolume| &*subvolume.path);
            let sources = Sources::read(disk_of(volume), volume.clone(), &top.subtree(path)?);
            self.systems.push(System { volume: volume.clone(), root, sources, spans_disks: false });
        }
        Ok(())
    }

    /// The one system. None or several is an error that lists what there is.
    pub fn into_only(mut self) -> anyhow::Result<System> {
        // A data partition may have an /etc, but hardly an os-release.
        if self.systems.iter().any(|system| system.root.has_os_release) {
            self.systems.retain(|system| system.root.has_os_release);
        }
        if self.systems.len() > 1 {
            let systems = inventory::list(&self.systems);
            bail!("there are several systems, on {systems}; choose one with PARTITION");
        }
        if let Some(system) = self.systems.pop() {
            for error in self.errors {
                log::warn(format_args!("passed over in the search for the system: {error:#}"));
            }
            return Ok(system);
        }
        // A volume that could not be mounted may be the very root.
        if let Some(error) = self.errors.pop() {
            return Err(error);
        }
        bail!(
            "no installed system is there; write an image first, or name one filesystem with \
             PARTITION; it has: {}",
            self.description
        )
    }
}

impl System {
    /// The one system whose root is among `volumes`. Its fstab's sources are looked for on the
    /// root's disk.
    pub fn find(volumes: &[Volume]) -> anyhow::Result<Self> {
        Search::in_volumes(volumes).into_only()
    }

    /// The one system on the disk that has `layout`.
    pub fn find_on(layout: &Layout) -> anyhow::Result<Self> {
        Search::on_disk(layout).into_only()
    }
}

/// The volumes of the disk that `selector` names, unless it names a single filesystem.
pub(super) fn whole_disk(selector: &FilesystemSelector) -> anyhow::Result<Option<Layout>> {
    if !matches!(selector, FilesystemSelector::Device(_)) {
        return Ok(None);
    }
    let volumes = selector.find(None)?;
    let without_table = volumes.first().filter(|volume| volume.partition.is_none());
    let Some(volume) = without_table else { return selector.layout().map(Some) };
    let is_partition = BlockDevice::of(&volume.device).is_some_and(|node| node.parent().is_some());
    if is_partition || volume.logical_name().is_some() {
        return Ok(None);
    }
    // LVM and md can take a disk that has no table.
    let layout = Layout::of(&volume.device)?;
    Ok((volume.is_lvm() || layout.volumes.len() > 1).then_some(layout))
}

/// Whether `volume` has a filesystem of a type that distributions use for their root.
fn could_hold_root(volume: &Volume) -> bool {
    use FilesystemType::{Btrfs, Ext4, Xfs};
    matches!(volume.filesystem_type(), Some(Ext4 | Xfs | Btrfs))
}
