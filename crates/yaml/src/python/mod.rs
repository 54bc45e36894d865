//! YAML as PyYAML's safe loader reads it, which is how cloud-init does.
//!
//! Unlike go-yaml it lets a key repeat and takes any bytes as `!!binary`. It refuses unknown tags,
//! dates that do not exist, an anchor that is set twice, and most tabs. Errors quote no text.

mod constructors;
mod loader;
mod syntax;
mod types;

pub use self::loader::{Document, parse};
