//! Deprecated names for the items of `tinplate-tinkerbell` and `tinplate-lint`.
//!
//! Enums and tuple structs are re-exported, since an alias would lose their constructors.

#[deprecated(note = "use tinplate_tinkerbell::ImageOrigin")]
pub use tinplate_tinkerbell::ImageOrigin as Origin;

/// See [`tinplate_tinkerbell::Action`].
#[deprecated(note = "use tinplate_tinkerbell::Action")]
pub type Action = tinplate_tinkerbell::Action;

/// See [`tinplate_tinkerbell::Hardware`].
#[deprecated(note = "use tinplate_tinkerbell::Hardware")]
pub type Hardware = tinplate_tinkerbell::Hardware;

/// See [`tinplate_tinkerbell::Namespaces`].
#[deprecated(note = "use tinplate_tinkerbell::Namespaces")]
pub type Namespaces = tinplate_tinkerbell::Namespaces;

/// See [`tinplate_tinkerbell::TemplateFile`].
#[deprecated(note = "use tinplate_tinkerbell::TemplateFile")]
pub type Source = tinplate_tinkerbell::TemplateFile;

/// See [`tinplate_tinkerbell::Task`].
#[deprecated(note = "use tinplate_tinkerbell::Task")]
pub type Task = tinplate_tinkerbell::Task;

/// See [`tinplate_tinkerbell::Template`].
#[deprecated(note = "use tinplate_tinkerbell::Template")]
pub type Template = tinplate_tinkerbell::Template;

/// See [`tinplate_tinkerbell::Workflow`].
#[deprecated(note = "use tinplate_tinkerbell::Workflow")]
pub type Workflow = tinplate_tinkerbell::Workflow;

/// See [`tinplate_tinkerbell::is_image_reference`].
#[deprecated(note = "use tinplate_tinkerbell::is_image_reference")]
pub fn is_image_reference(image: &str) -> bool {
    tinplate_tinkerbell::is_image_reference(image)
}

/// See [`tinplate_lint`].
#[deprecated(note = "use tinplate_lint")]
pub mod lint {
    pub use tinplate_lint::{
        Finding, METADATA_PORTS, Options, Rule, Severity, Version, check, is_checksum, unreadable,
    };
}
