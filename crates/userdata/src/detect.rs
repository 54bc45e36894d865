//! Finding the system on a disk, and the volume that its configuration goes to.

use anyhow::{Context, bail};
use tinplate_disk::os::OperatingSystem;
use tinplate_disk::{Access, FilesystemType, Volume, inventory};

use crate::settings::TargetOs;
use crate::system::System;

/// The system on the disk that has `volumes`. Unless `target` names one, it is detected.
pub fn find_system(volumes: &[Volume], target: TargetOs) -> anyhow::Result<System> {
    let immutable_system = match target {
        TargetOs::Auto => OperatingSystem::detect(volumes),
        TargetOs::Bottlerocket => Some(OperatingSystem::Bottlerocket),
        TargetOs::Flatcar => Some(OperatingSystem::Flatcar),
        TargetOs::Talos => Some(OperatingSystem::Talos),
        TargetOs::CloudInit => None,
    };
    let Some(system) = immutable_system else {
        return find_cloud_init_root(volumes).map(System::CloudInit);
    };

    let partition = system.config_partition(volumes).with_context(|| {
        format!(
            "it has no {} partition; check TARGET_OS and DEST_DISK, which has: {}",
            system.config_partition_name(),
            Volume::describe_all(volumes)
        )
    })?;
    Ok(match system {
        OperatingSystem::Bottlerocket => System::Bottlerocket { private: partition.clone() },
        OperatingSystem::Flatcar => System::Flatcar { oem: partition.clone() },
        // Its META partition only shows that this is Talos. The seed goes to another.
        OperatingSystem::Talos => System::Talos,
    })
}

/// The one root filesystem that has cloud-init. No partition name shows that, so each candidate is
/// mounted, read-only, and looked into.
fn find_cloud_init_root(volumes: &[Volume]) -> anyhow::Result<Volume> {
    let mut roots = Vec::new();
    let mut root_without_cloud_init = None;
    let mut mount_error = None;
    for volume in volumes.iter().filter(|volume| could_be_root(volume)) {
        match volume.mount(None, Access::ReadOnly) {
            Ok(root) if root.has("/etc/cloud/cloud.cfg") => roots.push(volume),
            Ok(root) if root.has("/etc/os-release") => root_without_cloud_init = Some(volume),
            // It is another part of a system, such as /boot.
            Ok(_) => {}
            Err(error) => mount_error = Some(error),
        }
    }

    match roots[..] {
        [root] => return Ok(root.clone()),
        [] => {}
        _ => bail!(
            "several systems have cloud-init; give one's partition as DEST_DISK: {}",
            inventory::list(&roots)
        ),
    }
    // A volume that could not be mounted may be the very root, so that is reported first.
    if let Some(error) = mount_error {
        return Err(error);
    }
    if let Some(volume) = root_without_cloud_init {
        bail!(
            "the system on {volume} has no cloud-init; use an image that has it, such as Debian's \
             \"generic\" and not its \"nocloud\""
        );
    }
    bail!(
        "no system with cloud-init, Flatcar, Talos or Bottlerocket is there; write an image first, \
         and name the whole disk; it has: {}",
        Volume::describe_all(volumes)
    )
}

/// Whether `volume` has a filesystem of a type that distributions use for their root.
fn could_be_root(volume: &Volume) -> bool {
    use FilesystemType::{Btrfs, Ext4, Xfs};
    matches!(volume.filesystem_type(), Some(Ext4 | Xfs | Btrfs))
}
