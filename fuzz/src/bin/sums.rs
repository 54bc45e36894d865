//! A file's name, and a sums file.
#![no_main]

use tinplate_fetch::internals::find_sum;
use tinplate_fuzz::fields;

/// A SHA-512 digest that the input is unlikely to hold.
fn known_digest() -> String {
    "5a".repeat(64)
}

/// Whatever digest is found stands in the text.
fn check_digest_comes_from_the_text(text: &str, name: &str, is_sidecar: bool) {
    let Ok(checksum) = find_sum(text, name, is_sidecar) else { return };
    let checksum = checksum.to_string();
    let (_algorithm, digest) = checksum.split_once(':').unwrap();
    assert!(text.to_lowercase().contains(digest));
}

/// Signing the text changes nothing, even with a forged line before the signed part.
fn check_only_the_signed_part_counts(text: &str, name: &str, is_sidecar: bool) {
    let mut signed = format!("{}  {name}\n", known_digest());
    signed += "-----BEGIN PGP SIGNED MESSAGE-----\n\n";
    for line in text.lines() {
        // OpenPGP allows any line to be escaped with a dash.
        signed += &format!("- {line}\n");
    }
    signed += "-----BEGIN PGP SIGNATURE-----\n";
    assert_eq!(find_sum(text, name, is_sidecar).ok(), find_sum(&signed, name, is_sidecar).ok());
}

/// A file's own line wins over any other, or the two are reported as a conflict.
fn check_own_line_wins(text: &str) {
    let digest = known_digest();
    let gnu_line = format!("# SHA512 HASH\n{digest}  disk.raw");
    let bsd_line = format!("SHA512 (disk.raw) = {digest}");
    for line in [gnu_line, bsd_line] {
        let is_sidecar = false;
        match find_sum(&format!("{text}\n{line}"), "disk.raw", is_sidecar) {
            Ok(found) => assert_eq!(found.to_string(), format!("sha512:{digest}")),
            Err(error) => assert!(error.to_string().contains("several"), "{error}"),
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [name, text] = fields(input).map(String::from_utf8_lossy);
    for is_sidecar in [false, true] {
        check_digest_comes_from_the_text(&text, &name, is_sidecar);
    }
    // The other checks add lines, whose meaning a signature or a name of several lines would change.
    if text.contains("-----BEGIN PGP") || name.contains('\n') {
        return;
    }
    for is_sidecar in [false, true] {
        check_only_the_signed_part_counts(&text, &name, is_sidecar);
    }
    check_own_line_wins(&text);
});
