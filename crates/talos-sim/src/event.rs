//! The record that a test reads.

use std::net::IpAddr;

use crate::node::Phase;

/// Something that happened to a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A connection came in at this address.
    Dialled(IpAddr),
    /// A call with this name was carried out.
    Called(String),
    /// It was sent a config.
    Received {
        /// The config.
        config: String,
        /// Whether the client showed a certificate, as in mutual TLS.
        mutual: bool,
    },
    /// Its etcd started a new cluster.
    Founded {
        /// Whether this is a split brain: another node with the same CA still had etcd data.
        rival: bool,
    },
    /// One of the random [`Faults`](crate::Faults) hit a call: the connection was cut, or the node
    /// restarted.
    Fault,
    /// It entered a phase.
    Entered(Phase),
}
