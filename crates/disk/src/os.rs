//! Recognising the immutable operating systems by their partitions.
//!
//! Their images have fixed layouts, so nothing needs to be mounted to tell them apart. A
//! general-purpose distribution has no such layout, and is not recognised here.

use std::fmt;

use uuid::{Uuid, uuid};

use crate::Volume;

/// The GPT type of Bottlerocket's private partition.
const BOTTLEROCKET_PRIVATE_TYPE: Uuid = uuid!("440408bb-eb0b-4328-a6e5-a29038fad706");

/// An operating system that its partitions give away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperatingSystem {
    /// Bottlerocket.
    Bottlerocket,
    /// Flatcar Container Linux.
    Flatcar,
    /// Talos Linux.
    Talos,
}

impl OperatingSystem {
    /// The partitions in which Talos keeps a node's identity. It looks for them on every disk.
    pub const TALOS_IDENTITY_PARTITIONS: [&str; 2] = ["META", "STATE"];

    /// The system on the disk that has `volumes`, if it is one of these.
    pub fn detect<'a>(volumes: impl IntoIterator<Item = &'a Volume>) -> Option<Self> {
        let volumes: Vec<&Volume> = volumes.into_iter().collect();
        let has = |name| find_named(&volumes, name).is_some();
        let has_bottlerocket_name =
            volumes.iter().any(|volume| volume.name().starts_with("BOTTLEROCKET-"));

        if has_bottlerocket_name || Self::Bottlerocket.find_config_partition(&volumes).is_some() {
            Some(Self::Bottlerocket)
        } else if has("USR-A") && has("OEM") {
            Some(Self::Flatcar)
        } else if has("EFI") && has("META") {
            Some(Self::Talos)
        } else {
            None
        }
    }

    /// The name of the partition in which the system keeps settings for one machine.
    pub fn config_partition_name(self) -> &'static str {
        match self {
            Self::Bottlerocket => "BOTTLEROCKET-PRIVATE",
            Self::Flatcar => "OEM",
            Self::Talos => "META",
        }
    }

    /// The [partition with the system's settings](Self::config_partition_name) among `volumes`.
    /// The system need not have been detected, so this also serves when the user has named it.
    pub fn config_partition<'a>(
        self,
        volumes: impl IntoIterator<Item = &'a Volume>,
    ) -> Option<&'a Volume> {
        let volumes: Vec<&Volume> = volumes.into_iter().collect();
        self.find_config_partition(&volumes)
    }

    fn find_config_partition<'a>(self, volumes: &[&'a Volume]) -> Option<&'a Volume> {
        let named = find_named(volumes, self.config_partition_name());
        match self {
            Self::Bottlerocket => named.or_else(|| find_typed(volumes, BOTTLEROCKET_PRIVATE_TYPE)),
            Self::Flatcar | Self::Talos => named,
        }
    }
}

impl fmt::Display for OperatingSystem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Bottlerocket => "Bottlerocket",
            Self::Flatcar => "Flatcar",
            Self::Talos => "Talos",
        })
    }
}

/// The filesystem's label counts as well as the GPT name, because a partition that is given by its
/// own node is read without its table.
fn find_named<'a>(volumes: &[&'a Volume], name: &str) -> Option<&'a Volume> {
    volumes.iter().copied().find(|volume| volume.name() == name || volume.label() == name)
}

fn find_typed<'a>(volumes: &[&'a Volume], type_guid: Uuid) -> Option<&'a Volume> {
    volumes.iter().copied().find(|volume| {
        volume.partition.as_ref().is_some_and(|partition| partition.type_guid == type_guid)
    })
}

#[cfg(test)]
mod tests {
    use super::OperatingSystem::{Bottlerocket, Flatcar, Talos};
    use super::*;
    use crate::probe::Superblock;
    use crate::table::Partition;

    fn partition(name: &str, type_guid: Uuid) -> Volume {
        let entry =
            Partition { number: 1, range: 0..0, name: name.into(), type_guid, uuid: String::new() };
        Volume { device: "disk".into(), range: 0..0, partition: Some(entry), superblock: None }
    }

    fn named(name: &str) -> Volume {
        partition(name, Uuid::nil())
    }

    fn labelled(label: &str) -> Volume {
        let superblock = Superblock { kind: "ext4", label: label.into(), uuid: String::new() };
        Volume { device: "disk".into(), range: 0..0, partition: None, superblock: Some(superblock) }
    }

    #[test]
    fn systems_are_known_by_partition_names_or_filesystem_labels() {
        for volume in [named, labelled] {
            let detect = |names: [&str; 2]| OperatingSystem::detect(&names.map(volume));
            assert_eq!(detect(["EFI-SYSTEM", "BOTTLEROCKET-PRIVATE"]), Some(Bottlerocket));
            assert_eq!(detect(["USR-A", "OEM"]), Some(Flatcar));
            assert_eq!(detect(["EFI", "META"]), Some(Talos));
        }
    }

    #[test]
    fn one_common_name_is_not_enough() {
        for name in ["EFI", "META", "OEM", "USR-A"] {
            assert_eq!(OperatingSystem::detect(&[named(name), named("root")]), None, "{name}");
        }
    }

    #[test]
    fn any_of_its_partitions_shows_bottlerocket() {
        let volumes = [named("BOTTLEROCKET-BOOT-A")];
        assert_eq!(OperatingSystem::detect(&volumes), Some(Bottlerocket));
        assert!(Bottlerocket.config_partition(&volumes).is_none());
    }

    #[test]
    fn bottlerockets_private_partition_is_also_known_by_its_type() {
        let volumes = [named("EFI"), partition("renamed", BOTTLEROCKET_PRIVATE_TYPE)];
        assert_eq!(OperatingSystem::detect(&volumes), Some(Bottlerocket));
        assert_eq!(Bottlerocket.config_partition(&volumes).unwrap().name(), "renamed");
    }

    #[test]
    fn the_config_partition_is_found_without_the_rest_of_the_system() {
        let volumes = [labelled("OEM")];
        assert_eq!(Flatcar.config_partition(&volumes).unwrap().label(), "OEM");
        assert!(Talos.config_partition(&volumes).is_none());
    }
}
