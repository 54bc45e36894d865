//! Recognising the system on a disk, and writing files to it.

use anyhow::{Context, bail};
use tinplate_action::{Advise, log};
use tinplate_disk::{Access, Attributes, Root, Volume, inventory};

use crate::settings::TargetOs;

const BOTTLEROCKET_PRIVATE_TYPE: &str = "440408bb-eb0b-4328-a6e5-a29038fad706";

pub enum System {
    /// With its root filesystem.
    CloudInit(Volume),
    Flatcar {
        oem: Volume,
    },
    Talos,
    Bottlerocket {
        private: Volume,
    },
}

impl System {
    pub fn find(volumes: &[Volume], wanted: TargetOs) -> anyhow::Result<Self> {
        let named =
            |name| volumes.iter().find(|it| it.name() == name || it.label() == name).cloned();
        let has_private_type = |volume: &&Volume| {
            let kind = volume.partition.as_ref().map(|entry| entry.type_guid.to_string());
            kind.as_deref() == Some(BOTTLEROCKET_PRIVATE_TYPE)
        };
        let private =
            named("BOTTLEROCKET-PRIVATE").or(volumes.iter().find(has_private_type).cloned());
        let lacks = |name| {
            let found = Volume::account(volumes);
            format!("it has no {name} partition; check TARGET_OS and DEST_DISK, which has: {found}")
        };
        let target = match wanted {
            TargetOs::Auto if private.is_some() => TargetOs::Bottlerocket,
            TargetOs::Auto if named("USR-A").and(named("OEM")).is_some() => TargetOs::Flatcar,
            TargetOs::Auto if named("EFI").and(named("META")).is_some() => TargetOs::Talos,
            other => other,
        };
        Ok(match target {
            TargetOs::Bottlerocket => Self::Bottlerocket {
                private: private.with_context(|| lacks("BOTTLEROCKET-PRIVATE"))?,
            },
            TargetOs::Flatcar => Self::Flatcar { oem: named("OEM").with_context(|| lacks("OEM"))? },
            TargetOs::Talos => named("META").map(|_| Self::Talos).with_context(|| lacks("META"))?,
            TargetOs::Auto | TargetOs::CloudInit => Self::CloudInit(cloud_init_root(volumes)?),
        })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::CloudInit(_) => "cloud-init",
            Self::Flatcar { .. } => "Flatcar",
            Self::Talos => "Talos",
            Self::Bottlerocket { .. } => "Bottlerocket",
        }
    }
}

fn cloud_init_root(volumes: &[Volume]) -> anyhow::Result<Volume> {
    let (mut roots, mut without, mut problem) = (Vec::new(), None, None);
    for volume in
        volumes.iter().filter(|it| matches!(it.filesystem(), Some("ext4" | "xfs" | "btrfs")))
    {
        match volume.mount(None, Access::ReadOnly) {
            Ok(root) if root.has("/etc/cloud/cloud.cfg") => roots.push(volume),
            Ok(root) if root.has("/etc/os-release") => without = Some(volume),
            Ok(_) => {}
            Err(error) => problem = Some(error),
        }
    }
    match (&roots[..], problem, without) {
        ([root], ..) => Ok((*root).clone()),
        ([], Some(problem), _) => Err(problem),
        ([], None, Some(volume)) => bail!(
            "the system on {volume} has no cloud-init; use an image that has it, such as Debian's \
             \"generic\" and not its \"nocloud\""
        ),
        ([], None, None) => bail!(
            "no system with cloud-init, Flatcar, Talos or Bottlerocket is there; write an image \
             first, and name the whole disk; it has: {}",
            Volume::account(volumes)
        ),
        (several, ..) => bail!(
            "several systems have cloud-init; give one's partition as DEST_DISK: {}",
            inventory::list(several)
        ),
    }
}

/// Writes files that only root can read, each atomically, and syncs. `root` is `volume`, mounted.
pub fn write_files(
    volume: &Volume,
    root: &Root,
    files: &[(impl AsRef<str>, impl AsRef<[u8]>)],
) -> anyhow::Result<()> {
    for (path, content) in files {
        let path = path.as_ref();
        root.create_parents(path, Attributes::default())
            .and_then(|()| root.write(path, content.as_ref(), Attributes::PRIVATE))
            .with_context(|| format!("cannot write {path} on {volume}"))
            .advise("check that the filesystem has room")?;
    }
    root.sync().with_context(|| format!("cannot sync {volume}"))?;
    let paths: Vec<_> = files.iter().map(|(path, _)| path.as_ref()).collect();
    log::info(format_args!("wrote {} on {volume}", paths.join(", ")));
    Ok(())
}
