//! A small system that boots as Debian does on UEFI: by its shim, its GRUB and its kernel.

use std::path::PathBuf;

use tinplate_vm::debian::Sysroot;
use tinplate_vm::secure_boot::SignedLoaders;
use tinplate_vm::{Initramfs, Installer};

use crate::fixture::Fixture;

/// The system's last line.
pub const STARTED: &str = "installed system: started";

/// The files that a disk is made from.
#[derive(Clone)]
pub struct System {
    pub shim: PathBuf,
    pub grub: PathBuf,
    pub kernel: PathBuf,
    pub initramfs: PathBuf,
    /// How the names of EFI programs end: `x64` or `aa64`.
    pub efi_suffix: &'static str,
    /// The serial port, by the kernel's name for it.
    pub console: &'static str,
}

impl System {
    /// The amd64 system, all of it signed.
    pub fn amd64(fixture: &Fixture) -> Self {
        let installer = Installer::prepare().unwrap();
        let loaders = SignedLoaders::prepare().unwrap();
        Self {
            shim: loaders.shim,
            grub: loaders.grub,
            initramfs: initramfs(fixture, &installer.packages, &installer.packages),
            kernel: installer.kernel,
            efi_suffix: "x64",
            console: "ttyS0",
        }
    }

    /// Makes the disk image `name`, with an EFI partition and a root that has a UUID of its own.
    pub fn write(&self, fixture: &Fixture, name: &str) {
        let Self { shim, grub, kernel, initramfs, efi_suffix, console } = self;
        let entry = format!("linux /boot/vmlinuz console={console} quiet\ninitrd /boot/initrd");
        fixture.put(
            "root/boot/grub/grub.cfg",
            format!("set timeout=0\nmenuentry Debian {{\n{entry}\n}}\n"),
        );
        fixture.sh(&format!(
            r#"cp {kernel:?} root/boot/vmlinuz
            cp {initramfs:?} root/boot/initrd
            uuid=$(cat /proc/sys/kernel/random/uuid)
            printf 'search.fs_uuid %s root\nset prefix=($root)/boot/grub\nconfigfile $prefix/grub.cfg\n' $uuid >stub.cfg
            truncate -s 100M {name}
            sgdisk --new 1:1M:+32M --typecode 1:ef00 --new 2:33M:+64M {name}
            mke2fs -q -t ext4 -U $uuid -d root -E offset=$((33 << 20)) {name} 64M
            mkfs.fat -F 16 --offset 2048 {name} $((32 << 10))
            mmd -i {name}@@1M EFI EFI/BOOT EFI/debian
            mcopy -i {name}@@1M {shim:?} ::EFI/BOOT/boot{efi_suffix}.efi
            mcopy -i {name}@@1M {grub:?} ::EFI/BOOT/grub{efi_suffix}.efi
            mcopy -i {name}@@1M stub.cfg ::EFI/debian/grub.cfg"#
        ));
    }
}

/// Makes the system's initramfs, which is all of its userland, from `packages`.
pub fn initramfs(fixture: &Fixture, packages: &Sysroot, host_tools: &Sysroot) -> PathBuf {
    let init = include_str!("system.sh");
    let mut initramfs = Initramfs::with_host_tools(packages, host_tools, init).unwrap();
    initramfs.modules(&["efivarfs"]).unwrap();
    let path = fixture.path("system.cpio");
    initramfs.write(&path).unwrap();
    path
}
