//! Which user data is taken, and what it means afterwards.

use fastrand::Rng;
use serde_json::Value;
use tinplate_rig::judges::cloud_init::CloudInit;
use tinplate_rig::scripted::{Reply, Server};
use tinplate_rig::{Finished, needs};

use super::{make_disk, samples, seed, userdata2disk};
use crate::fixture::Fixture;
use crate::process::finish;

/// User data, and what became of it.
struct Case {
    given: Vec<u8>,
    run: Finished,
    /// What cloud-init makes of it as it was given.
    meant: Value,
    /// What cloud-init makes of the seed, if one was written.
    written: Option<Value>,
}

impl Case {
    fn describe(&self) -> String {
        let Self { given, run, meant, written } = self;
        let given = String::from_utf8_lossy(given);
        format!("{given:?}\n  meant: {meant}\n  written: {written:?}\n  log: {}", run.last_line())
    }
}

/// Gives each input to userdata2disk, and has cloud-init read it as given and as written.
fn try_all(fixture: &Fixture, inputs: Vec<Vec<u8>>) -> Vec<Case> {
    let cloud_init = CloudInit::new(fixture).unwrap();
    fixture.put("tree/etc/cloud/cloud.cfg", "");
    fixture.put("included", "#cloud-config\nincluded: true\n");
    make_disk(fixture, "tree");
    let mut files = Vec::new();
    let mut runs = Vec::new();
    for (number, given) in inputs.iter().enumerate() {
        let name = format!("given-{number}");
        fixture.put(&name, given);
        let run = finish(userdata2disk(fixture, &name).set("NODE_HOSTNAME", "node1"));
        files.push(name);
        if run.code == Some(0) {
            let name = format!("written-{number}");
            fixture.sh(&format!(
                "debugfs -R 'dump /var/lib/cloud/seed/nocloud/user-data {name}' disk"
            ));
            files.push(name);
        }
        runs.push(run);
    }
    // The answers come in the order of the files.
    let mut answers = cloud_init.consume(&files).unwrap().into_iter();
    let case = |(given, run): (Vec<u8>, Finished)| {
        let meant = answers.next().unwrap();
        let written = (run.code == Some(0)).then(|| answers.next().unwrap());
        Case { given, run, meant, written }
    };
    inputs.into_iter().zip(runs).map(case).collect()
}

