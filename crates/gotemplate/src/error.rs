//! The ways in which a template can fail to render.

/// Why a template does not render.
#[derive(Clone, Debug, PartialEq)]
pub struct TemplateError {
    /// The byte of the template at which it arose.
    pub offset: usize,
    /// What sort of mistake it is.
    pub kind: ErrorKind,
    /// The problem, and after the last `; ` any advice.
    pub message: String,
}

/// What sort of mistake a [`TemplateError`] is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    /// Bad syntax, or a call with the wrong arguments. It fails whatever the data is.
    Syntax,
    /// A field that the data's type does not have.
    Field,
    /// The same, in a branch that is not taken with this data. Go would not notice it.
    DormantField,
    /// A value that is missing or unsuitable in this data, and may be fine in other data.
    Data,
    /// A key that whoever renders the template would have to add to the data.
    MapKey,
    /// An object that the data would have to refer to.
    Reference,
    /// A Sprig function that the host has withdrawn.
    Withdrawn,
    /// Something that Go can do and this engine cannot.
    Limit,
    /// More output than the host accepts.
    TooLarge,
    /// More time or memory than this engine allows.
    Exhausted,
}

/// The result of any step of rendering.
pub type Result<T> = std::result::Result<T, TemplateError>;

impl ErrorKind {
    /// An error of this kind, whose offset a caller that knows it fills in.
    pub fn error(self, message: impl Into<String>) -> TemplateError {
        self.error_at(0, message)
    }

    pub(crate) fn error_at(self, offset: usize, message: impl Into<String>) -> TemplateError {
        TemplateError { offset, kind: self, message: message.into() }
    }
}

impl TemplateError {
    pub(crate) fn with_offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }
}
