//! Streams a disk image to a disk.

use std::process::ExitCode;

use tinplate_action::contract::{DeclareSetting, Purpose};
use tinplate_fetch::Location;

/// Streams a disk image from a URL, file or registry to a disk.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
struct Image2Disk {
    /// The image: an http://, https:// or oci:// URL, or a path
    #[arg(long, env, purpose = Purpose::Image)]
    img_url: Location,
    #[command(flatten)]
    imaging: tinplate_imaging::Settings,
}

const EXAMPLE: &str = "Example:
  IMG_URL=https://images.example.com/metal-amd64.raw.zst DEST_DISK=/dev/nvme0n1 image2disk";

fn main() -> ExitCode {
    tinplate_action::run(|settings: Image2Disk| {
        tinplate_imaging::install(&settings.img_url, &settings.imaging)
    })
}
