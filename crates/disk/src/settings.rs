//! The settings of an action that writes into a system or a filesystem.

use anyhow::Context;
use tinplate_action::contract::{DeclareAction, DeclareSetting, Purpose, Role, ValueKind};

use crate::FilesystemSelector;
use crate::system::Target;

/// `DEST_DISK`, `PARTITION` and `FS_TYPE`.
#[derive(clap::Args)]
#[command(role = Role::WritesIntoSystem, role = Role::Mounts)]
pub struct FilesystemSettings {
    /// A whole disk, by path or rule, which means the system on it with its fstab's mounts. Or one
    /// filesystem: a partition's or logical volume's path, LABEL=, PARTLABEL=, UUID= or PARTUUID=
    #[arg(long, env, value_kind = ValueKind::DiskOrFilesystem, purpose = Purpose::Target)]
    dest_disk: FilesystemSelector,
    /// One filesystem of a whole disk, in place of its system: a partition's number or GPT name, or
    /// a logical volume as vg/lv
    #[arg(long, env, purpose = Purpose::Partition)]
    partition: Option<String>,
    /// The filesystem's type; needed only if it is not detected
    #[arg(long, env)]
    pub(crate) fs_type: Option<String>,
}

impl FilesystemSettings {
    /// The system or the filesystem that they name.
    pub fn find_target(&self) -> anyhow::Result<Target> {
        Target::find(&self.dest_disk, self.partition.as_deref(), self.fs_type.as_deref())
            .context("DEST_DISK")
    }
}
