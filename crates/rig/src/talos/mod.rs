//! A disk image laid out like Talos's, around Debian's kernel.
//!
//! Its system is a shell script that prints its command line and fetches `talos.config`.

use std::path::PathBuf;

use tinplate_vm::debian::Sysroot;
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
    // Debian 12's stub does not know profiles.
    let systemd = Sysroot::of("systemd-boot", "trixie", &["systemd-boot-efi"])?;
    let recipe = format!("{:?} {BUILD} {GRUB_CONFIG} {INIT}", installer.kernel);
    let directory = cache::entry("talos-shaped", &recipe, |directory| {
        eprintln!("Building a disk image laid out like Talos's");
        let mut initramfs = Initramfs::new(&installer.packages, INIT)?;
        initramfs.modules(&["virtio_pci", "virtio_net", "efivarfs"])?;
        initramfs.write(&directory.join("initramfs"))?;
        std::fs::write(directory.join("grub.cfg"), GRUB_CONFIG)?;
        std::fs::copy(&installer.kernel, directory.join("vmlinuz"))?;
        for (name, copy) in
            [("systemd-bootx64.efi", "loader.efi"), ("linuxx64.efi.stub", "stub.efi")]
        {
            std::fs::copy(
                systemd.path("usr/lib/systemd/boot/efi").join(name),
                directory.join(copy),
            )?;
        }
        tools.run(directory, BUILD).map(drop)
    })?;
    Ok(directory.join("metal-amd64.raw.zst"))
}
