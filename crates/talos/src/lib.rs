//! The Talos API, machine configs and certificates, and the jobs of the Talos actions.
//!
//! The calls here block. Whether a node is in maintenance or configured is told by its TLS
//! handshake, and a request goes over the very connection that was judged.

mod access;
pub mod api;
pub mod apply;
pub mod bootstrap;
pub mod config;
pub mod credentials;
mod endpoint;
mod output;
pub mod pki;
mod talosconfig;
mod target;
pub mod tls;
mod vip;

pub use access::{Access, AccessSettings};
pub use endpoint::Endpoint;
pub use talosconfig::Talosconfig;
use target::TargetSettings;
pub use tinplate_action::Mac;

use std::sync::OnceLock;

use tokio::runtime::{Builder, Runtime};

/// Runs `work` on the runtime that all connections share. Any number of threads may call it.
fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    static RUNTIME: OnceLock<Runtime> = OnceLock::new();
    let runtime = match RUNTIME.get() {
        Some(runtime) => runtime,
        None => {
            let new = Builder::new_current_thread().enable_all().build()?;
            RUNTIME.get_or_init(|| new)
        }
    };
    Ok(runtime.block_on(work))
}
