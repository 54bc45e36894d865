//! Walking from the disks into all that they hold, and noting the places to clear.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::rc::Rc;

use anyhow::{Context, ensure};
use tinplate_disk::lvm::{self, Label, VolumeGroup};
use tinplate_disk::probe;

use super::assemble;
use super::layer::{DiskRange, Layer, MetadataReader};
use super::member::{self, Array, Member};
use super::membership::{MemberId, Membership};
use super::partitions::{self, Partition};
use super::places::{self, END_LEN};
use super::stages::Place;

// Damaged metadata can describe a volume that holds itself. No real machine comes near these.
const MAX_DEPTH: u32 = 16;
const MAX_LAYERS: usize = 20_000;
const MAX_PLACES: usize = 2_000_000;

/// Something from a layer's metadata, and the first stage for what it leads to.
struct Found<T> {
    item: T,
    inner_stage: u32,
}

#[derive(Default)]
pub struct Survey {
    pub disk_sizes: Vec<u64>,
    pub places: Vec<Place>,
    pub findings: Vec<String>,
    pub doubts: Vec<String>,
    pub membership: Membership,
    /// The halves of a mirror have the same to say, and it is said once.
    said: BTreeSet<String>,
    layer_count: usize,
    // What has been found, and has yet to be put together.
    arrays: BTreeMap<Array, Vec<Found<Member>>>,
    physical_volumes: BTreeMap<lvm::Id, Vec<Found<Rc<Layer>>>>,
    /// Every version of a group's metadata, since a stale one still tells where filesystems were.
    groups: BTreeMap<lvm::Id, Vec<Found<VolumeGroup>>>,
}

impl Survey {
    /// Has the ends of all `disks`, and what is inside those of them that are in `to_read`.
    pub fn of(disks: &[Rc<Layer>], to_read: &[Rc<Layer>]) -> anyhow::Result<Self> {
        let disk_sizes = disks.iter().map(|disk| disk.size).collect();
        let mut survey = Self { disk_sizes, ..Self::default() };
        for disk in disks {
            survey.add_ends(disk, 0)?;
        }
        for disk in to_read {
            survey.visit_with(disk.clone(), 0, true)?;
        }
        // A member that is missing may yet be found inside something that is complete. Arrays come
        // first, since a bare member can pass for the physical volume that its array is.
        while survey.visit_arrays(true)?
            || survey.visit_arrays(false)?
            || survey.visit_groups(true)?
            || survey.visit_groups(false)?
        {}
        Ok(survey)
    }

    fn visit(&mut self, layer: Layer, stage: u32) -> anyhow::Result<()> {
        self.visit_with(Rc::new(layer), stage, true)
    }

    fn visit_with(
        &mut self,
        layer: Rc<Layer>,
        stage: u32,
        may_have_table: bool,
    ) -> anyhow::Result<()> {
        self.layer_count += 1;
        ensure!(
            layer.depth <= MAX_DEPTH && self.layer_count <= MAX_LAYERS,
            "the metadata describes more partitions, arrays and volumes than can be real"
        );
        let context = || format!("cannot read {}", layer.name);
        let mut reader = MetadataReader::new(&layer);
        let mut tables = partitions::Tables::default();
        if may_have_table {
            tables = partitions::read(&mut reader).with_context(context)?;
        }
        let members =
            member::read_all(&layer, &mut reader, &tables.partitions).with_context(context)?;
        let label = self.tolerate_damage(&layer, Label::read(&mut reader))?;
        let mut group = None;
        if let Some(label) = &label {
            group = self.tolerate_damage(&layer, label.read_group(&mut reader))?;
            // Each area counts, although one was enough to read the group.
            let starts = label.metadata_areas.iter().map(|area| area.start);
            reader.reads.extend(starts.map(|start| start..start.saturating_add(END_LEN)));
        }

        self.add_ends(&layer, stage)?;
        let formats = self.add_spots(&layer, stage).with_context(context)?;
        let formats = [tables.formats, formats].concat();
        if !formats.is_empty() {
            self.note_finding(format!("{} in {}", formats.join(", "), layer.name));
        }
        let inner_stage = self.add_metadata(&layer, reader.reads, stage)?;

        for item in members {
            self.membership
                .add(MemberId::OfArray { array: item.array, role: item.role }, &layer.name);
            self.arrays.entry(item.array).or_default().push(Found { item, inner_stage });
        }
        if let Some(label) = label {
            self.membership.add(MemberId::PhysicalVolume(label.id.clone()), &layer.name);
            let found = Found { item: layer.clone(), inner_stage };
            self.physical_volumes.entry(label.id).or_default().push(found);
        }
        if let Some(item) = group {
            self.groups.entry(item.id.clone()).or_default().push(Found { item, inner_stage });
        }
        for Partition { number, range } in tables.partitions {
            let name = match number {
                Some(number) => format!("partition {number} of {}", layer.name),
                None => format!("the partition at byte {} of {}", range.start, layer.name),
            };
            // A hybrid ISO's first partition starts with the very table that lists it.
            let may_have_table = range.start > 0;
            let partition = Rc::new(Layer::part_of(&layer, name, range));
            self.visit_with(partition, inner_stage, may_have_table)?;
        }
        Ok(())
    }

