//! The Talos API, machine configs and certificates, and the jobs of the Talos actions.
//!
//! The calls here block. The TLS handshake tells whether a node is in maintenance or configured,
//! and requests go over that same connection, so the answer cannot be out of date.

mod access;
pub mod api;
pub mod apply;
pub mod bootstrap;
pub mod config;
pub mod credentials;
mod deprecated;
mod dial;
mod endpoint;
mod output;
pub mod pki;
mod runtime;
mod source;
mod talosconfig;
mod target;
pub mod tls;

pub use access::{Access, AccessSettings};
#[allow(deprecated)]
pub use deprecated::Mac;
pub use endpoint::Endpoint;
pub use talosconfig::Talosconfig;
pub use tinplate_action::MacAddress;
