//! A real Debian, made by debootstrap, whose grub.cfg comes from the real grub-mkconfig.

use std::path::PathBuf;

use tinplate_vm::process::output;
use tinplate_vm::{cache, debian};

use crate::Tools;

const BUILD: &str = include_str!("build.sh");
const INIT: &str = include_str!("init.sh");

/// The cached `debian.raw.zst`. Its /boot is partition 1 and its root partition 2. Needs root.
pub fn image() -> anyhow::Result<PathBuf> {
    Ok(images()?.join("debian.raw.zst"))
}

/// The same system with the partitions of Debian's cloud images: the root is 1, and the ESP 15.
/// Its init runs cloud-init if a datasource has been chosen. Needs root.
pub fn cloud_image() -> anyhow::Result<PathBuf> {
    Ok(images()?.join("cloud.raw.zst"))
}

fn images() -> anyhow::Result<PathBuf> {
    let tools = Tools::all()?;
    let bootstrap = debian::Sysroot::of(
        "debootstrap",
        debian::SUITE,
        &["debootstrap", "debian-archive-keyring"],
    )?;
    cache::entry("debian", &format!("{BUILD}{INIT}"), |directory| {
        std::fs::write(directory.join("init.sh"), INIT)?;
        std::fs::write(directory.join("build.sh"), BUILD)?;
        // The mounts are in a namespace of their own, so none can be left behind.
        let mut build = tools.shell(directory, "unshare --mount bash -euo pipefail build.sh");
        output(build.env("BOOTSTRAP", bootstrap.path("")).env("MIRROR", debian::mirror()?))
            .map(drop)
    })
}
