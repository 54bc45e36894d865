//! The arm64 binaries, under QEMU's emulation of a process.

use serde_json::json;
use tinplate_rig::{ActionRun, Nginx, needs, paths};

use crate::fixture::Fixture;

/// Whether the actions have been built for arm64.
pub fn is_built() -> bool {
    let built = paths::tested_for("arm64").join("image2disk").exists();
    needs::have("micromamba, or Rust's aarch64-unknown-linux-gnu target", built)
}

/// The arm64 build of `action`, run by QEMU.
fn emulated(fixture: &Fixture, action: &str) -> ActionRun {
    let mut run = ActionRun::new(fixture.tools.program("qemu-aarch64").unwrap());
    run.0.arg(paths::tested_for("arm64").join(action)).current_dir(fixture.path(""));
    run
}

/// What an action prints for `--describe`.
fn description(mut run: ActionRun) -> String {
    run.0.arg("--describe");
    run.succeeds().log
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn every_action_starts_and_has_the_settings_that_it_has_on_amd64() {
    let fixture = &Fixture::new();
    if !is_built() {
        return;
    }
    for action in paths::actions().unwrap() {
        let arm64 = description(emulated(fixture, &action));
        let amd64 = description(fixture.action(&action));
        assert_eq!(arm64, amd64);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn image2disk_decodes_every_format_over_tls_and_notices_damage() {
    let fixture = &Fixture::new();
    if !is_built() {
        return;
    }
    fixture.make_image(2);
    fixture.certificate("server").unwrap();
    let nginx = Nginx::start_tls(fixture, "server").unwrap();
    let write = |checksum: &str| {
        tinplate_rig::data::write_used_disk(&fixture.path("disk"), 8).unwrap();
        let run = emulated(fixture, "image2disk")
            .set("IMG_URL", nginx.url("file"))
            .set("DEST_DISK", "disk");
        run.set("CA_CERT", "server-ca.crt")
            .set("IMG_CHECKSUM", checksum)
            .set("VERIFY_WRITE", "true")
    };
    for pack in [
        "gzip",
        "zstd",
        "xz",
        "bzip2 -1",
        "lz4",
        "tar -cS raw",
        "qemu-img convert -c -O qcow2 raw q; cat q",
    ] {
        fixture.sh(&format!("({pack}) <raw >file"));
        write(&fixture.sha256("file")).succeeds();
        fixture.assert_written(pack);
    }
    write(&"0".repeat(64)).fails_with(&["checksum mismatch"]);
    fixture.assert_not_bootable("a wrong checksum");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn kexecs_dry_run_finds_a_packed_kernel_and_sends_talos_through_the_firmware() {
    let fixture = &Fixture::new();
    if !is_built() || !needs::root() {
        return;
    }
    let dry_run =
        |disk: &str| emulated(fixture, "kexec").set("DRY_RUN", "true").set("BLOCK_DEVICE", disk);
    fixture.put(
        "files/boot/grub/grub.cfg",
        "menuentry a {\n linux /boot/Image.gz root=x\n initrd /boot/i\n}",
    );
    fixture.put("files/boot/i", "initrd");
    // `kernel` is a command that prints the kernel's file.
    let make_disk = |kernel: &str| {
        fixture.sh(&format!(
            "{kernel} >files/boot/Image.gz
             rm -f disk; truncate -s 20M disk; sgdisk -n 1:1M:+16M disk
             mke2fs -q -t ext4 -d files -E offset=1048576 disk 16M"
        ))
    };
    make_disk("seq 9999 | gzip");
    let plan = dry_run("disk").set("CMD_LINE_APPEND", "console=ttyAMA0").succeeds().last_record();
    let found = ["kernel", "initrds", "cmdline", "jump"].map(|key| &plan[key]);
    assert_eq!(
        json!(found),
        json!(["/boot/Image.gz", ["/boot/i"], "root=x console=ttyAMA0", "kexec"])
    );
    make_disk("seq 9999 | gzip >whole; head -c 500 whole");
    dry_run("disk").fails_with(&["Image.gz", "does not decompress"]);

    fixture.make_talos_disk("talos");
    dry_run("talos").fails_with(&["arm64", "FALLBACK=reboot"]);
    assert_eq!(
        dry_run("talos").set("FALLBACK", "reboot").succeeds().last_record()["jump"],
        "reboot"
    );
}
