//! Released names that have been replaced. Each forwards to its replacement.
#![allow(deprecated, missing_docs)]

use std::time::Duration;

pub use tinplate_action::Mac;

use crate::api::NodeClient;
/// Deprecated: use `ResourceKind`. The compiler cannot warn of a trait's second name.
pub use crate::api::resources::ResourceKind as Kind;
use crate::config::{MachineConfig, Tree};
use crate::endpoint::Endpoint;
use crate::pki::Identity;

#[deprecated(note = "use `api::NodeClient`")]
pub type Node = NodeClient;

impl Endpoint {
    #[deprecated(note = "use `Endpoint::is_same_as`")]
    pub fn is(&self, other: &Self) -> anyhow::Result<bool> {
        self.is_same_as(other)
    }

    #[deprecated(note = "use `Endpoint::to_short_string`")]
    pub fn short(&self) -> String {
        self.to_short_string()
    }
}

impl Identity {
    #[deprecated(note = "use `Identity::issue_client`")]
    pub fn client(&self, roles: &[String], lifetime: Duration) -> anyhow::Result<Self> {
        self.issue_client(roles, lifetime)
    }
}

impl MachineConfig {
    #[deprecated(note = "use `MachineConfig::main_document`")]
    pub fn main(&self) -> Option<&Tree> {
        self.main_document()
    }
}
