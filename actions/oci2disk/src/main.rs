//! Streams a disk image from an OCI registry to a disk.

use std::process::ExitCode;

use tinplate_action::contract::{DeclareSetting, Purpose};
use tinplate_fetch::{Location, Reference};

/// Streams a disk image from an OCI registry to a disk.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
struct Oci2Disk {
    /// The image: host/repository:tag or host/repository@digest
    #[arg(long, env, purpose = Purpose::Image)]
    img_url: Reference,
    #[command(flatten)]
    imaging: tinplate_imaging::Settings,
}

const EXAMPLE: &str = "Example:
  IMG_URL=registry.example.com/os/ubuntu:24.04 DEST_DISK=/dev/nvme0n1 oci2disk";

fn main() -> ExitCode {
    tinplate_action::run(|settings: Oci2Disk| {
        tinplate_imaging::install(&Location::Registry(settings.img_url), &settings.imaging)
    })
}
