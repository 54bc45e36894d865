//! A file's name, and a sums file.
#![no_main]

use tinplate_fetch::internals::find_sum;
use tinplate_fuzz::fields;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [name, text] = fields(input).map(String::from_utf8_lossy);
    let reversed = text.lines().rev().collect::<Vec<_>>().join("\n");
    for is_sidecar in [false, true] {
        let found = find_sum(&text, &name, is_sidecar).ok();
        assert_eq!(found, find_sum(&reversed, &name, is_sidecar).ok(), "the order matters");
        if let Some(found) = found {
            let found = found.to_string();
            assert!(text.to_lowercase().contains(found.split_once(':').unwrap().1));
        }
    }

    // The file's own line wins over any other, or the two are reported as being at odds.
    let own = "5a".repeat(64);
    for line in [format!("{own}  disk.raw"), format!("SHA512 (disk.raw) = {own}")] {
        match find_sum(&format!("{text}\n{line}"), "disk.raw", false) {
            Ok(found) => assert_eq!(found.to_string(), format!("sha512:{own}")),
            Err(error) => assert!(error.to_string().contains("several"), "{error}"),
        }
    }
});
