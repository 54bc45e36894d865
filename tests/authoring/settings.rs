//! Lint's verdict on a value, beside that of the action itself.

use serde_json::json;
use tinplate_lint::{self as lint, Options, Rule, Severity, Version};
use tinplate_tinkerbell::Hardware;

use crate::fixture::Fixture;

const HEX: &str = "0123456789abcdef0123456789ABCDEF0123456789abcdef0123456789abcdef";
const MISLABELLED: &str = "sha512:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

/// An action, one of its settings, and values of which it takes some and refuses others.
const VALUES: [(&str, &str, &[&str]); 12] = [
    ("image2disk", "FIX_GPT", &["Yes", " off ", "2"]),
    ("image2disk", "IMG_FORMAT", &["raw", "qcow2"]),
    ("image2disk", "IMG_URL", &["absent", "file:///absent", "ftp://absent.test/a"]),
    (
        "image2disk",
        "IMG_CHECKSUM",
        &[HEX, "./absent", "md5:0123456789abcdef0123456789abcdef", "sha256:12", MISLABELLED],
    ),
    ("image2disk", "STALL_TIMEOUT_SECONDS", &["0", "5s", "-1"]),
    ("writefile", "MODE", &["644", "0o644", "04755", "0648", "17777", "u+x"]),
    ("writefile", "UID", &["-1", "0", "root"]),
    ("writefile", "DEST_PATH", &["/a", "a", "/a/"]),
    ("archive2disk", "TARFILE_CHECKSUM", &[HEX, "12"]),
    ("userdata2disk", "TARGET_OS", &["talos", "windows"]),
    ("userdata2disk", "NODE_ADDRESS", &["192.0.2.10/24", "2001:db8::1/64", "192.0.2.10"]),
    ("userdata2disk", "NODE_GATEWAY", &["192.0.2.1", "router"]),
];

/// With these every action stops before it does anything.
const REQUIRED: [(&str, &str); 5] = [
    ("DEST_DISK", "blank"),
    ("DEST_PATH", "/a"),
    ("IMG_URL", "absent"),
    ("ARCHIVE_URL", "absent"),
    ("USER_DATA_URL", "absent"),
];

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn lint_refuses_the_values_that_the_actions_refuse() {
    let fixture = &Fixture::new();
    fixture.put("blank", [0; 4096]);
    let hardware = Hardware::sample().unwrap();
    let options = Options {
        hardware,
        hardware_map: Vec::new(),
        tinkerbell: Version(0, 25),
        disabled: Vec::new(),
    };
    for (action, variable, values) in VALUES {
        let mut verdicts = Vec::new();
        for value in values {
            let settings = REQUIRED.into_iter().chain([(variable, *value)]);
            let run = settings
                .clone()
                .fold(fixture.action(action), |run, (name, value)| run.set(name, value));
            let is_refused = run.fails_with(&[]).log.contains(&format!("{variable} is not valid"));
            let step = json!({"name": "a", "image": format!("r.test/tinplate/{action}:1"), "environment": serde_json::Value::from_iter(settings)});
            let findings = lint::check(&format!("tasks: [ {{actions: [ {step} ]}} ]"), &options);
            let is_found = findings
                .iter()
                .any(|it| (it.rule, it.severity) == (Rule::BadSetting, Severity::Error));
            assert_eq!(is_found, is_refused, "{action} with {variable}={value}");
            verdicts.push(is_refused);
        }
        assert!(verdicts.contains(&true) && verdicts.contains(&false), "{variable}");
    }
}
