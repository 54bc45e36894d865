//! Names from the first release, kept so that programs which use them still compile.

// A type alias would lose the unit struct's constructor.
#[deprecated(note = "use `SourceChanged`")]
pub use crate::SourceChanged as Changed;

/// The old name of [`ProbeOutcome`](crate::ProbeOutcome).
#[deprecated(note = "use `ProbeOutcome`")]
pub type Answer = crate::ProbeOutcome;

// Unreleased
/// The old name of [`ProbeReport`](crate::ProbeReport).
#[deprecated(note = "use `ProbeReport`")]
pub type Probed = crate::ProbeReport;