/// Whether cloud-init has done something with all of it.
fn is_taken(answer: &Value) -> bool {
    let is_empty = answer["config"] == "{}" && answer["scripts"] == Value::Array(Vec::new());
    answer["warnings"] == Value::Array(Vec::new()) && !is_empty
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn just_the_user_data_that_cloud_init_takes_is_written_and_it_means_the_same() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let mut random = Rng::with_seed(seed());
    let mut inputs: Vec<Vec<u8>> = samples::plain().into_iter().map(Into::into).collect();
    inputs.extend((0..90).map(|_| samples::any(fixture, &mut random)));

    let cases = try_all(fixture, inputs);
    let agrees = |case: &Case| match &case.written {
        Some(written) => is_taken(&case.meant) && *written == case.meant,
        // cloud-init says nothing of a nested message in which it finds no parts.
        None if case.run.log.contains("would find no parts") => {
            let is_gzip = case.given[0] == 0x1f;
            String::from_utf8_lossy(&case.given).contains("\"another\"") || is_gzip
        }
        None => !is_taken(&case.meant) && case.run.code == Some(1),
    };
    let is_wrong = |case: &&Case| !agrees(case) || case.run.log.contains("hunter2");
    let wrong: Vec<_> = cases.iter().filter(is_wrong).map(Case::describe).collect();
    assert!(wrong.is_empty(), "seed {}, {} cases:\n{}", seed(), wrong.len(), wrong.join("\n"));
    // The generated inputs must cover both outcomes.
    let written = cases.iter().filter(|case| case.written.is_some()).count();
    assert!((50..cases.len() - 50).contains(&written), "{written} of {} written", cases.len());
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_differences_from_cloud_init_are_those_in_the_manual() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let text = "#cloud-config\na: b\n";
    let utf16 = [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    // cloud-init would ignore these as they are saved.
    let mended = [
        format!("\u{feff}{text}").into_bytes(),
        utf16.collect(),
        format!("---\n{text}").into(),
        format!("\n## template: jinja\n{text}").into(),
        format!("## template: jinja\n{text}").replace('\n', "\r").into(),
    ];
    // It would load these.
    let refused = [
        "#cloud-config\na: &a [*a]\n",
        "#cloud-config\na: \"\\ud83d\\ude00\"\n",
        "#cloud-config\n\u{feff}a: b\n",
        "#cloud-config\n%UNKNOWN\n---\na: b\n",
    ];
    // It warns of these, but nothing is lost, or only the machine can tell.
    let passed_on = [
        "#cloud-config\n",
        "## template: jinja\n#cloud-config\na: {{ unknown }}\n",
        "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: a/b\n\nc\n--b\n\n#!/bin/sh\n--b--\n",
    ];
    let mut inputs = mended.to_vec();
    inputs.extend(refused.iter().chain(&passed_on).map(|text| text.as_bytes().to_vec()));

    let mut cases = try_all(fixture, inputs).into_iter();
    for case in cases.by_ref().take(mended.len()) {
        let is_mended =
            case.written.as_ref().is_some_and(|answer| answer["config"] == "{'a': 'b'}");
        assert!(!is_taken(&case.meant) && is_mended, "{}", case.describe());
    }
    for case in cases.by_ref().take(refused.len()) {
        assert!(is_taken(&case.meant) && case.written.is_none(), "{}", case.describe());
    }
    for case in cases {
        assert!(!is_taken(&case.meant) && case.written.is_some(), "{}", case.describe());
    }

    // With ec2 the machine fetches the user data itself, so nothing can be mended.
    for saved in mended {
        let reply = move |target: &str| {
            if target.ends_with("user-data") { saved.clone() } else { "a".into() }
        };
        let service =
            Server::start(move |request| Reply::new(200, reply(&request.target))).unwrap();
        let run = userdata2disk(fixture, &service.url("2009-04-04/user-data"));
        run.set("CLOUD_INIT_DATASOURCE", "ec2").fails_with(&["read as it is served"]);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_unknown_tag_and_a_repeated_key_are_given_by_their_lines() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    fixture.put("tree/etc/cloud/cloud.cfg", "");
    make_disk(fixture, "tree");
    fixture.put("tagged", "#cloud-config\nwrite_files:\n- path: /a\n  permissions: !str 0644\n");
    userdata2disk(fixture, "tagged").fails_with(&["line 4", "tag"]);
    fixture.put("doubtful", "## template: jinja\n#cloud-config\na: {{ 1 + 1 }}\nb: !str 0644\n");
    userdata2disk(fixture, "doubtful").succeeds().assert_logged(&[
        "WARN",
        "will ignore it",
        "line 4",
    ]);
    fixture.put("repeated", "## template: jinja\n#cloud-config\na: {{ v1.instance_id }}\na: b\n");
    userdata2disk(fixture, "repeated").succeeds().assert_logged(&["WARN", "line 4 repeats a key"]);
}

/// The reader that the action uses, on more inputs than there is time to write to a disk.
#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn mutated_yaml_is_taken_just_when_pyyaml_takes_it() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let mut random = Rng::with_seed(seed());
    let texts: Vec<_> = (0..3000).map(|_| samples::mutated_yaml(&mut random)).collect();
    let verdicts = CloudInit::new(fixture).unwrap().loads(&texts).unwrap();
    let mut wrong = Vec::new();
    for (text, is_loaded) in texts.iter().zip(&verdicts) {
        let problem = tinplate_yaml::python::parse(text).err().map(|error| error.to_string());
        let is_on_purpose = problem.as_ref().is_some_and(|message| {
            message.contains("its own anchor") || message.contains("byte order mark")
        });
        if problem.is_none() != *is_loaded && !is_on_purpose {
            wrong.push(format!("{text:?}: {problem:?}"));
        }
    }
    assert!(wrong.is_empty(), "seed {}:\n{}", seed(), wrong.join("\n"));
    assert!((500..2500).contains(&verdicts.iter().filter(|is_loaded| **is_loaded).count()));
}
