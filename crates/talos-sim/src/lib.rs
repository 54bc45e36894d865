//! Simulated Talos nodes that go through maintenance, configuration and bootstrap.
//!
//! They speak the real API over real TLS, with the errors of Talos 1.8 to 1.14, and like Talos they
//! will found a second cluster if told to. They run no etcd and no Kubernetes, and check only a
//! few things in a config. The behaviour comes from reading Talos's source, and the wire format is
//! checked with talosctl.

mod apply;
mod calls;
mod lan;
mod node;
mod resources;
mod routing;
mod server;

pub use lan::{Event, Faults, Lan};
pub use node::{Options, Phase};