    /// Damaged metadata must not keep a disk from being wiped. A run that was stopped leaves some.
    fn tolerate_damage<T>(
        &mut self,
        layer: &Layer,
        result: io::Result<Option<T>>,
    ) -> anyhow::Result<Option<T>> {
        match result {
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                self.note_doubt(format!("the LVM metadata in {} is damaged ({error})", layer.name));
                Ok(None)
            }
            result => result.with_context(|| format!("cannot read {}", layer.name)),
        }
    }

    fn add_ends(&mut self, layer: &Layer, stage: u32) -> anyhow::Result<()> {
        places::ends(layer.size).into_iter().try_for_each(|end| self.add(layer, end, stage))
    }

    /// Adds the spots that need clearing, and returns the formats that the layer has.
    fn add_spots(&mut self, layer: &Layer, stage: u32) -> anyhow::Result<Vec<&'static str>> {
        let [head, tail] = places::ends(layer.size);
        let mut formats =
            probe::formats(layer.read(head)?, layer.read(tail)?, layer.size, layer.sector_size);
        for spot in places::spots(layer.size) {
            let is_present = spot.is_in(&layer.read(spot.range.clone())?);
            if is_present && !formats.contains(&spot.format) {
                formats.push(spot.format);
            }
            let first = self.places.len();
            self.add(layer, spot.range, stage)?;
            // Where there are copies or parity, one may have what the one that was read has lost.
            if !is_present && self.places.len() == first + 1 {
                self.places.pop();
            }
        }
        Ok(formats)
    }

    /// Gives each read outside the layer's ends a stage of its own, since it may have led to the
    /// next, as in a chain of logical partitions. Returns the stage after them all.
    fn add_metadata(
        &mut self,
        layer: &Layer,
        reads: Vec<Range<u64>>,
        mut stage: u32,
    ) -> anyhow::Result<u32> {
        let [head, tail] = places::ends(layer.size);
        for read in reads {
            if read.end > head.end && read.start < tail.start {
                stage += 1;
                self.add(layer, read, stage)?;
            }
        }
        Ok(stage + 1)
    }

    fn add(&mut self, layer: &Layer, range: Range<u64>, stage: u32) -> anyhow::Result<()> {
        layer.trace(range, &mut |DiskRange { disk, range }| {
            ensure!(
                self.places.len() < MAX_PLACES,
                "{} is in more pieces than can be real",
                layer.name
            );
            self.places.push(Place { stage, disk, range });
            Ok(())
        })
    }

    /// Visits the waiting arrays, or just the complete ones. Says whether there were any.
    fn visit_arrays(&mut self, only_complete: bool) -> anyhow::Result<bool> {
        let is_ready = |array: &Array, found: &mut Vec<Found<Member>>| {
            !only_complete || assemble::is_complete(*array, &items(found))
        };
        let ready: Vec<_> = self.arrays.extract_if(.., is_ready).collect();
        for (array, found) in &ready {
            let members = items(found);
            let name = format!("the array {}", members[0].array_name);
            if !assemble::is_complete(*array, &members) {
                self.membership.add_incomplete_array(*array, &name);
            }
            let layers = assemble::array(*array, &members, &name);
            if layers.is_none() {
                let Array { level, layout, .. } = array;
                self.note_doubt(format!("{name} has the unknown level {level} or layout {layout}"));
            }
            for layer in layers.unwrap_or_default() {
                self.visit(layer, inner_stage(found))?;
            }
        }
        Ok(!ready.is_empty())
    }

    /// The same for volume groups.
    fn visit_groups(&mut self, only_complete: bool) -> anyhow::Result<bool> {
        let is_there = |id: &lvm::Id| self.physical_volumes.contains_key(id);
        let is_ready = |_: &lvm::Id, copies: &mut Vec<Found<VolumeGroup>>| {
            !only_complete
                || copies.iter().all(|copy| copy.item.physical_volumes.iter().all(is_there))
        };
        let ready: Vec<_> = self.groups.extract_if(.., is_ready).collect();
        for (_, copies) in &ready {
            self.visit_group(copies)?;
        }
        Ok(!ready.is_empty())
    }

    fn visit_group(&mut self, copies: &[Found<VolumeGroup>]) -> anyhow::Result<()> {
        let mut stage = inner_stage(copies);
        let mut physical_volumes = BTreeMap::new();
        for id in copies.iter().flat_map(|copy| &copy.item.physical_volumes) {
            // They are taken out, so that a clone inside one of the volumes is a group of its own.
            if let Some(found) = self.physical_volumes.remove(id) {
                stage = stage.max(inner_stage(&found));
                physical_volumes.insert(id.clone(), items(&found).into_iter().cloned().collect());
            }
        }
        let mut visited = BTreeSet::new();
        for group in items(copies) {
            for id in group.physical_volumes.iter().filter(|id| !physical_volumes.contains_key(id))
            {
                self.membership.add_missing_physical_volume(id, &group.name);
            }
            for volume in &group.volumes {
                // Clones can differ under one sequence number, so the extents themselves are compared.
                let extents = volume.segments.iter().flat_map(|segment| &segment.extents);
                let place: Vec<_> = extents
                    .map(|extent| (&extent.physical_volume, extent.range.start, extent.range.end))
                    .collect();
                if !place.is_empty() && visited.insert(place) {
                    let name = format!("the volume {}/{}", group.name, volume.name);
                    self.visit(assemble::logical_volume(volume, &physical_volumes, name), stage)?;
                }
            }
        }
        Ok(())
    }

    fn note_finding(&mut self, finding: String) {
        if self.said.insert(finding.clone()) {
            self.findings.push(finding);
        }
    }

    fn note_doubt(&mut self, cause: String) {
        if self.said.insert(cause.clone()) {
            self.doubts.push(format!(
                "{cause}, so signatures inside it may remain; wipedisk's METHOD=zero on all of its \
                 disks leaves none"
            ));
        }
    }
}

fn items<T>(found: &[Found<T>]) -> Vec<&T> {
    found.iter().map(|found| &found.item).collect()
}

fn inner_stage<T>(found: &[Found<T>]) -> u32 {
    found.iter().map(|found| found.inner_stage).max().unwrap_or(0)
}
