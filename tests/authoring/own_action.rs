//! The manual's sample action, of which lint and run know only what its `--describe` prints.

use serde_json::Value;
use tinplate_rig::{Finished, needs, paths};

use crate::fixture::Fixture;
use crate::workflow::{Step, template, write_image_archive};
use crate::{checkout, run_in_docker};

const PROGRAM: &str = env!("CARGO_BIN_EXE_set-hostname");
const IMAGE: &str = "registry.test/mine/set-hostname:1";
const WITH_CONTRACT: &str = "--contract set-hostname.json";

fn fixture_with_contract() -> Fixture {
    let fixture = Fixture::new();
    fixture.sh(&format!("{PROGRAM:?} --describe > set-hostname.json"));
    fixture
}

/// The rules that lint finds broken by the sample action with these `fields`.
fn broken_rules(fixture: &Fixture, fields: &str, options: &str) -> Vec<String> {
    let text = template(&[Step::new(IMAGE, fields)]);
    fixture.put("template.yaml", format!("global_timeout: 600\n{text}"));
    let tinplate = paths::built("tinplate").unwrap();
    let lint = format!("{tinplate:?} lint template.yaml --format json {options}");
    let report: Value =
        serde_json::from_str(&fixture.sh(&format!("{lint} 2>errors || true"))).unwrap();
    let findings = report["findings"].as_array().unwrap();
    findings.iter().map(|finding| finding["rule"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_manual_shows_the_sample_action_that_is_tested() {
    let page = checkout::read("docs/composing.md");
    let shown = checkout::code_blocks(&page, "rust").next().unwrap();
    assert_eq!(shown.trim(), checkout::read("tests/sample_action/main.rs").trim());
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn lint_checks_a_users_action_by_its_contract() {
    let fixture = &fixture_with_contract();
    let cases: [(&str, &[&str]); 6] = [
        ("environment: {DEST_DISK: /dev/vda1, NODE_HOSTNAME: node1}", &[]),
        ("environment: {DEST_DISK: /dev/vda1, NODE_HOSTNAME: node_1}", &["bad-setting"]),
        ("environment: {DEST_DISK: /dev/vda1}, command: [--node-hostname, a b]", &["bad-setting"]),
        ("environment: {DEST_DISK: /dev/vda1}", &["missing-setting"]),
        ("environment: {DEST_DISK: LABEL=a, NODE_HOSTNAME: a, MODE: b}", &["unknown-setting"]),
        ("environment: {DEST_DISK: sda1, NODE_HOSTNAME: node1}", &["bad-setting"]),
    ];
    for (fields, expected) in cases {
        assert_eq!(broken_rules(fixture, fields, WITH_CONTRACT), expected, "{fields}");
        assert!(broken_rules(fixture, fields, "").is_empty(), "{fields}");
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn run_treats_a_users_action_by_its_roles() {
    let fixture = &fixture_with_contract();
    if !needs::docker() {
        return;
    }
    // The test's build is not static, so the image needs its libraries too.
    fixture.sh(&format!(
        "mkdir -p image system/etc; cp {PROGRAM:?} image/set-hostname
         cp --parents $(ldd image/set-hostname | grep -o '/[^ ]*') image
         tar -cf layer.tar -C image .
         truncate -s 16M disk; echo 'start=2048' | sfdisk -q disk
         mke2fs -qF -t ext4 -d system -E offset=1048576,nodiscard disk 8M"
    ));
    write_image_archive(fixture, "image.tar", &[IMAGE], &["/set-hostname"]);
    // There is no /dev/vda1 in the container. Run must know the setting for the target, to give it
    // the file that stands for the disk, and the one for the partition.
    let fields = "command: [--dest-disk, /dev/vda1], environment: {NODE_HOSTNAME: Node1}";
    let run = |options: &str| -> Finished {
        let options = format!("--load image.tar --disk disk {WITH_CONTRACT} {options}");
        run_in_docker::run(fixture, &template(&[Step::new(IMAGE, fields)]), &options)
    };

    let unprivileged = run("");
    unprivileged.assert_failed_with(&["must mount, and so was not tried"]);
    assert!(!unprivileged.log.contains("ERROR"), "it was started: {}", unprivileged.log);

    run("--privileged").assert_succeeded();
    let hostname = fixture.sh("debugfs -R 'cat /etc/hostname' 'disk?offset=1048576' 2>/dev/null");
    assert_eq!(hostname, "node1");
}
