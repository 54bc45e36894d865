//! A rendered template, read and validated by Tinkerbell's rules.

mod model;
mod read;

pub use self::model::{Action, Namespaces, Task, Workflow};
pub use self::read::{Violation, entries, read_workflow};
