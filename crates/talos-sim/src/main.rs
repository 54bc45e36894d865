//! One simulated Talos node. It is the installed system of the Talos-shaped disk image.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Parser;
use tinplate_talos::Mac;
use tinplate_talos::pki::{Identity, Purpose};
use tinplate_talos_sim::{Event, Lan, Options};

/// A simulated Talos node.
#[derive(Parser)]
enum Command {
    /// Run it until it is killed
    Run {
        /// The node's own address
        #[arg(long, default_value = "127.0.0.1")]
        address: IpAddr,
        /// Where to listen, if not on port 50000 of that address
        #[arg(long)]
        listen: Option<SocketAddr>,
        /// Its card's address
        #[arg(long, default_value = "52:54:00:12:34:56")]
        mac: Mac,
        /// The minor version of Talos 1
        #[arg(long, default_value = "12", value_parser = clap::value_parser!(u8).range(8..=14))]
        minor: u8,
        /// A config to start with, as if from talos.config; otherwise it starts in maintenance
        #[arg(long)]
        config: Option<PathBuf>,
    },
    /// Print the least config that it takes, with a new CA; Talos itself needs more
    Config,
}

fn main() -> anyhow::Result<()> {
    let Command::Run { address, listen, mac, minor, config } = Command::parse() else {
        let ca = Identity::issue(
            None,
            Purpose::Authority,
            SystemTime::now(),
            Duration::from_secs(86_400),
        )?;
        let [crt, key] = [ca.certificate, ca.key].map(|pem| BASE64_STANDARD.encode(pem));
        let machine = serde_json::json!({"type": "controlplane", "ca": {"crt": crt, "key": key}, "install": {"disk": "/dev/vda"}});
        println!("{}", serde_json::json!({"version": "v1alpha1", "machine": machine}));
        return Ok(());
    };
    let usual = Options::at(address);
    let lan = Lan::new(
        [Options { listen: listen.unwrap_or(usual.listen), macs: vec![mac], minor, ..usual }],
        0,
    )?;
    match config {
        Some(path) => {
            lan.boot_with(0, &std::fs::read_to_string(path)?)?;
            println!("talos-sim: took its config");
        }
        None => lan.boot(0),
    }
    loop {
        for (_, event) in lan.take_events() {
            match event {
                Event::Entered(phase) => println!("talos-sim: phase {phase:?}"),
                Event::Founded { .. } => println!("talos-sim: founded a cluster"),
                _ => {}
            }
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}
