//! Looking through a disk's partitions, into its running arrays and its volume groups.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::Context;

use super::arrays;
use super::found::{FoundVolume, Identity, Reason, Refusal};
use super::groups::Groups;
use crate::allocation::Allocation;
use crate::inventory::BlockDevice;
use crate::probe::{self, Conflict, Format, Usage};
use crate::volume::Volume;
use crate::window::{Window, read_part};
use crate::{lvm, md, signatures};

/// A logical volume that can be used.
pub struct Logical {
    pub name: lvm::Name,
    pub volume: Volume,
    pub allocation: Allocation,
}

/// All that was found on one disk.
#[derive(Default)]
pub struct Scan {
    pub volumes: Vec<FoundVolume>,
    pub refusals: Vec<Refusal>,
    pub logical: Vec<Logical>,
    /// The running arrays that have a member on the disk, or in another of these.
    arrays: Vec<BlockDevice>,
    groups: Groups,
}

impl Scan {
    pub fn of(disk: &Path) -> anyhow::Result<Self> {
        let mut scan = Self::default();
        scan.add_device(disk)?;
        // The list grows if an array is a member of another.
        let mut next = 0;
        while let Some(array) = scan.arrays.get(next) {
            let node = array.node()?;
            scan.add_device(&node)?;
            next += 1;
        }
        // A group may have several physical volumes, so all must be known by now.
        scan.add_logical_volumes(disk).with_context(|| cannot_read(disk))?;
        Ok(scan)
    }

    /// Adds the partitions of a disk or an array, or all of it.
    fn add_device(&mut self, device: &Path) -> anyhow::Result<()> {
        let volumes = Volume::all_on(device)?;
        self.add_volumes(device, volumes).with_context(|| cannot_read(device))
    }

    fn add_volumes(&mut self, device: &Path, volumes: Vec<Volume>) -> io::Result<()> {
        let file = File::open(device)?;
        let identity = arrays::identity_of(device);
        let has_table = volumes.iter().all(|volume| volume.partition.is_some());
        // A member whose metadata is at its end shows the array's table as if it were its own.
        let is_member = has_table && self.add_if_whole_member(device, &file)?;
        for volume in volumes {
            let is_container = is_member || self.add_content(&volume, &file, &identity)?;
            self.volumes.push(FoundVolume { volume, identity: identity.clone(), is_container });
        }
        Ok(())
    }

    /// Whether all of `device` is a member of an array.
    fn add_if_whole_member(&mut self, device: &Path, mut file: &File) -> io::Result<bool> {
        if self.add_arrays_on(device) {
            return Ok(true);
        }
        let Some(format) = signatures::enclosing_array(file)? else { return Ok(false) };
        let identity = Identity::of_array(md::Superblock::read(&mut file)?);
        self.refuse(format!("{} ({format})", device.display()), identity, Reason::ArrayNotRunning);
        Ok(true)
    }

    /// Whether `node` is a member of a running array.
    fn add_arrays_on(&mut self, node: &Path) -> bool {
        let running = arrays::running_on(node);
        for array in &running {
            if !self.arrays.contains(array) {
                self.arrays.push(array.clone());
            }
        }
        !running.is_empty()
    }

    /// Notes what lies inside `volume`, and tells whether it is such a container.
    fn add_content(
        &mut self,
        volume: &Volume,
        file: &File,
        identity: &Identity,
    ) -> io::Result<bool> {
        let _guard = volume.keep_nodes();
        if volume.node().is_some_and(|node| self.add_arrays_on(&node)) {
            return Ok(true);
        }
        let superblock = md::Superblock::read(&mut Window::on(file, volume.range.clone()))?;
        let format = match volume.format() {
            _ if superblock.is_some() => Format::MD,
            // Its logical volumes would be written past any other format that outranks LVM.
            Some(Format::LVM) => match signatures::conflict_on(volume)? {
                Some(Conflict::Outranked(format)) if format.is_array_member() => format,
                _ => Format::LVM,
            },
            Some(format) => format,
            None => return Ok(false),
        };

        if format.is_array_member() {
            let subject = format!("{} ({format})", volume.place());
            self.refuse(subject, Identity::of_array(superblock), Reason::ArrayNotRunning);
        } else if format == Format::LVM {
            if let Err(error) = self.groups.add(volume) {
                let reason = Reason::Unreadable(error.to_string());
                self.refuse(volume.to_string(), identity.clone(), reason);
            }
        } else if is_encrypted(format) {
            self.refuse(volume.to_string(), identity.clone(), Reason::Encrypted);
        }
        Ok(is_container(format))
    }

    fn add_logical_volumes(&mut self, disk: &Path) -> io::Result<()> {
        let groups = std::mem::take(&mut self.groups);
        for group in &groups.groups {
            for described in group.volumes.iter().filter(|volume| volume.is_visible) {
                let name = lvm::Name { group: group.name.clone(), volume: described.name.clone() };
                let identity = Identity::Logical {
                    name: name.clone(),
                    group_id: group.id.clone(),
                    id: described.id.clone(),
                };
                let subject = format!("{name} on {}", disk.display());
                let allocation = match groups.allocation(group, described) {
                    Ok(allocation) => allocation,
                    Err(reason) => {
                        self.refuse(subject, identity, reason);
                        continue;
                    }
                };

                let start = read_part(&mut allocation.window(), 0, probe::PROBE_LEN as u64)?;
                let volume = Volume::logical(disk, &name, described.size, probe::identify(&start));
                if volume.format().is_some_and(is_encrypted) {
                    self.refuse(subject, identity.clone(), Reason::Encrypted);
                }
                let is_container = volume.format().is_some_and(is_container);
                self.volumes.push(FoundVolume { volume: volume.clone(), identity, is_container });
                self.logical.push(Logical { name, volume, allocation });
            }
        }
        Ok(())
    }

    fn refuse(&mut self, subject: String, identity: Identity, reason: Reason) {
        self.refusals.push(Refusal { subject, identity, reason });
    }
}

fn is_container(format: Format) -> bool {
    matches!(format.usage(), Usage::Member | Usage::Encrypted)
}

/// dm-verity and dm-integrity rank with these, but hide nothing.
fn is_encrypted(format: Format) -> bool {
    format == Format::LUKS || format.name() == "BitLocker"
}

fn cannot_read(device: &Path) -> String {
    format!("cannot read {}", device.display())
}
