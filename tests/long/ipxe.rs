//! An installer that iPXE starts, on a machine whose network stays first in the boot order.

use super::system::{STARTED, System};
use crate::fixture::Fixture;
use crate::run_in_vm::run;
use crate::workflow::{Step, shell, template, write_shell_image};

/// The step that writes the image. `tinplate run --image` serves it at whatever URL is given.
fn write_image() -> Step {
    Step::new("tinplate/image2disk", "environment: {IMG_URL: 'http://a', DEST_DISK: /dev/vda}")
}

/// A fixture with the file `image.zst`.
fn fixture_with_image() -> Fixture {
    let fixture = Fixture::new();
    System::amd64(&fixture).write(&fixture, "image");
    fixture.sh("zstd -q image");
    fixture
}

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn on_uefi_the_disk_boots_once_and_the_network_stays_ahead_of_it() {
    let fixture = &fixture_with_image();
    write_shell_image(fixture);
    // Has reboot set the firmware's variables without restarting, and then prints the kinds of the
    // first and the last entry in BootOrder. A variable's file starts with four bytes of
    // attributes.
    let show_boot_order = r#"BOOT_DISK=/dev/vda WAIT_SECONDS=9999 /reboot; mount -t efivarfs efivarfs /tmp
        numbers() { cat /tmp/$1-* | tail -c +5 | od -An -tx2 | tr a-f A-F; }
        set -- $(numbers BootOrder)
        test $1 = $(numbers BootCurrent)
        for number; do cat /tmp/Boot$number-* | tr -d '\0' | grep -ao 'PXE\|HTTP\|tinplate' || true; done >/order
        echo first: $(head -n 1 /order), last: $(tail -n 1 /order)"#;
    let steps = [
        write_image(),
        Step::new("shell", &format!("pid: host, {}", shell(show_boot_order))),
        Step::new("tinplate/reboot", "pid: host, environment: {BOOT_DISK: /dev/vda}"),
    ];
    let options = format!(
        "--uefi --ipxe --keep-netboot --console --image image.zst --load shell.tar --expect '{STARTED}'"
    );
    let finished = run(fixture, &template(&steps), &options);
    finished.assert_succeeded();
    finished.assert_logged(&[
        "iPXE",
        "/initrd...",
        "first: PXE, last: tinplate",
        "Workflow SUCCESS",
        "firmware entry: tinplate",
    ]);
}

/// Shows that the test above owes its result to `BOOT_DISK`.
#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn on_uefi_a_plain_reboot_starts_the_installer_again() {
    let fixture = &fixture_with_image();
    let steps = [write_image(), Step::new("tinplate/reboot", "pid: host")];
    let options = format!("--uefi --ipxe --keep-netboot --image image.zst --expect '{STARTED}'");
    let finished = run(fixture, &template(&steps), &options);
    finished.assert_logged(&["Workflow SUCCESS", "iPXE"]);
    finished.assert_failed_with(&["started the installer again"]);
}

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn on_a_bios_kexec_leaves_an_installer_that_ipxe_started() {
    let fixture = &fixture_with_image();
    let steps = [
        write_image(),
        Step::new("tinplate/kexec", "pid: host, environment: {BLOCK_DEVICE: /dev/vda}"),
    ];
    let options = format!("--ipxe --keep-netboot --console --image image.zst --expect '{STARTED}'");
    let finished = run(fixture, &template(&steps), &options);
    finished.assert_succeeded();
    finished.assert_logged(&["iPXE", "/initrd...", "Workflow SUCCESS", "Starting new kernel"]);
}
