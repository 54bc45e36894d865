//! Secure Boot, with Debian's shim, GRUB and kernel. The firmware and shim are the judges.

use std::path::{Path, PathBuf};

use tinplate_rig::Contents;
use tinplate_vm::debian::SUITE;
use tinplate_vm::{
    Accelerator, BootMethod, BootOrder, Bus, Drive, Installer, Machine, Network, Spec,
};

use super::system::{STARTED, System};
use super::wait_for_machine;
use crate::fixture::Fixture;
use crate::run_in_vm::run;
use crate::workflow::{Step, shell, template, write_hardware, write_shell_image};

/// Makes a disk for each way to be signed or not, named for it.
fn write_disks(fixture: &Fixture) {
    let signing: Contents = &[("sbsigntool", &["sbattach", "sbsign"])];
    let tools = fixture.tools.clone().with("signing-tools", SUITE, signing).unwrap();
    let sh = |script: String| tools.run(&fixture.path(""), &script).unwrap();
    let unsigned = |program: &Path, copy: &str| -> PathBuf {
        // Each call removes one signature, and shim has one for each of Microsoft's CAs.
        sh(format!(
            "cp {program:?} {copy}; for _ in 1 2 3; do sbattach --remove {copy} || true; done"
        ));
        fixture.path(copy)
    };
    let signed = System::amd64(fixture);
    signed.write(fixture, "signed");
    let kernel = unsigned(&signed.kernel, "kernel");
    System { kernel, ..signed.clone() }.write(fixture, "unsigned-kernel");
    let grub = unsigned(&signed.grub, "grub");
    System { grub, ..signed.clone() }.write(fixture, "unsigned-grub");
    let shim = unsigned(&signed.shim, "shim");
    System { shim, ..signed.clone() }.write(fixture, "unsigned-shim");

    sh("openssl req -config /dev/null -x509 -newkey rsa:2048 -nodes -subj /CN=stranger -keyout key -out cert
        sbsign --key key --cert cert --output strangers-kernel kernel".into());
    System { kernel: fixture.path("strangers-kernel"), ..signed }.write(fixture, "other-signer");
}

/// The console of a machine that starts from `disk`, up to the first line that holds `words`.
fn cold_start(fixture: &Fixture, disk: &str, words: &str) -> String {
    let installer = Installer::prepare().unwrap();
    let accelerator = Accelerator::detect(&installer).unwrap();
    let drive =
        Drive { file: fixture.path(disk), bus: Bus::Virtio, sector_size: 512, serial: "a".into() };
    fixture.sh("rm -rf firmware; mkdir firmware");
    let spec = Spec {
        drives: vec![drive],
        network: Network::new("52:54:00:00:00:01", "192.0.2.10/24".parse().unwrap()),
        kernel_arguments: Vec::new(),
        uefi: Some(fixture.path("firmware")),
    };
    let method = BootMethod::SecureBoot;
    let mut machine =
        Machine::start_by(method, &installer, accelerator, &spec, BootOrder::DisksOnly).unwrap();
    let mut console = String::new();
    wait_for_machine(|| {
        while let Ok(line) = machine.console.try_recv() {
            console += &format!("{line}\n");
        }
        console.contains(words) || console.contains(STARTED)
    });
    console
}

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn the_machine_itself_refuses_each_unsigned_program() {
    let fixture = &Fixture::new();
    write_disks(fixture);
    for (disk, words) in [
        ("unsigned-shim", "Access Denied"),
        ("unsigned-grub", "Security Violation"),
        ("unsigned-kernel", "bad shim signature"),
    ] {
        let console = cold_start(fixture, disk, words);
        assert!(console.contains(words), "{disk}:\n{console}");
    }
}

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn a_signed_kernel_is_jumped_to_and_an_unsigned_one_is_refused() {
    let fixture = &Fixture::new();
    write_disks(fixture);
    write_shell_image(fixture);
    write_hardware(fixture, &["/dev/vda", "/dev/vdb", "/dev/vdc", "/dev/vdd", "/dev/vde"], "");
    let disks = "--disk signed --disk unsigned-kernel --disk unsigned-grub --disk unsigned-shim --disk other-signer";
    // The long wait keeps the runs that succeed from leaving the installer.
    let script = r#"export WAIT_SECONDS=9999; mount -t efivarfs efivarfs /tmp; set +x
        refused() { echo "case: $*"; if env "$@"; then exit 1; fi; }
        refused BLOCK_DEVICE=/dev/vdb FALLBACK=fail /kexec
        refused BLOCK_DEVICE=/dev/vdb FALLBACK=reboot /kexec
        refused BLOCK_DEVICE=/dev/vdb FALLBACK=always /kexec
        refused BLOCK_DEVICE=/dev/vdc FALLBACK=always /kexec
        refused BOOT_DISK=/dev/vdd /reboot
        if ls /tmp/BootNext-*; then exit 1; fi
        echo case: other signer; BLOCK_DEVICE=/dev/vde FALLBACK=reboot /kexec
        echo case: signed; BOOT_DISK=/dev/vda /reboot"#;
    let steps = [
        Step::new("shell", &format!("pid: host, {}", shell(script))),
        Step::new("tinplate/kexec", "pid: host, environment: {BLOCK_DEVICE: /dev/vda}"),
    ];
    let options = format!(
        "--secure-boot --power-cycle --hardware hardware.json {disks} --load shell.tar --expect '{STARTED}'"
    );
    let finished = run(fixture, &template(&steps), &options);
    finished.assert_succeeded();
    let kernel = "Secure Boot is on, and the kernel /boot/vmlinuz on /dev/vdb";
    finished.assert_logged(&[
        "case: BLOCK_DEVICE=/dev/vdb FALLBACK=fail",
        kernel,
        "case: BLOCK_DEVICE=/dev/vdb FALLBACK=reboot",
        kernel,
        "case: BLOCK_DEVICE=/dev/vdb FALLBACK=always",
        kernel,
        "case: BLOCK_DEVICE=/dev/vdc",
        "Secure Boot is on, and the boot loader /EFI/BOOT/grubx64.efi",
        "case: BOOT_DISK=/dev/vdd",
        "Secure Boot is on, and the boot loader /EFI/BOOT/BOOTX64.EFI",
        "case: other signer",
        "its signature is not trusted",
        "only if the machine trusts the signers",
        "case: signed",
        "Workflow SUCCESS",
        "Starting new kernel",
        "[integrity]",
        "off and on",
        "Secure Boot: 01",
        "firmware entry: tinplate",
    ]);
    assert!(!finished.log.contains("set FALLBACK=reboot"), "{}", finished.log);
}
