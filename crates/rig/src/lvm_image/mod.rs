//! A Debian disk image whose root, with /boot in it, is a logical volume.
//!
//! It is made in two steps, each cached, so that a change to its settings does not install the
//! packages again.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use tinplate_vm::process::output;
use tinplate_vm::{Accelerator, Installer, cache};

use crate::{Tools, debian};

const PACKAGES: &str = include_str!("packages.sh");
const DISK: &str = include_str!("disk.sh");
const FINISH: &str = include_str!("finish.sh");

/// QEMU 7.2 loses NVMe commands unless they come one at a time. The last two speed emulation up.
const KERNEL_ARGUMENTS: &str =
    "console=ttyS0 quiet panic=-1 nvme.io_queue_depth=2 norandmaps mitigations=off";

/// The cached `disk.raw.zst`: Debian with systemd, cloud-init and lvm2, and GRUB for a BIOS. Its
/// volumes are `debian-vg/root`, which has two segments, and `debian-vg/var`. Its kernel has no
/// drivers for SATA or USB. Needs root.
pub fn image() -> anyhow::Result<PathBuf> {
    let packages = debian::root_archive("lvm-packages", PACKAGES)?;
    let recipe = format!("{packages:?} {KERNEL_ARGUMENTS} {DISK} {FINISH}");
    let directory = cache::entry("lvm-image", &recipe, |directory| {
        eprintln!("Making a disk image with LVM in {}", directory.display());
        std::fs::write(directory.join("finish.sh"), FINISH)?;
        let mut build = debian::build_command(directory, DISK)?;
        output(build.env("PACKAGES", &packages).env("KERNEL_ARGUMENTS", KERNEL_ARGUMENTS))?;
        install_grub(directory)?;
        Tools::for_images()?.run(directory, "zstd -q --rm disk.raw; rm kernel initrd")?;
        Ok(())
    })?;
    Ok(directory.join("disk.raw.zst"))
}

/// Boots `disk.raw` in `directory` by its own kernel and initrd, with [`FINISH`] as its init.
fn install_grub(directory: &Path) -> anyhow::Result<()> {
    let installer = Installer::prepare()?;
    let mut qemu = Accelerator::detect(&installer)?.command(&installer)?;
    qemu.current_dir(directory);
    qemu.args(["-m", "1024", "-no-reboot", "-serial", "stdio"]);
    qemu.args(["-drive", "if=none,id=disk,format=raw,file=disk.raw,cache=unsafe"]);
    qemu.args(["-device", "nvme,drive=disk,serial=builder"]);
    qemu.args(["-kernel", "kernel", "-initrd", "initrd", "-append"]);
    qemu.arg(format!("{KERNEL_ARGUMENTS} root=/dev/mapper/debian--vg-root init=/finish"));
    let console = output(&mut qemu)?;
    ensure!(console.contains("the image is finished"), "cannot install GRUB:\n{console}");
    Ok(())
}
