use tinplate_rig::data::{MIB, image, is_all};

use crate::{DISK_MIB, Scratch, gzip, sha256};

#[test]
fn only_the_image_and_the_disks_two_ends_are_written() {
    for len in [100, MIB, 3 * MIB + 777, (DISK_MIB - 1) * MIB + 1, DISK_MIB * MIB] {
        let (scratch, raw) = (Scratch::new(), image(6, len));
        scratch
            .write_bytes(&zstd::encode_all(&raw[..], 1).unwrap())
            .set("VERIFY_WRITE", "on")
            .succeeds();
        let mut expected = [vec![0; MIB], vec![0xff; (DISK_MIB - 2) * MIB], vec![0; MIB]].concat();
        expected[..len].copy_from_slice(&raw);
        assert!(scratch.disk() == expected, "an image of {len} bytes");
    }
}

#[test]
fn an_empty_file_grows_to_fit() {
    for raw in [image(7, 1000), image(7, 3 * MIB + 5), [image(7, MIB), vec![0; 4 * MIB]].concat()] {
        let scratch = Scratch::new();
        std::fs::write(scratch.path("disk"), "").unwrap();
        let file = gzip(&raw);
        scratch.write_bytes(&file[..file.len() - 4]).fails_with(&["truncated"]);
        for _ in 0..2 {
            scratch.write_bytes(&gzip(&raw)).succeeds();
            assert!(scratch.disk() == raw, "an image of {} bytes", raw.len());
        }
    }
}

#[test]
fn an_image_that_is_too_large_is_refused_as_early_as_it_shows() {
    let (scratch, raw) = (Scratch::new(), image(8, DISK_MIB * MIB + 1));
    for file in [raw.clone(), zstd::bulk::compress(&raw, 1).unwrap()] {
        scratch.write_bytes(&file).fails_with(&["too large", "12582913 bytes", "12582912 bytes"]);
        scratch.assert_untouched();
    }
    scratch.write_bytes(&gzip(&raw)).fails_with(&["too large"]);
    scratch.assert_blank();
}

#[test]
fn content_decides_unless_the_format_is_raw() {
    let (scratch, raw) = (Scratch::new(), image(9, 2 * MIB));
    scratch.write_bytes(&gzip(&raw)).set("COMPRESSED", "false").succeeds();
    scratch.assert_holds(&raw);
    scratch.write_bytes(&gzip(&raw)).set("COMPRESSED", "yes").set("IMG_FORMAT", "RAW").succeeds();
    scratch.assert_holds(&gzip(&raw));
}

#[test]
fn a_trailer_is_ignored_only_if_it_is_padding_or_vouched_for() {
    let (scratch, raw) = (Scratch::new(), image(10, 2 * MIB));
    scratch.write_bytes(&[gzip(&raw), vec![0; 700]].concat()).succeeds();
    let signed = [gzip(&raw), b"a signature".into()].concat();
    scratch.write_bytes(&signed).fails_with(&["unknown bytes follow", "IMG_CHECKSUM"]);
    scratch.write_bytes(&signed).set("IMG_CHECKSUM", sha256(&signed)).succeeds();
    scratch.assert_holds(&raw);
}

#[test]
fn bad_settings_are_named_and_touch_nothing() {
    let scratch = Scratch::new();
    let missing = scratch.path("missing");
    for (name, value, cause) in [
        ("DEST_DISK", "", "DEST_DISK must be set"),
        ("DEST_DISK", missing.to_str().unwrap(), "does not exist"),
        ("DEST_DISK", "/dev/null", "not a block device"),
        ("DEST_DISK", scratch.path("image").to_str().unwrap(), "are the same"),
        ("WIPE_DISKS", missing.to_str().unwrap(), "WIPE_DISKS"),
        ("IMG_URL", "images.example.com/a.raw", "no such file"),
        ("IMG_CHECKSUM", "md5:d41d8cd98f00b204e9800998ecf8427e", "IMG_CHECKSUM is not valid"),
        ("IMG_FORMAT", "qcow", "auto, raw"),
        ("COMPRESSED", "maybe", "COMPRESSED is not valid"),
        ("CA_CERT", "-----BEGIN CERTIFICATE-----", "CA_CERT is not valid"),
        ("HTTPS_PROXY", "socks5://u:p@proxy", "HTTPS_PROXY is not valid"),
    ] {
        scratch.write_bytes(&image(11, MIB)).set(name, value).fails_with(&[cause]);
    }
    scratch.assert_untouched();
    assert!(!missing.exists());
}

#[test]
fn a_bad_logging_setting_does_not_fail_the_install() {
    for interval in ["0", "-1", "3s"] {
        let scratch = Scratch::new();
        let mut run =
            scratch.write_bytes(&image(12, MIB)).set("PROGRESS_INTERVAL_SECONDS", interval);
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
    let (scratch, other) = (Scratch::new(), Scratch::new());
    let list =
        format!("{0}, {1} {0}", other.path("disk").display(), scratch.path("disk").display());
    scratch.write_bytes(b"<html>").set("WIPE_DISKS", &list).fails_with(&["web page"]);
    other.assert_untouched();
    scratch.write_bytes(&image(13, MIB)).set("WIPE_DISKS", &list).succeeds();
    scratch.assert_holds(&image(13, MIB));
    other.assert_blank();
    assert!(is_all(&other.disk()[MIB..(DISK_MIB - 1) * MIB], 0xff));
}
