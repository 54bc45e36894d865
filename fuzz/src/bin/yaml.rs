//! YAML, which is read, written as Go would, and read again.
#![no_main]

use tinplate_yaml::{Width, parse, resources, to_go_string};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Any result will do, as long as there is no panic.
    let _ = resources(text);
    for document in parse(text).unwrap_or_default() {
        let json = document.to_json();
        let written = to_go_string(&json, Width::Folded).unwrap();
        assert_eq!(parse(&written).unwrap()[0].to_json(), json, "{written}");
    }
});
