//! Renders Tinkerbell templates as Tinkerbell does.
//!
//! A template is Go template text that becomes YAML. [`Template::find`] takes it out of a file,
//! and [`Template::render`] turns it into a [`Workflow`] for one [`Hardware`].

mod functions;
mod go_struct;
mod hardware;
mod render;
mod source;
mod workflow;

pub use hardware::Hardware;
pub use source::Template;
pub use workflow::{Action, Namespaces, Task, Workflow};
