//! Making layers of arrays and logical volumes from whichever of their members are there.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tinplate_disk::lvm::{self, LogicalVolume};

use super::geometry::{FarCopies, Geometry, Rotation};
use super::layer::{Layer, MAX_SIZE, Segment, Source};
use super::member::{Array, Member};

// md's levels that have no RAID number.
const MULTIPATH: i32 = -4;
const LINEAR: i32 = -1;

/// The kernel's own limits are no wider.
const MAX_MEMBERS: u32 = 1920;
const MIN_CHUNK_LEN: u64 = 512;

/// Whether each of the array's places has a member.
pub fn is_complete(array: Array, members: &[&Member]) -> bool {
    let roles: BTreeSet<_> = members.iter().map(|member| member.role).collect();
    roles.range(..array.raid_disks).count() == array.raid_disks as usize
}

/// What the array holds. `None` if its level or layout is not known.
///
/// A mirror gives a layer for each member, since one that failed long ago holds something else.
pub fn array(array: Array, members: &[&Member], name: &str) -> Option<Vec<Layer>> {
    if matches!(array.level, 1 | MULTIPATH) {
        let view = |member: &&Member| {
            let Source { layer, start } = &member.source;
            Layer::part_of(layer, name.to_owned(), *start..start + member.used_len)
        };
        return Some(members.iter().map(view).collect());
    }
    let has_chunks = array.chunk_len >= MIN_CHUNK_LEN || array.level == LINEAR;
    if !has_chunks || !(1..=MAX_MEMBERS).contains(&array.raid_disks) {
        return None;
    }
    let roles = Role::all(array, members)?;
    let used_len = members.iter().map(|member| member.used_len).max()?;
    let segments = match array.level {
        LINEAR => concatenate(roles),
        0 => stripe(array, &roles),
        4..=6 => vec![with_parity(array, roles, used_len)?],
        10 => vec![with_copies(array, roles, used_len)?],
        _ => return None,
    };
    Some(vec![Layer::of_segments(name.to_owned(), segments)])
}

/// One place in an array.
struct Role {
    sources: Vec<Source>,
    /// Its room for data, in whole chunks.
    len: u64,
}

impl Role {
    /// A missing member is taken to be as large as the smallest that is there.
    fn all(array: Array, members: &[&Member]) -> Option<Vec<Self>> {
        let chunk_len = array.chunk_len.max(1);
        let len_of = |member: &Member| member.available_len / chunk_len * chunk_len;
        let len = members.iter().map(|member| len_of(member)).min()?;
        let mut roles: Vec<_> =
            (0..array.raid_disks).map(|_| Self { sources: Vec::new(), len }).collect();
        for member in members {
            if let Some(role) = roles.get_mut(member.role as usize) {
                role.sources.push(member.source.clone());
                role.len = len_of(member);
            }
        }
        Some(roles)
    }
}

/// `len` bytes from `start`, as far as a layer can reach.
fn span(start: u64, len: u64) -> std::ops::Range<u64> {
    start..start.saturating_add(len).min(MAX_SIZE)
}

fn end_of(segments: &[Segment]) -> u64 {
    segments.last().map_or(0, |last| last.range.end)
}

fn concatenate(roles: Vec<Role>) -> Vec<Segment> {
    let mut segments = Vec::new();
    for role in roles {
        let range = span(end_of(&segments), role.len);
        segments.push(Segment { range, geometry: Geometry::Linear, members: vec![role.sources] });
    }
    segments
}

