//! A volume group, as its metadata describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::id::Id;
use super::name;
use super::segment::{Geometry, Segment};
use super::text::{Section, invalid};

/// Metadata of the default size has room for about 1,500.
const MAX_VOLUMES: usize = 10_000;

/// A volume group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VolumeGroup {
    /// Its name.
    pub name: String,
    /// Its ID, which the clones of a disk share.
    pub id: Id,
    /// Counts the changes to the metadata.
    pub seqno: u64,
    /// Whether several machines use it, under a lock manager.
    pub is_shared: bool,
    /// All its physical volumes.
    pub physical_volumes: Vec<Id>,
    /// Those that lvm has marked as missing. It does not trust them again by itself.
    pub missing: BTreeSet<Id>,
    /// Hidden volumes are listed too, so their extents together are all that is allocated.
    pub volumes: Vec<LogicalVolume>,
}

/// A logical volume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogicalVolume {
    /// Its name within the group.
    pub name: String,
    /// Its ID.
    pub id: Id,
    /// False for the parts of another volume, such as a pool's data or the leg of a mirror.
    pub is_visible: bool,
    /// False if lvm would activate it read-only.
    pub is_writable: bool,
    /// Its size in bytes.
    pub size: u64,
    /// Whether its content can be had by joining its extents.
    pub kind: VolumeKind,
    /// In order, and without gaps.
    pub segments: Vec<Segment>,
}

/// How a logical volume is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VolumeKind {
    /// Each segment is one extent, and no other volume depends on its content.
    Linear,
    /// A word for any other way, such as `thin`, `cached`, `RAID`, `striped` or `snapshot`.
    Other(String),
}

/// The current version of each group among `copies`, which come from several metadata areas.
pub fn newest(copies: Vec<VolumeGroup>) -> Vec<VolumeGroup> {
    let mut groups: Vec<VolumeGroup> = Vec::new();
    for copy in copies {
        match groups.iter_mut().find(|group| group.id == copy.id) {
            Some(group) if group.seqno < copy.seqno => *group = copy,
            Some(_) => {}
            None => groups.push(copy),
        }
    }
    groups
}

impl VolumeGroup {
    /// Reads the text that a metadata area holds, or that `vgcfgbackup` writes.
    pub fn parse(text: &str) -> io::Result<Self> {
        let document = Section::parse(text)?;
        let (name, group) =
            document.sections().next().ok_or_else(|| invalid("the text has no volume group"))?;

        let mut physical_volumes = Vec::new();
        let mut missing = BTreeSet::new();
        for (_, section) in group.sections_in("physical_volumes") {
            physical_volumes.push(section.id()?);
            if section.has_flag("MISSING") {
                missing.insert(section.id()?);
            }
        }
        let has_lock_manager = group.text("lock_type").is_some_and(|kind| kind != "none");
        Ok(Self {
            name: checked_name(name)?,
            id: group.id()?,
            seqno: group.number("seqno")?,
            is_shared: has_lock_manager || group.has_flag("CLUSTERED"),
            physical_volumes,
            missing,
            volumes: read_volumes(group)?,
        })
    }
}

fn checked_name(name: &str) -> io::Result<String> {
    if !name::is_valid(name) {
        return Err(invalid("a name has characters that lvm does not allow"));
    }
    Ok(name.to_owned())
}

fn read_volumes(group: &Section) -> io::Result<Vec<LogicalVolume>> {
    let geometry = Geometry::read(group)?;
    let mut volumes = Vec::new();
    let mut index_by_name = BTreeMap::new();
    for (name, section) in group.sections_in("logical_volumes") {
        if index_by_name.insert(name, volumes.len()).is_some() {
            return Err(invalid("two volumes have the same name"));
        }
        if volumes.len() == MAX_VOLUMES {
            return Err(invalid(format!("the group has more than {MAX_VOLUMES} volumes")));
        }
        volumes.push(read_volume(name, section, &geometry)?);
    }

    // A snapshot's store and an origin look linear. Only a third volume's segment ties them
    // together, and a write that bypassed it would damage the snapshot or the cache.
    let sections = group.sections_in("logical_volumes");
    for (_, segment) in sections.flat_map(|(_, volume)| volume.sections()) {
        let index_of = |key| index_by_name.get(segment.text(key)?).copied();
        if let Some(index) = index_of("cow_store") {
            volumes[index].kind = VolumeKind::Other("snapshot".to_owned());
            // lvm shows the store in place of the third volume, which has its flag.
            volumes[index].is_visible = true;
        }
        for index in ["origin", "external_origin"].into_iter().filter_map(index_of) {
            let origin = &mut volumes[index];
            if origin.kind == VolumeKind::Linear {
                let is_cached = segment.text("type").map(word_for) == Some("cached");
                let word = if is_cached { "cached" } else { "snapshot origin" };
                origin.kind = VolumeKind::Other(word.to_owned());
            }
        }
    }
    ensure_no_overlap(&volumes)?;
    Ok(volumes)
}

fn read_volume(name: &str, section: &Section, geometry: &Geometry) -> io::Result<LogicalVolume> {
    let mut segments = Vec::new();
    let mut size = 0;
    for (_, section) in section.sections() {
        let segment = geometry.read_segment(section)?;
        if segment.range.start != size {
            return Err(invalid("a volume's segments do not follow each other"));
        }
        size = segment.range.end;
        segments.push(segment);
    }
    if segments.is_empty() || segments.len() as u64 != section.number("segment_count")? {
        return Err(invalid("a volume does not have the segments that it counts"));
    }

    let kind = match segments.iter().find(|segment| !segment.is_linear()) {
        Some(segment) => VolumeKind::Other(word_for(&segment.kind).to_owned()),
        None => VolumeKind::Linear,
    };
    // lvm never shows the volume that ties a snapshot to its origin, whatever its flags.
    let is_tie = segments.iter().any(|segment| segment.kind == "snapshot");
    Ok(LogicalVolume {
        name: checked_name(name)?,
        id: section.id()?,
        is_visible: section.has_flag("VISIBLE") && !is_tie,
        is_writable: section.has_flag("WRITE") || section.has_flag("WRITE_LOCKED"),
        size,
        kind,
        segments,
    })
}

/// What people call a volume that has a segment of the type `kind`.
fn word_for(kind: &str) -> &str {
    // Flags may follow the type, as in `cache+CACHE_USES_CACHEVOL`.
    match kind.split('+').next().unwrap_or_default() {
        "cache" | "writecache" => "cached",
        "mirror" => "RAID",
        other if other.starts_with("raid") => "RAID",
        _ => kind,
    }
}

/// Otherwise a write to one volume could damage another.
fn ensure_no_overlap(volumes: &[LogicalVolume]) -> io::Result<()> {
    let segments = volumes.iter().flat_map(|volume| &volume.segments);
    let mut extents: Vec<_> = segments.flat_map(|segment| &segment.extents).collect();
    extents.sort_unstable_by_key(|&extent| (&extent.physical_volume, extent.range.start));
    for [first, second] in extents.array_windows() {
        if first.physical_volume == second.physical_volume && first.range.end > second.range.start {
            return Err(invalid("two segments share an extent"));
        }
    }
    Ok(())
}
