//! YAML as go-yaml reads it: scalars keep their spelling, and every node knows its line.
//! [`python`] reads it as PyYAML does.
//!
//! This crate is for predicting what another program makes of a text. A document whose shape is
//! ours to decide is read and written with serde_yaml.

mod builder;
mod emitter;
mod error;
mod events;
mod go_writer;
mod kubernetes;
mod node;
pub mod python;
mod reader;
mod scalar;

use anyhow::Context;

pub use self::error::LineError;
pub use self::go_writer::{Width, to_go_string};
pub use self::kubernetes::resources;
pub use self::node::{Node, Value};
pub use self::reader::{parse, parse_first};

/// `value` as YAML 1.2. For a Go program to read, use [`to_go_string`].
pub fn to_string(value: &impl serde::Serialize) -> anyhow::Result<String> {
    serde_yaml::to_string(value).context("cannot write YAML")
}
