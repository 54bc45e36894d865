//! Simulated Talos nodes that go through maintenance, configuration and bootstrap.
//!
//! They speak the real API over real TLS, with the errors of Talos 1.8 to 1.14, and like Talos they
//! will bootstrap a second cluster if told to. They run no etcd and no Kubernetes, and check only a
//! few things in a config. The behaviour comes from reading Talos's source, and the wire format is
//! checked with talosctl.
//!
//! The code has four layers, and each uses only those after it:
//!
//! 1. `lan` is what a test holds. Its thread moves time on and keeps the listeners open.
//! 2. `server` turns connections into calls: TLS, gRPC, injected faults and relaying.
//! 3. `api` carries out one call on one node.
//! 4. `state`, `boot` and `node` model the machines.

mod api;
mod boot;
mod deprecated;
mod event;
mod faults;
mod lan;
mod node;
mod options;
mod server;
mod state;
mod validate;

#[allow(deprecated)]
pub use deprecated::Options;
pub use event::Event;
pub use faults::Faults;
pub use lan::Lan;
pub use node::Phase;
pub use options::NodeOptions;
