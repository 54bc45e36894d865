//! A kernel command line and arguments to add.
#![no_main]

use tinplate_boot::cmdline::{append, has, redacted};
use tinplate_fuzz::cmdline::{
    argument_name, assert_only_replaced_arguments_are_lost, has_open_quote, kernel_arguments,
};
use tinplate_fuzz::fields;

/// A `hugepages=` argument, and the argument before it that gives those pages their size.
#[derive(PartialEq)]
struct HugePages {
    size: String,
    count: String,
}

fn huge_pages(line: &str) -> Vec<HugePages> {
    let mut pages = Vec::new();
    let mut size = String::new();
    for argument in kernel_arguments(line) {
        match argument_name(&argument).as_str() {
            "hugepagesz" | "default_hugepagesz" => size = argument,
            "hugepages" => pages.push(HugePages { size: size.clone(), count: argument }),
            _ => {}
        }
    }
    pages
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [line, extra] = fields(input).map(String::from_utf8_lossy);
    let merged = append(&line, &extra);
    // Any result will do, as long as there is no panic.
    redacted(&merged);
    if has_open_quote(&extra) {
        return;
    }
    assert_eq!(append(&merged, &extra), merged, "a second append made a change");
    assert!(has(&merged, &extra));

    let added = kernel_arguments(&extra);
    assert!(kernel_arguments(&merged).ends_with(&added));
    assert_only_replaced_arguments_are_lost(&line, &merged, &added);

    // No count of the old line goes to another size.
    let old_pages = huge_pages(&line);
    let merged_pages = huge_pages(&merged);
    let kept_pages = &merged_pages[..merged_pages.len() - huge_pages(&extra).len()];
    assert!(kept_pages.iter().all(|pages| old_pages.contains(pages)));
});
