//! The one filesystem that an action works on, or what is there instead.

use std::path::Path;

use anyhow::{anyhow, bail};

use crate::{DiskSelector, FilesystemSelector, Volume, inventory};

const LVM: &str = "LVM2_member";
const LVM_ADVICE: &str = "LVM volumes are not activated here, so run `vgchange -ay` in an earlier \
                          action and name the volume's node, or use an image without LVM";

impl FilesystemSelector {
    /// The one volume that this names. A whole disk needs `partition`.
    pub fn find_one(&self, partition: Option<&str>) -> anyhow::Result<Volume> {
        let volumes = self.find(partition).map_err(|error| self.blame_lvm().unwrap_or(error))?;
        let is_named = partition.is_some() || !matches!(self, Self::Device(_));
        match &volumes[..] {
            [volume] if is_named || volume.partition.is_none() => Ok(volume.clone()),
            _ => bail!(
                "{self} is a whole disk; name one of its partitions, or set PARTITION: {}",
                Volume::account(&volumes)
            ),
        }
    }

    /// The better explanation, if this is the absent node of a logical volume.
    fn blame_lvm(&self) -> Option<anyhow::Error> {
        let Self::Device(DiskSelector::Path(path)) = self else { return None };
        // Both /dev/mapper/group-volume and /dev/group/volume have this shape.
        if path.exists() || path.parent()?.parent()? != Path::new("/dev") {
            return None;
        }
        let mut members = Volume::all();
        members.retain(Volume::is_lvm);
        let found = inventory::list(&members);
        (!members.is_empty())
            .then(|| anyhow!("{self} does not exist, and there is LVM on {found}; {LVM_ADVICE}"))
    }
}

impl Volume {
    /// `volumes` on one line for an error message, with advice if LVM may hide what was wanted.
    pub fn account(volumes: &[Self]) -> String {
        let list = inventory::list(volumes);
        if volumes.iter().any(Self::is_lvm) { format!("{list}; {LVM_ADVICE}") } else { list }
    }

    /// What to do about a volume that holds no filesystem.
    pub(crate) fn way_in(&self) -> &'static str {
        match self.superblock.as_ref().map(|found| found.kind) {
            Some(LVM) => LVM_ADVICE,
            Some("crypto_LUKS") => "unlock it in an earlier action, and name the unlocked device",
            Some("linux_raid_member") => "assemble the array in an earlier action, and name that",
            _ => "name another partition",
        }
    }

    fn is_lvm(&self) -> bool {
        self.superblock.as_ref().is_some_and(|found| found.kind == LVM)
    }
}
