//! A disk image laid out like Talos's, around Debian's kernel.
//!
//! Its system prints its command line, fetches `talos.config` and runs talos-sim.

use std::path::PathBuf;

use tinplate_vm::debian::Sysroot;
use tinplate_vm::process::shell_quote;
use tinplate_vm::{Initramfs, Installer, cache};

use crate::{Tools, paths};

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
    let simulator = paths::built("talos-sim")?;
    let built = simulator.metadata()?.modified()?;
    let recipe = format!("{:?} {BUILD} {GRUB_CONFIG} {INIT} {built:?}", installer.kernel);
    let directory = cache::entry("talos-shaped", &recipe, |directory| {
        eprintln!("Building a disk image laid out like Talos's");
        let mut initramfs = Initramfs::new(&installer.packages, INIT)?;
        initramfs.modules(&["virtio_pci", "virtio_net", "efivarfs"])?;
        // It was built here, and so needs this host's libraries.
        let files = tools.run(directory, &format!(
            "objcopy --strip-all {} talos-sim; echo talos-sim; ldd talos-sim | grep -o '/[^ ]*'",
            shell_quote(simulator.display())
        ))?;
        for file in files.lines() {
            let name = file.rsplit('/').next().unwrap_or(file);
            initramfs.file(format!("sim/{name}"), std::fs::read(directory.join(file))?);
        }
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