/// RAID 0 stripes over all members until the smallest is full, then over the others, and so on.
fn stripe(array: Array, roles: &[Role]) -> Vec<Segment> {
    const LAYOUT_ORIGINAL: u32 = 1;
    let chunk_len = array.chunk_len;
    let mut segments = Vec::new();
    let mut filled = 0;
    for zone_end in roles.iter().map(|role| role.len).collect::<BTreeSet<_>>() {
        let further_in =
            |source: &Source| Source { layer: source.layer.clone(), start: source.start + filled };
        let with_room = roles.iter().filter(|role| role.len >= zone_end);
        let members: Vec<Vec<_>> =
            with_room.map(|role| role.sources.iter().map(further_in).collect()).collect();
        let start = end_of(&segments);
        // One layout counts the chunks from the array's start, and the other from the zone's.
        let first_member = if array.layout == LAYOUT_ORIGINAL { start / chunk_len } else { 0 };
        segments.push(Segment {
            range: span(start, (zone_end - filled).saturating_mul(members.len() as u64)),
            geometry: Geometry::Striped { chunk_len, first_member },
            members,
        });
        filled = zone_end;
    }
    segments
}

fn with_parity(array: Array, roles: Vec<Role>, used_len: u64) -> Option<Segment> {
    let chunk_len = array.chunk_len;
    let rotation = match (array.level, array.layout) {
        (4, _) | (_, 5) => Rotation::ParityLast,
        (_, 0) => Rotation::LeftAsymmetric,
        (_, 1) => Rotation::RightAsymmetric,
        (_, 2) => Rotation::LeftSymmetric,
        (_, 3) => Rotation::RightSymmetric,
        (_, 4) => Rotation::ParityFirst,
        _ => return None,
    };
    let parity_count = if array.level == 6 { 2 } else { 1 };
    let data_count = (roles.len() as u64).checked_sub(parity_count).filter(|count| *count > 0)?;
    Some(Segment {
        range: span(0, (used_len / chunk_len * chunk_len).saturating_mul(data_count)),
        geometry: Geometry::Parity { chunk_len, parity_count, rotation },
        members: roles.into_iter().map(|role| role.sources).collect(),
    })
}

fn with_copies(array: Array, roles: Vec<Role>, used_len: u64) -> Option<Segment> {
    const LAYOUT_OFFSET: u32 = 1 << 16;
    let chunk_len = array.chunk_len;
    let count = roles.len() as u64;
    let [near, far, ..] = array.layout.to_le_bytes().map(u64::from);
    if !(1..=count).contains(&(near * far)) {
        return None;
    }
    let chunks = used_len / chunk_len / far * count / near;
    let rows = (chunks * near * far).div_ceil(count);
    let far_copies = match array.layout & LAYOUT_OFFSET {
        0 => FarCopies::Stride(rows / far * chunk_len),
        _ => FarCopies::Offset,
    };
    Some(Segment {
        range: span(0, chunks.saturating_mul(chunk_len)),
        geometry: Geometry::Copies { chunk_len, near, far, far_copies },
        members: roles.into_iter().map(|role| role.sources).collect(),
    })
}

/// What `volume` holds, given the layers that have each physical volume's ID.
///
/// A thin, cached or RAID volume lies on hidden volumes, which the group lists too. It has no
/// segment of its own here.
pub fn logical_volume(
    volume: &LogicalVolume,
    physical_volumes: &BTreeMap<lvm::Id, Vec<Rc<Layer>>>,
    name: String,
) -> Layer {
    let sources = |extent: &lvm::Extent| -> Vec<Source> {
        let layers = physical_volumes.get(&extent.physical_volume).into_iter().flatten();
        layers.map(|layer| Source { layer: layer.clone(), start: extent.range.start }).collect()
    };
    let mut segments = Vec::new();
    for segment in &volume.segments {
        let members: Vec<_> = segment.extents.iter().map(sources).collect();
        let range = segment.range.start.max(end_of(&segments))..segment.range.end.min(MAX_SIZE);
        if members.is_empty() || range.is_empty() {
            continue;
        }
        segments.push(if segment.kind == "striped" && segment.stripe_size >= MIN_CHUNK_LEN {
            let chunk_len = segment.stripe_size;
            Segment { range, geometry: Geometry::Striped { chunk_len, first_member: 0 }, members }
        } else {
            // One extent, or the legs of a mirror.
            Segment { range, geometry: Geometry::Linear, members: vec![members.concat()] }
        });
    }
    Layer::of_segments(name, segments)
}
