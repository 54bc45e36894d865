//! UEFI firmware, and a disk that stands in for its network boot.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::Installer;
use crate::qemu::escape;

/// OVMF, with its variables in `state`, where they last from one start to the next.
pub fn firmware(installer: &Installer, state: &Path) -> anyhow::Result<Vec<String>> {
    let ovmf = installer.packages.path("usr/share/OVMF");
    let variables = state.join("variables.fd");
    if !variables.exists() {
        fs::copy(ovmf.join("OVMF_VARS_4M.fd"), &variables)?;
    }
    let flash = |file: &Path, read_only| {
        [
            "-drive".into(),
            format!("if=pflash,format=raw,readonly={read_only},file={}", escape(file.display())),
        ]
    };
    Ok([flash(&ovmf.join("OVMF_CODE_4M.fd"), "on"), flash(&variables, "off")].concat())
}

/// The installer, first in the boot order. Unlike `-kernel` this lets `BootNext` win. The disk is
/// on SATA, for which the installer's kernel has no driver, so actions never see it.
pub fn installer_disk(
    installer: &Installer,
    state: &Path,
    arguments: &str,
) -> anyhow::Result<Vec<String>> {
    let top = state.join("netboot");
    if !top.exists() {
        for directory in ["EFI/BOOT", "loader/entries"] {
            fs::create_dir_all(top.join(directory))?;
        }
        let loader = installer.packages.path("usr/lib/systemd/boot/efi/systemd-bootx64.efi");
        symlink(loader, top.join("EFI/BOOT/BOOTX64.EFI"))?;
        symlink(&installer.kernel, top.join("kernel"))?;
        symlink(&installer.initramfs, top.join("initrd"))?;
        fs::write(
            top.join("loader/entries/a.conf"),
            format!("linux /kernel\ninitrd /initrd\noptions {arguments}\n"),
        )?;
    }
    let drive =
        format!("if=none,id=netboot,format=raw,snapshot=on,file=fat:{}", escape(top.display()));
    Ok(vec!["-drive".into(), drive, "-device".into(), "ide-hd,drive=netboot,bootindex=0".into()])
}
