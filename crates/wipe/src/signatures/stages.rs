//! Putting the places to clear into their order.

use std::ops::Range;

/// Writes are whole sectors, even of a disk with large ones.
const ALIGNMENT: u64 = 4096;

/// Bytes of a disk that are to be cleared.
pub struct Place {
    pub stage: u32,
    pub disk: usize,
    pub range: Range<u64>,
}

/// The writes between two syncs.
pub struct Stage {
    by_disk: Vec<Vec<Range<u64>>>,
}

impl Stage {
    /// From the disk's end to its start, so that the partition table is the very last.
    pub fn on_disk(&self, disk: usize) -> &[Range<u64>] {
        &self.by_disk[disk]
    }
}

/// The stages from the highest to the lowest. Each byte is in the lowest that has a place for it.
pub fn arrange(mut places: Vec<Place>, disk_sizes: &[u64]) -> Vec<Stage> {
    places.sort_by_key(|place| place.stage);
    let mut stages = Vec::new();
    let mut in_lower_stages = vec![Vec::new(); disk_sizes.len()];
    for places in places.chunk_by(|one, other| one.stage == other.stage) {
        let mut by_disk = vec![Vec::new(); disk_sizes.len()];
        for Place { disk, range, .. } in places.iter().filter(|place| !place.range.is_empty()) {
            let end = range.end.next_multiple_of(ALIGNMENT).min(disk_sizes[*disk]);
            by_disk[*disk].push(range.start - range.start % ALIGNMENT..end);
        }
        for (ranges, taken) in by_disk.iter_mut().zip(&mut in_lower_stages) {
            *ranges = subtract(merge(std::mem::take(ranges)), taken);
            *taken = merge([&taken[..], ranges].concat());
            ranges.reverse();
        }
        stages.push(Stage { by_disk });
    }
    stages.reverse();
    stages
}

/// The same bytes, in order and in as few ranges as can be.
pub fn merge(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    let mut merged: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}

/// The bytes of `ranges` that are not in `holes`. Both have been merged.
fn subtract(ranges: Vec<Range<u64>>, holes: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut rest = Vec::new();
    for Range { mut start, end } in ranges {
        let first = holes.partition_point(|hole| hole.end <= start);
        for hole in holes[first..].iter().take_while(|hole| hole.start < end) {
            rest.push(start..hole.start);
            start = hole.end;
        }
        rest.push(start..end);
    }
    rest.retain(|range| !range.is_empty());
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_block_is_cleared_once_in_the_lowest_stage_that_has_it() {
        const BLOCKS: u64 = 40;
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut places = Vec::new();
            let mut lowest = [None; BLOCKS as usize];
            for stage in (0..6).rev() {
                for _ in 0..random.usize(1..4) {
                    let start = random.u64(..BLOCKS * ALIGNMENT);
                    let end = (start + random.u64(1..8 * ALIGNMENT)).min(BLOCKS * ALIGNMENT);
                    lowest[(start / ALIGNMENT) as usize..end.div_ceil(ALIGNMENT) as usize]
                        .fill(Some(stage));
                    places.push(Place { stage, disk: 0, range: start..end });
                }
            }
            let mut cleared = [None; BLOCKS as usize];
            for (number, stage) in (0..6).rev().zip(arrange(places, &[BLOCKS * ALIGNMENT])) {
                for offset in stage.on_disk(0).iter().flat_map(|range| range.clone().step_by(4096))
                {
                    assert_eq!(cleared[(offset / ALIGNMENT) as usize].replace(number), None);
                }
            }
            assert_eq!(cleared, lowest);
        }
    }
}
