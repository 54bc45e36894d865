//! Streams a qcow2 or raw image to a disk, with the settings of the action that wraps qemu-img.

mod qemu_flags;

use std::process::ExitCode;

use tinplate_action::contract::{DeclareSetting, Purpose};
use tinplate_action::log;
use tinplate_fetch::Location;

/// Streams a qcow2 or raw image to a disk.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
struct QemuImg2Disk {
    /// The image: an http://, https:// or oci:// URL, or a path
    #[arg(long, env, purpose = Purpose::Image)]
    img_url: Location,
    #[command(flatten)]
    imaging: tinplate_imaging::Settings,
    /// qemu-img's output format; a disk is always written raw
    #[arg(long, env, default_value = "host_device", value_parser = qemu_flags::RAW_OUTPUTS)]
    format: String,
    /// qemu-img's flags. Those that only tune its speed are ignored, and those that would change
    /// the result are errors
    #[arg(long, env, allow_hyphen_values = true)]
    extra_args: Option<String>,
}

const EXAMPLE: &str = "Example:
  IMG_URL=https://images.example.com/noble-server-cloudimg-amd64.img DEST_DISK=/dev/sda qemuimg2disk";

fn main() -> ExitCode {
    tinplate_action::run(|mut settings: QemuImg2Disk| {
        if let Some(flags) = &settings.extra_args {
            match qemu_flags::check(flags)? {
                qemu_flags::Input::ByContent => {}
                qemu_flags::Input::Qcow2 => settings.imaging.expect_packed("-f qcow2"),
                qemu_flags::Input::Raw => settings.imaging.write_as_is(),
            }
            log::warn("qemu-img is not run, so the tuning flags in EXTRA_ARGS have no effect");
        }
        tinplate_imaging::install(&settings.img_url, &settings.imaging)
    })
}
