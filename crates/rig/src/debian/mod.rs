//! A real Debian, made by debootstrap, whose grub.cfg comes from the real grub-mkconfig.

use std::path::{Path, PathBuf};
use std::process::Command;

use tinplate_vm::process::output;
use tinplate_vm::{cache, debian};

use crate::Tools;

/// Defines the shell function `bootstrap`, for a script that [`run_with_debootstrap`] runs.
const BOOTSTRAP: &str = include_str!("bootstrap.sh");
/// Defines the shell function `make_grub_config`.
pub(crate) const GRUB_CONFIG: &str = include_str!("grub-config.sh");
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

/// The cached directory of both images, which one script builds.
fn images() -> anyhow::Result<PathBuf> {
    let script = format!("{BOOTSTRAP}{GRUB_CONFIG}{BUILD}");
    cache::entry("debian", &format!("{script}{INIT}"), |directory| {
        std::fs::write(directory.join("init.sh"), INIT)?;
        run_with_debootstrap(directory, &script)
    })
}

/// The cached `root.tar.zst` that `script` makes with the shell function `bootstrap`: a root
/// filesystem as debootstrap leaves it. `name` is that of the cache's directory.
pub(crate) fn root_archive(name: &str, script: &str) -> anyhow::Result<PathBuf> {
    let script = format!("{BOOTSTRAP}{script}");
    let directory = cache::entry(name, &script, |directory| {
        eprintln!("Installing Debian into {}; it takes minutes", directory.display());
        run_with_debootstrap(directory, &script)
    })?;
    Ok(directory.join("root.tar.zst"))
}

/// Runs [`build_command`] with the variables that [`BOOTSTRAP`] needs.
fn run_with_debootstrap(directory: &Path, script: &str) -> anyhow::Result<()> {
    let packages = ["debootstrap", "debian-archive-keyring"];
    let debootstrap = debian::Sysroot::of("debootstrap", debian::SUITE, &packages)?;
    let mut build = build_command(directory, script)?;
    build.env("BOOTSTRAP", debootstrap.path("")).env("MIRROR", debian::mirror()?);
    output(&mut build)?;
    Ok(())
}

/// A command that runs `script` in `directory`, with all the tools.
pub(crate) fn build_command(directory: &Path, script: &str) -> anyhow::Result<Command> {
    std::fs::write(directory.join("build.sh"), script)?;
    // The mounts are in a namespace of their own, so none can be left behind.
    Ok(Tools::all()?.shell(directory, "unshare --mount bash -euo pipefail build.sh"))
}
