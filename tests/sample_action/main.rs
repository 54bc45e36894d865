//! Sets an installed system's host name.

use anyhow::Context;
use tinplate_action::contract::values::Hostname;
use tinplate_action::contract::{DeclareAction, Role};
use tinplate_action::{Advise, log};
use tinplate_disk::{Attributes, FilesystemSettings};

/// Sets an installed system's host name.
#[derive(clap::Parser)]
#[command(name = "set-hostname", version, after_help = EXAMPLE)]
#[command(role = Role::WritesIntoSystem, role = Role::Mounts)]
struct SetHostname {
    #[command(flatten)]
    filesystem: FilesystemSettings,
    /// The host name
    #[arg(long, env)]
    node_hostname: Hostname,
}

const EXAMPLE: &str = "Example:
  DEST_DISK=/dev/sda NODE_HOSTNAME=node1 set-hostname";

fn main() -> std::process::ExitCode {
    tinplate_action::run(|SetHostname { filesystem, node_hostname }| {
        let target = filesystem.find_target()?;
        let root = target.mount()?;
        root.write("/etc/hostname", format!("{node_hostname}\n").as_bytes(), Attributes::default())
            .with_context(|| format!("cannot write /etc/hostname on {target}"))
            .advise("name the system's disk in DEST_DISK")?;
        log::info(format_args!("wrote /etc/hostname on {target}"));
        Ok(())
    })
}
