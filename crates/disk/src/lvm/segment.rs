//! Where the bytes of a logical volume lie.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use super::id::Id;
use super::text::{Section, invalid};

/// The metadata counts in sectors of this size, whatever the disk's own is.
const SECTOR_LEN: u64 = 512;

/// A stretch of a logical volume that is stored in one way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    /// The bytes of the logical volume that it covers.
    pub range: Range<u64>,
    /// Its type, as lvm records it. A linear segment is `striped`, with one stripe.
    pub kind: String,
    /// The bytes that go to one stripe before the next has its turn, or 0.
    pub stripe_size: u64,
    /// One for each stripe or leg that lies directly on a physical volume. Most other types are
    /// stored in hidden volumes, and have none.
    pub extents: Vec<Extent>,
}

/// Adjacent physical extents.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The physical volume that they are on.
    pub physical_volume: Id,
    /// Their bytes, counted from the start of the physical volume's device.
    pub range: Range<u64>,
}

impl Segment {
    /// Whether its bytes lie on one physical volume, as they are.
    pub fn is_linear(&self) -> bool {
        let len = |range: &Range<u64>| range.end - range.start;
        self.kind == "striped"
            && matches!(&self.extents[..], [extent] if len(&extent.range) == len(&self.range))
    }
}

/// What turns a group's extent numbers into bytes.
pub struct Geometry<'a> {
    extent_size: u64,
    /// All the extents of each physical volume, by the name that segments call it, such as `pv0`.
    data_areas: BTreeMap<&'a str, Extent>,
}

impl<'a> Geometry<'a> {
    pub fn read(group: &Section<'a>) -> io::Result<Self> {
        let extent_size = times(group.number("extent_size")?, SECTOR_LEN)?;
        if extent_size == 0 {
            return Err(invalid("extent_size is 0"));
        }
        let mut data_areas = BTreeMap::new();
        for (name, section) in group.sections_in("physical_volumes") {
            let start = times(section.number("pe_start")?, SECTOR_LEN)?;
            let len = times(section.number("pe_count")?, extent_size)?;
            let range = start..plus(start, len)?;
            data_areas.insert(name, Extent { physical_volume: section.id()?, range });
        }
        Ok(Self { extent_size, data_areas })
    }

    pub fn read_segment(&self, section: &Section) -> io::Result<Segment> {
        const MAX_TYPE_LEN: usize = 128;
        let is_word = |kind: &&str| {
            kind.len() <= MAX_TYPE_LEN && kind.bytes().all(|byte| byte.is_ascii_graphic())
        };
        let kind = section.text("type").filter(is_word);
        let kind = kind.ok_or_else(|| invalid("a segment has no type"))?;
        let start = times(section.number("start_extent")?, self.extent_size)?;
        let count = section.number("extent_count")?;
        if count == 0 {
            return Err(invalid("a segment is empty"));
        }

        // Stripes share the segment's extents, and each leg of a mirror has them all.
        let mut extents = self.read_areas(section.list("mirrors"), count)?;
        let stripes = section.list("stripes");
        if !stripes.is_empty() {
            let stripe_count = section.number("stripe_count")?;
            if stripes.len() as u64 != times(stripe_count, 2)? || count % stripe_count != 0 {
                return Err(invalid("a segment's stripes do not add up"));
            }
            extents.extend(self.read_areas(stripes, count / stripe_count)?);
        }
        Ok(Segment {
            range: start..plus(start, times(count, self.extent_size)?)?,
            kind: kind.to_owned(),
            stripe_size: times(section.number("stripe_size").unwrap_or(0), SECTOR_LEN)?,
            extents,
        })
    }

    /// `areas` has, in turn, a name and the number of the first of `count` extents there.
    fn read_areas(&self, areas: &[&str], count: u64) -> io::Result<Vec<Extent>> {
        let mut extents = Vec::new();
        for [name, first] in areas.as_chunks().0 {
            // Any other name is that of a hidden volume.
            let Some(data_area) = self.data_areas.get(name) else { continue };
            let first = first.parse().map_err(|_| invalid("an extent's number is malformed"))?;
            let start = plus(data_area.range.start, times(first, self.extent_size)?)?;
            let end = plus(start, times(count, self.extent_size)?)?;
            if end > data_area.range.end {
                return Err(invalid("a segment lies beyond the end of its physical volume"));
            }
            let physical_volume = data_area.physical_volume.clone();
            extents.push(Extent { physical_volume, range: start..end });
        }
        Ok(extents)
    }
}

fn times(left: u64, right: u64) -> io::Result<u64> {
    within_a_device(left.checked_mul(right))
}

fn plus(left: u64, right: u64) -> io::Result<u64> {
    within_a_device(left.checked_add(right))
}

/// The kernel's offsets are signed.
fn within_a_device(number: Option<u64>) -> io::Result<u64> {
    let number = number.filter(|number| i64::try_from(*number).is_ok());
    number.ok_or_else(|| invalid("a size is larger than any device"))
}
