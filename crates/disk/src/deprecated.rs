//! Names from the first release, kept so that programs which use them still compile.

use std::io;
use std::path::{Path, PathBuf};

use crate::system::Target;
use crate::table::Gpt;
use crate::{Disk, DiskKind, FilesystemSettings, Placement, Root, Volume};

/// The old name of [`DiskKind`].
#[deprecated(note = "use `DiskKind`")]
pub type Kind = DiskKind;

impl Disk {
    /// The old name of [`Disk::truncate`].
    #[deprecated(note = "use `truncate`")]
    pub fn empty(&mut self) -> io::Result<()> {
        self.truncate()
    }

    /// [`Disk::append_partition`], with the placement as a flag.
    #[deprecated(note = "use `append_partition`")]
    pub fn add_partition(
        &mut self,
        name: &str,
        content: &[u8],
        at_end: bool,
    ) -> anyhow::Result<u32> {
        let placement = if at_end { Placement::EndOfDisk } else { Placement::AfterLastPartition };
        self.append_partition(name, content, placement)
    }
}

impl FilesystemSettings {
    /// The volume of [`FilesystemSettings::find_target`].
    #[deprecated(note = "use `find_target`")]
    pub fn find(&self) -> anyhow::Result<Volume> {
        Ok(self.find_target()?.volume().clone())
    }

    /// Mounts `volume` for writing, until the result is dropped. If it is the target's, it comes
    /// with the target's mounts.
    #[deprecated(note = "use `Target::mount`")]
    pub fn mount(&self, volume: &Volume) -> anyhow::Result<Root> {
        match self.find_target() {
            Ok(target) if target.volume().is_same_as(volume) => target.mount(),
            _ => Target::filesystem(volume.clone(), self.fs_type.as_deref())?.mount(),
        }
    }
}

impl Gpt {
    /// [`Gpt::resize`], with the backup's offset and bytes as a pair.
    #[deprecated(note = "use `resize`")]
    pub fn relocate(&self, head: &mut [u8], disk_size: u64) -> Option<(u64, Vec<u8>)> {
        self.resize(head, disk_size).map(|backup| (backup.offset, backup.bytes))
    }
}

impl Root {
    /// The old name of [`Root::proc_path`].
    #[deprecated(note = "use `proc_path`")]
    pub fn reach(&self, resolved: &Path) -> PathBuf {
        self.proc_path(resolved)
    }
}

impl Volume {
    /// The old name of [`Volume::describe_all`].
    #[deprecated(note = "use `describe_all`")]
    pub fn account(volumes: &[Self]) -> String {
        Self::describe_all(volumes)
    }

    /// [`Volume::filesystem_type`] as text.
    #[deprecated(note = "use `filesystem_type`")]
    pub fn filesystem(&self) -> Option<&'static str> {
        self.filesystem_name()
    }

    /// The old name of [`Volume::all_on_same_disk`].
    #[deprecated(note = "use `all_on_same_disk`")]
    pub fn neighbours(&self) -> Vec<Self> {
        self.all_on_same_disk()
    }
}
