//! A kernel command line and arguments to add.
#![no_main]

use tinplate_boot::cmdline::{append, has, redacted};
use tinplate_fuzz::boot::{arguments, has_open_quote, key};
use tinplate_fuzz::fields;

/// Each count of huge pages, with the size before it.
fn pages(line: &str) -> Vec<(String, String)> {
    let (mut size, mut pages) = (String::new(), Vec::new());
    for argument in arguments(line) {
        match &*argument.split('=').next().unwrap_or_default().replace('-', "_") {
            "hugepagesz" | "default_hugepagesz" => size = argument,
            "hugepages" => pages.push((size.clone(), argument)),
            _ => {}
        }
    }
    pages
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [line, extra] = fields(input).map(String::from_utf8_lossy);
    let merged = append(&line, &extra);
    redacted(&merged);
    if has_open_quote(&extra) {
        return;
    }
    assert_eq!(append(&merged, &extra), merged);
    assert!(has(&merged, &extra));
    let (kept, added) = (arguments(&merged), arguments(&extra));
    assert!(kept.ends_with(&added));
    for lost in arguments(&line).iter().filter(|it| !kept.contains(it)) {
        assert!(added.iter().any(|it| key(it) == key(lost)), "{lost:?} is lost");
    }
    // No count of the old line goes to another size.
    let (old, new) = (pages(&line), pages(&merged));
    assert!(new[..new.len() - pages(&extra).len()].iter().all(|pair| old.contains(pair)));
});
