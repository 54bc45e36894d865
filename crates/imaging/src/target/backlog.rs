//! When to zero what. Zeroing takes a disk time, and with no command for it as long as writing.
//!
//! Zeros take no time to download. If they were written as they came, the disk would wait for the
//! link through the data, and the link for the disk through the zeros. So the disk's idle moments
//! go to long runs that were put off, and then to the image's far end, which is mostly zeros.

use std::collections::VecDeque;
use std::ops::Range;

/// One request in an idle moment: short enough for the data that arrives meanwhile to find room.
const STEP: u64 = if cfg!(test) { 256 << 10 } else { 8 << 20 };
/// A shorter run is not worth the seeks that putting it off would cost a spinning disk.
const LONG_RUN: u64 = 4 * STEP;

/// Zeroing that has been put off, and zeroing that was done early.
#[derive(Default)]
pub struct Backlog {
    owed: VecDeque<Range<u64>>,
    /// Where the furthest part of the image that has come so far ends.
    reached: u64,
    /// What was zeroed before the image got there. It grows downwards.
    early: Range<u64>,
}

impl Backlog {
    /// Notes that `range` of the image has come, which puts it out of reach of early zeroing.
    pub fn reach(&mut self, range: &Range<u64>) {
        self.reached = self.reached.max(range.end);
    }

    /// Takes a run of zeros, and gives the parts of it that are to be zeroed at once.
    pub fn take(&mut self, run: Range<u64>) -> Vec<Range<u64>> {
        self.reach(&run);
        let parts =
            [run.start..run.end.min(self.early.start), run.start.max(self.early.end)..run.end];
        let parts = parts.into_iter().filter(|part| !part.is_empty());
        let (long, short): (Vec<_>, _) = parts.partition(|part| part.end - part.start >= LONG_RUN);
        self.owed.extend(long);
        short
    }

    /// What to zero in an idle moment. The image is known to cover all of `certain`.
    pub fn next(&mut self, certain: Range<u64>) -> Option<Range<u64>> {
        if let Some(run) = self.owed.pop_front() {
            let end = run.end.min(run.start + STEP);
            if end < run.end {
                self.owed.push_front(end..run.end);
            }
            return Some(run.start..end);
        }
        if self.early.is_empty() {
            let end = certain.end - certain.end % STEP;
            self.early = end..end;
        }
        let start = self.early.start.checked_sub(STEP)?;
        (start >= self.reached.max(certain.start)).then(|| {
            self.early.start = start;
            start..start + STEP
        })
    }

    /// A whole run that was put off, for when there is nothing else left to do.
    pub fn next_run(&mut self) -> Option<Range<u64>> {
        self.owed.pop_front()
    }

    /// How many bytes have been put off.
    pub fn owed(&self) -> u64 {
        self.owed.iter().map(|run| run.end - run.start).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNIT: u64 = STEP / 4;
    const OLD: u8 = 0xff;

    /// Pieces come in order, as from a stream, or shuffled, as from qcow2.
    #[test]
    fn whenever_the_disk_is_idle_it_ends_up_with_the_image_and_nothing_else_changes() {
        let (mut early, mut put_off) = (0, 0);
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut image, mut pieces) = (vec![OLD; 3], Vec::new());
            for _ in 0..random.usize(..12) {
                let (start, value) = (image.len() as u64, random.u8(..2));
                image.resize(image.len() + random.usize(1..40), value);
                pieces.push((start * UNIT..image.len() as u64 * UNIT, value));
            }
            if random.bool() {
                random.shuffle(&mut pieces);
            }
            let mut known = 0;
            let mut disk = vec![OLD; image.len() + 9];
            let mut zeroings = vec![0; disk.len()];
            let mut fill = |range: Range<u64>, value| {
                let units = (range.start / UNIT) as usize..(range.end / UNIT) as usize;
                disk[units.clone()].fill(value);
                zeroings[units].iter_mut().for_each(|count| *count += u8::from(value == 0));
            };
            let mut backlog = Backlog::default();
            for (range, value) in pieces {
                known = random.u64(known..=image.len() as u64);
                for _ in 0..random.usize(..8) {
                    backlog.next(3 * UNIT..known * UNIT).into_iter().for_each(|it| fill(it, 0));
                }
                if value == 0 {
                    backlog.take(range).into_iter().for_each(|part| fill(part, 0));
                } else {
                    backlog.reach(&range);
                    fill(range, value);
                }
            }
            early += u32::from(!backlog.early.is_empty());
            put_off += u32::from(backlog.owed() > 0);
            std::iter::from_fn(|| backlog.next_run()).for_each(|run| fill(run, 0));
            image.resize(disk.len(), OLD);
            assert_eq!(disk, image, "seed {seed}");
            assert!(zeroings.iter().all(|count| *count <= 1), "seed {seed}: {zeroings:?}");
        }
        assert!(early > 500 && put_off > 500, "{early} {put_off}");
    }
}
