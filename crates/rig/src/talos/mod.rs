//! A disk image laid out like Talos's, around Debian's kernel.
//!
//! Its system is a shell script that prints its command line and fetches `talos.config`.

use std::path::PathBuf;

use tinplate_vm::process::shell_quote;
use tinplate_vm::{Initramfs, Installer, cache};

use crate::Tools;

const BUILD: &str = include_str!("build.sh");
const GRUB_CONFIG: &str = include_str!("grub.cfg");
const INIT: &str = include_str!("init.sh");

/// How the image's system starts the line that has its command line.
pub const COMMAND_LINE: &str = "installed system: command line:";

/// The cached `metal-amd64.raw.zst`.
pub fn image() -> anyhow::Result<PathBuf> {
    let installer = Installer::prepare()?;
    let tools = Tools::for_images()?;
    let recipe = format!("{:?} {BUILD} {GRUB_CONFIG} {INIT}", installer.kernel);
    let directory = cache::entry("talos-shaped", &recipe, |directory| {
        eprintln!("Building a disk image laid out like Talos's");
        let mut initramfs = Initramfs::new(&installer.packages, INIT)?;
        initramfs.modules(&["virtio_pci", "virtio_net"])?;
        initramfs.write(&directory.join("initramfs"))?;
        std::fs::write(directory.join("grub.cfg"), GRUB_CONFIG)?;
        let kernel = shell_quote(installer.kernel.display());
        tools.run(directory, &format!("cp {kernel} vmlinuz\n{BUILD}")).map(drop)
    })?;
    Ok(directory.join("metal-amd64.raw.zst"))
}
