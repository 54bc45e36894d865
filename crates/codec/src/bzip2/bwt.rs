//! The inverse Burrows-Wheeler transform.
//!
//! The text is found by following a chain of links that jumps about in 3.6 MB. libbz2 follows it
//! from its start, and spends most of its time waiting for memory at every step. Here the chain is
//! cut into segments, and several are followed in turns, so that their waits overlap.

use std::ops::Range;

/// How many segments are followed at once.
const LANES: usize = 12;
/// A segment starts at the origin, and at each link whose index is a multiple of this.
const SEGMENT_SPACING: usize = 1024;

/// A byte of the text in the low 8 bits, and the index of the next link above it.
#[derive(Clone, Copy)]
struct Link(u32);

impl Link {
    fn new(byte: u8, next: usize) -> Self {
        Self((next as u32) << 8 | u32::from(byte))
    }

    fn byte(self) -> u8 {
        self.0 as u8
    }

    fn next(self) -> usize {
        (self.0 >> 8) as usize
    }
}

/// A part of the chain that has been followed to its end.
#[derive(Clone, Default)]
struct Segment {
    /// The lane whose output holds its text, and where.
    lane: usize,
    text: Range<usize>,
    next_segment: usize,
}

/// How far a lane has come in its segment.
struct Cursor {
    segment: usize,
    link: usize,
    /// Where the segment's text starts in the lane's output.
    text_start: usize,
}

/// Returns the text whose sorted rotations end in `last_column`, and which is the rotation at index
/// `origin` among them.
pub fn invert(last_column: Vec<u8>, origin: usize) -> Vec<u8> {
    let len = last_column.len();
    let links = build_links(&last_column);
    let mut outputs = std::array::from_fn(|_| Vec::with_capacity(len / 8));
    let segments = follow_segments(&links, origin, &mut outputs);

    // Only the column's memory is still of use.
    let mut text = last_column;
    text.clear();
    // A text that repeats itself has a short chain, which is then gone round several times.
    let mut segment = &segments[0];
    while text.len() < len {
        text.extend_from_slice(&outputs[segment.lane][segment.text.clone()]);
        segment = &segments[segment.next_segment];
    }
    text.truncate(len);
    text
}

/// Sorts the column by counting, and links each byte to where it came from.
fn build_links(last_column: &[u8]) -> Vec<Link> {
    let mut counts = [0_u32; 256];
    for byte in last_column {
        counts[usize::from(*byte)] += 1;
    }
    let mut next_slots = [0_u32; 256];
    for value in 1..256 {
        next_slots[value] = next_slots[value - 1] + counts[value - 1];
    }

    let mut links = vec![Link(0); last_column.len()];
    for (index, byte) in last_column.iter().enumerate() {
        let slot = &mut next_slots[usize::from(*byte)];
        links[*slot as usize] = Link::new(*byte, index);
        *slot += 1;
    }
    links
}

/// Follows every segment, adding its text to one of `outputs`. Segment 0 starts at the origin, and
/// segment N + 1 at link N × [`SEGMENT_SPACING`].
fn follow_segments(links: &[Link], origin: usize, outputs: &mut [Vec<u8>; LANES]) -> Vec<Segment> {
    let segment_count = links.len().div_ceil(SEGMENT_SPACING) + 1;
    let mut segments = vec![Segment::default(); segment_count];
    let mut unstarted = 0..segment_count;
    let mut start_next_segment = |text_start| {
        let segment = unstarted.next()?;
        let link = if segment == 0 { origin } else { (segment - 1) * SEGMENT_SPACING };
        Some(Cursor { segment, link, text_start })
    };

    let mut lanes: [Option<Cursor>; LANES] = std::array::from_fn(|_| start_next_segment(0));
    while lanes.iter().any(Option::is_some) {
        for (lane, (slot, output)) in lanes.iter_mut().zip(outputs.iter_mut()).enumerate() {
            let Some(cursor) = slot else { continue };
            let link = links[cursor.link];
            output.push(link.byte());
            cursor.link = link.next();

            let next_segment = if cursor.link == origin {
                0
            } else if cursor.link % SEGMENT_SPACING == 0 {
                cursor.link / SEGMENT_SPACING + 1
            } else {
                continue;
            };
            let text = cursor.text_start..output.len();
            segments[cursor.segment] = Segment { lane, text, next_segment };
            *slot = start_next_segment(output.len());
        }
    }
    segments
}
