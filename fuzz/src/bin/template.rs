//! A file of templates, which is linted and rendered.
#![no_main]

use tinplate_lint::{self as lint, Options, Rule, Version};
use tinplate_tinkerbell::{Hardware, Template};

thread_local! {
    static OPTIONS: Options = Options {
        hardware: Hardware::sample().unwrap(),
        hardware_map: Vec::new(),
        tinkerbell: Version(0, 25),
        disabled: Vec::new(),
    };
}

/// Lint's findings lie within the file, and lint notices whatever keeps it from rendering.
fn check(file: &str, options: &Options) {
    let findings = lint::check(file, options);
    // A mistake may be noticed only where the file ends.
    let lines = 1..=file.split(['\n', '\u{85}', '\u{2028}', '\u{2029}']).count() + 1;
    assert!(findings.iter().all(|finding| lines.contains(&finding.line)), "{findings:#?}");
    let Ok(template) = Template::find(file) else { return };
    match template.render_text(&options.hardware, &[]) {
        Ok(text) => assert!(text.len() <= 256 << 10),
        Err(error) => {
            let is_noticed = findings.iter().any(|finding| finding.rule != Rule::Input);
            // A comment in the file can switch a rule off.
            assert!(is_noticed || file.contains("tinplate-lint:"), "lint missed: {error}");
        }
    }
    // Any result will do, as long as there is no panic.
    let _ = template.render(&options.hardware, &[]);
}

libfuzzer_sys::fuzz_target!(|file: &str| {
    // The command reads files with their line ends made alike.
    OPTIONS.with(|options| check(&file.replace('\r', "\n"), options));
});
