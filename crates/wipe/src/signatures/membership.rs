//! Which members of arrays and volume groups some disks have, and which they lack.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use tinplate_disk::lvm;

use super::member::Array;

/// What a member shares with its clones, and with no other member.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum MemberId {
    OfArray { array: Array, role: u32 },
    PhysicalVolume(lvm::Id),
}

#[derive(Default)]
pub struct Membership {
    /// Each with the name of the layer that it is.
    present: BTreeMap<MemberId, String>,
    /// Each with what a message calls it.
    incomplete_arrays: BTreeMap<Array, String>,
    /// Each with what a message calls its group.
    missing_physical_volumes: BTreeMap<lvm::Id, String>,
}

impl Membership {
    pub fn add(&mut self, member: MemberId, layer_name: &str) {
        self.present.insert(member, layer_name.to_owned());
    }

    pub fn add_incomplete_array(&mut self, array: Array, name: &str) {
        self.incomplete_arrays.insert(array, name.to_owned());
    }

    pub fn add_missing_physical_volume(&mut self, id: &lvm::Id, group_name: &str) {
        self.missing_physical_volumes.insert(id.clone(), format!("the volume group {group_name}"));
    }

    /// The names of the arrays and groups that lack a member.
    pub fn incomplete(&self) -> BTreeSet<&String> {
        self.incomplete_arrays.values().chain(self.missing_physical_volumes.values()).collect()
    }

    /// Fails if `others` have a member that these disks lack. A clone of one that they have loses
    /// nothing when they are erased, and nor does a spare.
    pub fn ensure_none_is_on(&self, others: &Self) -> anyhow::Result<()> {
        for (member, place) in &others.present {
            let owner = match member {
                _ if self.present.contains_key(member) => None,
                MemberId::OfArray { array, role } if *role >= array.raid_disks => None,
                MemberId::OfArray { array, .. } => self.incomplete_arrays.get(array),
                MemberId::PhysicalVolume(id) => self.missing_physical_volumes.get(id),
            };
            if let Some(owner) = owner {
                bail!(
                    "{owner} reaches onto a disk that was not chosen: {place}; choose all of its \
                     disks, or none"
                );
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIRROR: Array = Array { uuid: [1; 16], level: 1, layout: 0, chunk_len: 0, raid_disks: 2 };

    fn with_member(array: Array, role: u32) -> Membership {
        let mut membership = Membership::default();
        membership.add(MemberId::OfArray { array, role }, "/dev/sdb");
        membership
    }

    #[test]
    fn the_other_half_of_a_mirror_is_refused_but_no_clone_spare_or_stranger() {
        let mut chosen = with_member(MIRROR, 0);
        chosen.add_incomplete_array(MIRROR, "the array data");
        let error = chosen.ensure_none_is_on(&with_member(MIRROR, 1)).unwrap_err().to_string();
        assert!(error.starts_with("the array data reaches") && error.contains("sdb"), "{error}");

        let stranger = Array { uuid: [2; 16], ..MIRROR };
        for (array, role) in [(MIRROR, 0), (MIRROR, 0xffff), (stranger, 1)] {
            chosen.ensure_none_is_on(&with_member(array, role)).unwrap();
        }
    }
}
