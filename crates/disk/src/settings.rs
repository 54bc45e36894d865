//! The settings of an action that writes to one filesystem.

use anyhow::Context;
use tinplate_action::contract::{DeclareAction, DeclareSetting, Purpose, Role, ValueKind};

use crate::{Access, FilesystemSelector, Root, Volume};

/// `DEST_DISK`, `PARTITION` and `FS_TYPE`.
#[derive(clap::Args)]
#[command(role = Role::WritesIntoSystem, role = Role::Mounts)]
pub struct FilesystemSettings {
    /// The filesystem: a partition's path, LABEL=, PARTLABEL=, UUID= or PARTUUID=, or a disk with
    /// PARTITION
    #[arg(long, env, value_kind = ValueKind::Filesystem, purpose = Purpose::Target)]
    dest_disk: FilesystemSelector,
    /// Which partition to use if a whole disk is named: its number or GPT name
    #[arg(long, env, purpose = Purpose::Partition)]
    partition: Option<String>,
    /// The filesystem's type; needed only if it is not detected
    #[arg(long, env)]
    fs_type: Option<String>,
}

impl FilesystemSettings {
    /// The volume that they name.
    pub fn find(&self) -> anyhow::Result<Volume> {
        self.dest_disk.find_one(self.partition.as_deref()).context("DEST_DISK")
    }

    /// Mounts `volume` for writing, until the result is dropped.
    pub fn mount(&self, volume: &Volume) -> anyhow::Result<Root> {
        volume.mount(self.fs_type.as_deref(), Access::ReadWrite)
    }
}
