//! wipedisk's settings.

use tinplate_action::contract::{DeclareAction, DeclareSetting, Purpose, Role, ValueKind};
use tinplate_disk::DiskList;

/// Which disks to erase, and how.
#[derive(clap::Args)]
#[command(role = Role::ErasesDisk)]
pub struct Settings {
    /// The disks to erase, separated by commas: paths, rules such as type=hdd&size>=4T, or all for
    /// every local disk
    #[arg(long, env, list_of = ValueKind::Disk, purpose = Purpose::Target)]
    pub(crate) disks: DiskList,
    /// Disks to leave alone although DISKS covers them, named in the same way. An entry that
    /// matches no disk is an error
    #[arg(long, env, list_of = ValueKind::Disk, purpose = Purpose::SparedDisks)]
    pub(crate) keep_disks: Option<DiskList>,
    /// signatures clears what marks a table, array, volume or filesystem, and leaves the data; zero
    /// overwrites every byte; nvme-format is an NVMe drive's own secure erase
    #[arg(long, env, default_value = "signatures", ignore_case = true)]
    pub(crate) method: Method,
    /// Change nothing; make every check, and list what would be stopped and erased
    #[arg(long, env, purpose = Purpose::DryRun)]
    pub(crate) dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Method {
    Signatures,
    Zero,
    NvmeFormat,
}

impl Method {
    /// As the setting spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Signatures => "signatures",
            Self::Zero => "zero",
            Self::NvmeFormat => "nvme-format",
        }
    }
}
