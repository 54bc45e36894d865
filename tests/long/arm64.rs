//! An emulated arm64 machine, whose disk the arm64 actions image and then boot through its
//! firmware.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tinplate_rig::{Finished, Nginx, paths};
use tinplate_vm::debian::{SUITE, Sysroot};
use tinplate_vm::process::Tethered;
use tinplate_vm::{Initramfs, Installer};

use super::system::{self, STARTED, System};
use super::wait_for_machine;
use crate::fixture::Fixture;

const GUEST_PACKAGES: [&str; 5] = [
    "busybox-static",
    "grub-efi-arm64-signed",
    "linux-image-cloud-arm64",
    "shim-signed",
    "systemd-boot-efi",
];

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn a_blank_disk_is_imaged_and_boots_through_the_firmware_past_the_installer() {
    if !crate::arm64::is_built() {
        return;
    }
    let fixture = &Fixture::new();
    let host_tools = Installer::prepare().unwrap().packages;
    let guest = Sysroot::of_architecture("arm64-guest", SUITE, "arm64", &GUEST_PACKAGES).unwrap();
    let system = System {
        shim: guest.path("usr/lib/shim/shimaa64.efi.signed"),
        grub: guest.path("usr/lib/grub/arm64-efi-signed/grubaa64.efi.signed"),
        kernel: kernel(&guest),
        initramfs: system::initramfs(fixture, &guest, &host_tools),
        efi_suffix: "aa64",
        console: "ttyAMA0",
    };
    system.write(fixture, "image");
    fixture.sh("zstd -q image; truncate -s 1G target");
    write_installer_disk(fixture, &guest, &host_tools);
    let nginx = Nginx::start(fixture, "").unwrap();

    let mut qemu = machine(fixture, &host_tools, nginx.service.port);
    let log = File::create(fixture.path("console")).unwrap();
    qemu.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
    let mut qemu = Tethered::spawn(&mut qemu).unwrap();
    let console = || String::from_utf8_lossy(&fixture.get("console")).into_owned();
    wait_for_machine(|| {
        let text = console();
        let is_installer_back = text.matches("installer on").count() > 1;
        text.contains(STARTED) || is_installer_back || qemu.0.try_wait().unwrap().is_some()
    });

    Finished { code: None, log: console() }.assert_logged(&[
        "installer on aarch64",
        "edited /boot/grub/grub.cfg",
        // Debian's arm64 kernels lack it, so the firmware is the only way.
        "without kexec_file_load",
        "the firmware boots /EFI/BOOT/BOOTAA64.EFI",
        "installed system on aarch64",
        "quiet added=by-bootargs",
        "firmware entry: tinplate",
        STARTED,
    ]);
}

fn kernel(guest: &Sysroot) -> PathBuf {
    guest.path(format!("boot/vmlinuz-{}", guest.kernel_version().unwrap()))
}

/// Makes the disk `installer`, which stands in for a network boot.
fn write_installer_disk(fixture: &Fixture, guest: &Sysroot, host_tools: &Sysroot) {
    let init = include_str!("arm64.sh");
    let mut initramfs = Initramfs::with_host_tools(guest, host_tools, init).unwrap();
    initramfs.modules(&["virtio_pci", "virtio_net", "virtio_blk", "efivarfs"]).unwrap();
    for action in ["image2disk", "bootargs", "kexec"] {
        initramfs.file(action, std::fs::read(paths::tested_for("arm64").join(action)).unwrap());
    }
    initramfs.write(&fixture.path("initrd")).unwrap();
    fixture.put("a.conf", "linux /kernel\ninitrd /initrd\noptions console=ttyAMA0 quiet\n");
    let loader = guest.path("usr/lib/systemd/boot/efi/systemd-bootaa64.efi");
    fixture.sh(&format!(
        "mkfs.fat -C installer $((200 << 10))
         mmd -i installer EFI EFI/BOOT loader loader/entries
         mcopy -i installer {loader:?} ::EFI/BOOT/BOOTAA64.EFI
         mcopy -i installer {:?} ::kernel
         mcopy -i installer initrd ::initrd
         mcopy -i installer a.conf ::loader/entries",
        kernel(guest)
    ));
}

/// The machine, with its installer first in the boot order. It reaches only the web server.
fn machine(fixture: &Fixture, host_tools: &Sysroot, web_port: u16) -> Command {
    let packages =
        Sysroot::of("arm64-machine", SUITE, &["qemu-efi-aarch64", "qemu-system-arm"]).unwrap();
    let firmware = packages.path("usr/share/AAVMF");
    let busybox = host_tools.program("busybox").unwrap();
    fixture.sh(&format!("cp {firmware:?}/AAVMF_{{CODE,VARS}}.fd {busybox:?} ."));

    let mut qemu = packages.command("qemu-system-aarch64").unwrap();
    qemu.current_dir(fixture.path(""));
    qemu.env("QEMU_MODULE_DIR", packages.path("usr/lib/x86_64-linux-gnu/qemu"));
    let options = "-M virt -accel tcg -cpu cortex-a57 -m 1024
        -nodefaults -no-user-config -display none -serial stdio -device virtio-rng-pci
        -drive if=pflash,format=raw,readonly=on,file=AAVMF_CODE.fd
        -drive if=pflash,format=raw,file=AAVMF_VARS.fd
        -drive if=none,id=installer,format=raw,file=installer
        -device virtio-blk-pci,drive=installer,bootindex=0
        -drive if=none,id=target,format=raw,cache=unsafe,file=target
        -device virtio-blk-pci,drive=target,serial=target,bootindex=1
        -device virtio-net-pci,netdev=net,romfile=";
    qemu.args(options.split_whitespace());
    let relay = format!("./busybox nc 127.0.0.1 {web_port}");
    qemu.arg("-netdev")
        .arg(format!("user,id=net,restrict=on,guestfwd=tcp:10.0.2.100:80-cmd:{relay}"));
    qemu
}
