//! Renders and validates Tinkerbell templates as Tinkerbell does.
//!
//! A template is Go template text that becomes YAML. [`TemplateFile`] takes the templates out of a
//! file, and [`Template::render`] turns one into a [`Workflow`] for one [`Hardware`]. [`Rendering`]
//! and [`read_workflow`] are the same two steps for a caller that wants every mistake, not the first.

mod engine;
mod functions;
mod hardware;
mod image;
mod lines;
mod render;
mod schema;
mod source;
mod workflow;

pub use hardware::Hardware;
pub use image::{ImageOrigin, ImageReference, is_image_reference};
pub use lines::LineMap;
pub use render::{OutputLine, Rendering};
pub use source::{Template, TemplateFile, node_at, template_path, text_at};
pub use workflow::{Action, Namespaces, Task, Violation, Workflow, entries, read_workflow};
