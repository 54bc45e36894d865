//! A file's name, and a sums file.
#![no_main]

use tinplate_fetch::internals::find_sum;
use tinplate_fuzz::fields;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [name, text] = fields(input).map(String::from_utf8_lossy);
    let own = "5a".repeat(64);
    let signed = format!(
        "{own}  {name}\n-----BEGIN PGP SIGNED MESSAGE-----\n\n{}-----BEGIN PGP SIGNATURE-----\n",
        text.lines().map(|line| format!("- {line}\n")).collect::<String>()
    );
    let is_plain = !text.contains("-----BEGIN PGP") && !name.contains('\n');
    for is_sidecar in [false, true] {
        let found = find_sum(&text, &name, is_sidecar).ok();
        if is_plain {
            assert_eq!(found, find_sum(&signed, &name, is_sidecar).ok(), "signing changes it");
        }
        if let Some(found) = found {
            let found = found.to_string();
            assert!(text.to_lowercase().contains(found.split_once(':').unwrap().1));
        }
    }

    // The file's own line wins over any other, or the two are reported as being at odds.
    if !is_plain {
        return;
    }
    for line in [format!("# SHA512 HASH\n{own}  disk.raw"), format!("SHA512 (disk.raw) = {own}")] {
        match find_sum(&format!("{text}\n{line}"), "disk.raw", false) {
            Ok(found) => assert_eq!(found.to_string(), format!("sha512:{own}")),
            Err(error) => assert!(error.to_string().contains("several"), "{error}"),
        }
    }
});
