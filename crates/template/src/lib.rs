//! Renders Tinkerbell templates as Tinkerbell does, and finds the mistakes in them.
//!
//! A template is Go template text that becomes YAML. [`Source`] takes the templates out of a file,
//! [`Template::render`] turns one into a [`Workflow`] for one [`Hardware`], and [`lint::check`]
//! says what would go wrong.

mod functions;
mod go;
mod hardware;
mod image;
mod lines;
pub mod lint;
mod render;
mod schema;
mod source;
mod spelling;
mod workflow;

pub use hardware::Hardware;
pub use image::{Origin, is_image_reference};
pub use source::{Source, Template};
pub use workflow::{Action, Namespaces, Task, Workflow};
