//! What ends up on the target, for local files and each setting.

use tinplate_rig::data::{MIB, image, is_all};

use crate::fixture::{DISK_LEN, OLD_BYTE, TestDisk, gzip, sha256};

#[test]
fn only_the_image_and_the_disks_two_ends_are_written() {
    for len in [100, MIB, 3 * MIB + 777, DISK_LEN - MIB + 1, DISK_LEN] {
        let disk = TestDisk::new();
        let raw = image(6, len);
        disk.install_file(&zstd::encode_all(&raw[..], 1).unwrap())
            .set("VERIFY_WRITE", "on")
            .succeeds();

        let mut expected = vec![0; DISK_LEN];
        expected[MIB..DISK_LEN - MIB].fill(OLD_BYTE);
        expected[..len].copy_from_slice(&raw);
        assert!(disk.content() == expected, "an image of {len} bytes");
    }
}

#[test]
fn an_empty_file_grows_to_fit() {
    let ending_in_zeros = [image(7, MIB), vec![0; 4 * MIB]].concat();
    for raw in [image(7, 1000), image(7, 3 * MIB + 5), ending_in_zeros] {
        let disk = TestDisk::new();
        std::fs::write(disk.path(), "").unwrap();
        // Neither a failed run nor a successful one may leave a size that the next does not fit.
        let file = gzip(&raw);
        disk.install_file(&file[..file.len() - 4]).fails_with(&["truncated"]);
        for _ in 0..2 {
            disk.install_file(&gzip(&raw)).succeeds();
            assert!(disk.content() == raw, "an image of {} bytes", raw.len());
        }
    }
}

#[test]
fn an_image_that_is_too_large_is_refused_as_early_as_it_shows() {
    let disk = TestDisk::new();
    let raw = image(8, DISK_LEN + 1);
    // A raw file has its length, and this zstd frame declares it.
    for file in [raw.clone(), zstd::bulk::compress(&raw, 1).unwrap()] {
        disk.install_file(&file).fails_with(&["too large", "12582913 bytes", "12582912 bytes"]);
        disk.assert_untouched();
    }
    // gzip declares none.
    disk.install_file(&gzip(&raw)).fails_with(&["too large"]);
    disk.assert_blank();
}

#[test]
fn content_decides_unless_the_format_is_raw() {
    let disk = TestDisk::new();
    let raw = image(9, 2 * MIB);
    disk.install_file(&gzip(&raw)).set("COMPRESSED", "false").succeeds();
    disk.assert_holds(&raw);
    disk.install_file(&gzip(&raw)).set("COMPRESSED", "yes").set("IMG_FORMAT", "RAW").succeeds();
    disk.assert_holds(&gzip(&raw));
}

#[test]
fn a_trailer_is_ignored_only_if_it_is_padding_or_a_checksum_matches() {
    let disk = TestDisk::new();
    let raw = image(10, 2 * MIB);
    disk.install_file(&[gzip(&raw), vec![0; 700]].concat()).succeeds();
    let signed = [gzip(&raw), b"a signature".into()].concat();
    disk.install_file(&signed).fails_with(&["unknown bytes follow", "IMG_CHECKSUM"]);
    disk.install_file(&signed).set("IMG_CHECKSUM", sha256(&signed)).succeeds();
    disk.assert_holds(&raw);
}

#[test]
fn bad_settings_are_named_and_touch_nothing() {
    let disk = TestDisk::new();
    let missing = disk.path().with_file_name("missing");
    for (name, value, cause) in [
        ("DEST_DISK", "", "DEST_DISK must be set"),
        ("DEST_DISK", missing.to_str().unwrap(), "does not exist"),
        ("DEST_DISK", "/dev/null", "not a block device"),
        ("DEST_DISK", disk.image_path().to_str().unwrap(), "are the same"),
        ("WIPE_DISKS", missing.to_str().unwrap(), "WIPE_DISKS"),
        ("IMG_URL", "images.example.com/a.raw", "no such file"),
        ("IMG_CHECKSUM", "md5:d41d8cd98f00b204e9800998ecf8427e", "IMG_CHECKSUM is not valid"),
        ("IMG_FORMAT", "qcow", "auto, raw"),
        ("COMPRESSED", "maybe", "COMPRESSED is not valid"),
        ("CA_CERT", "-----BEGIN CERTIFICATE-----", "CA_CERT is not valid"),
        ("HTTPS_PROXY", "socks5://u:p@proxy", "HTTPS_PROXY is not valid"),
    ] {
        disk.install_file(&image(11, MIB)).set(name, value).fails_with(&[cause]);
    }
    disk.assert_untouched();
    assert!(!missing.exists());
}

#[test]
fn a_bad_logging_setting_does_not_fail_the_install() {
    for interval in ["0", "-1", "3s"] {
        let disk = TestDisk::new();
        let mut run = disk.install_file(&image(12, MIB)).set("PROGRESS_INTERVAL_SECONDS", interval);
        // A stray argument must not fail it either.
        run.0.arg("reboot");
        let finished = run.set("TEXT_LOGGING", "true").succeeds();
        finished.assert_logged(&[
            "WARN  image2disk: PROGRESS_INTERVAL_SECONDS",
            "INFO  image2disk: wrote 1.0 MiB",
        ]);
    }
}

#[test]
fn other_disks_are_wiped_only_after_a_success() {
    let disk = TestDisk::new();
    let other = TestDisk::new();
    // The list has both separators, one disk twice, and the target itself.
    let list = format!("{0}, {1} {0}", other.path().display(), disk.path().display());
    disk.install_file(b"<html>").set("WIPE_DISKS", &list).fails_with(&["web page"]);
    other.assert_untouched();
    disk.install_file(&image(13, MIB)).set("WIPE_DISKS", &list).succeeds();
    disk.assert_holds(&image(13, MIB));
    other.assert_blank();
    assert!(is_all(&other.content()[MIB..DISK_LEN - MIB], OLD_BYTE));
}
