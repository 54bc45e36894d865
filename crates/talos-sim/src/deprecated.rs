//! Released names that have been replaced.
#![allow(deprecated, missing_docs)]

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use tinplate_talos::{Mac, MacAddress};

use crate::options::NodeOptions;

#[deprecated(note = "use `NodeOptions`")]
#[derive(Clone, Debug)]
pub struct Options {
    pub address: IpAddr,
    pub listen: SocketAddr,
    pub hostname: String,
    pub minor: u8,
    pub macs: Vec<Mac>,
    pub step: Duration,
    pub joining: Duration,
    pub clock_ahead: Duration,
}

impl Options {
    pub fn at(address: IpAddr) -> Self {
        let NodeOptions { address, listen, hostname, minor, macs, step, joining, clock_ahead } =
            NodeOptions::at(address);
        let macs = macs.into_iter().map(Mac::from).collect();
        Self { address, listen, hostname, minor, macs, step, joining, clock_ahead }
    }
}

impl From<Options> for NodeOptions {
    /// Leaves out a `Mac` that does not have six bytes.
    fn from(options: Options) -> Self {
        let Options { address, listen, hostname, minor, macs, step, joining, clock_ahead } =
            options;
        let six_bytes = macs.into_iter().filter_map(|Mac(bytes)| <[u8; 6]>::try_from(bytes).ok());
        let macs = six_bytes.map(MacAddress::from).collect();
        Self { address, listen, hostname, minor, macs, step, joining, clock_ahead }
    }
}
