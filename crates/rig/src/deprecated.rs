//! Names from the first release, kept so that programs which use them still compile.

use crate::WorkDir;

/// The old name of [`WorkDir`].
#[deprecated(note = "use `WorkDir`")]
pub type Workshop = WorkDir;
