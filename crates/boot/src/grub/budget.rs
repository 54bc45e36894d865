//! The limit on the work that a config may do. A script on a disk can loop for ever, or double a
//! variable until memory runs out.

use std::cell::Cell;

use anyhow::Context;

/// Costs are counted roughly in bytes of memory touched, so this bounds both time and memory.
const TOTAL: usize = 32 << 20;
/// The cost of one small step or allocation, such as a block to run or a word to expand.
pub const STEP_COST: usize = 32;
/// What a byte costs that is going to be split into words, each with an allocation of its own.
const PARSING_COST_PER_BYTE: usize = 16;

/// What is left for one config, with all the files and menu items that it runs.
pub struct Budget {
    left: Cell<usize>,
}

impl Budget {
    pub fn full() -> Self {
        Self { left: Cell::new(TOTAL) }
    }

    /// Fails if `cost` is more than is left, and from then on for any further cost.
    pub fn spend(&self, cost: usize) -> anyhow::Result<()> {
        let left = self.left.get().checked_sub(cost);
        self.left.set(left.unwrap_or(0));
        left.map(drop).context("the script does not end, or is too large")
    }

    /// Pays for `text` before it is parsed.
    pub fn spend_on_parsing(&self, text: &str) -> anyhow::Result<()> {
        self.spend(text.len() * PARSING_COST_PER_BYTE)
    }
}
