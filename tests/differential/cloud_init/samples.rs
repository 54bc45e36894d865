//! Generated user data. `hunter2` stands for a secret.

use fastrand::Rng;

use crate::fixture::Fixture;
use crate::random::{one_in, pick};

/// Lines of a cloud-config, as people and programs write them.
const GOOD: &[&str] = &[
    "password: hunter2",
    "a: 1\na: 2",
    "write_files:\n- path: /a\n  encoding: gzip\n  content: !!binary |\n    H4sIAAAAAAAAA0vkAgAHoerdAgAAAA==",
    "permissions: !!str 0644",
    "name: !!python/unicode hunter2",
    "base: &base {x: 1}\nmore:\n  <<: *base\n  <<: [{y: 2}, *base]\n  x: 3",
    "expires: 2028-02-29\nat: 2001-12-14 21:59:43.10 -5",
    "numbers: [0x1f, 0o17, 017, 1_000, 1:30, 1.5e+3, .inf, 0b1, 2026-2-30]",
    "makefile: |\n  \tcc hunter2\n  all:\n  \tcc",
    "quoted: \"a\tb\\\tc\" # a\tcomment",
    "runcmd:\n- [echo, Done:]\n- {a:[b]}\n- curl http://a/b?c=d",
    "sets: !!set {a, b}\nordered: !!omap [a: 1, b: 2]",
    "? key\n: value\n=: equals\n1: one\n~: none",
    "folded: >-\n  a\n  b\n\n  c\nsingle: 'a ''b''\n  c'",
    "motd: grüße, 5 €",
    "typed: [!!int '7', !!float 1, !!bool Yes, !!null a, ! 5, !!timestamp 2020-1-2]",
    "merge_how: list(append)+dict(no_replace,recurse_list)+str()\nmerged: [a]",
    "merge_type: [{name: list, settings: [append]}, {name: dict, settings: []}]\nmerged: [b]",
    "return: \"a\\rb\"",
];

/// Lines for which cloud-init drops the whole config.
const BAD: &[&str] = &[
    "permissions: !str 0644",
    "password: !hunter2",
    "password: *hunter2",
    "users: !Ref [hunter2]",
    "object: !!python/object:os.hunter2 {}",
    "first: &twice 1\nsecond: &twice 2",
    "hostname: {{ v1.local_hostname }}",
    "? [hunter2]\n: b",
    "<<: hunter2",
    "one: 1\n---\ntwo: 2",
    "expires: 2026-02-30",
    "at: 2026-01-01 24:00:00",
    "number: 0x_",
    "number: !!int hunter2",
    "truth: !!bool y",
    "blob: !!binary hunter2",
    "color: \"\u{1b}[0m\"",
    "tabbed:\thunter2",
    "tabbed: hunter2\t# comment",
    "tabbed:\n\tb: hunter2",
    "cmd: [test, a, =, hunter2]",
    "cmd: [test, !, -f, hunter2]",
    "cmd: [curl, http://a/b?hunter2]",
    "block: |# comment\n  hunter2",
    "merge_how: append",
];

/// Whole documents in other formats, some of which cloud-init rejects.
const SCRIPTS: &[&str] = &[
    "#!/bin/sh\necho hunter2\n",
    "#!/bin/sh\nprintf 'a\rb'\n",
    "#!/bin/sh\r\nprintf 'a\rb'\r\n",
    "#!/bin/sh\ncat <<END\nGET / HTTP/1.0\r\n\r\nEND\n",
    "#!/bin/bash\necho ${#array[@]} '{{ .Name }}' é\n",
    "#!/bin/sh\nsendmail <<END\nMIME-Version: 1.0\nEND\n",
    "#cloud-boothook\n#!/bin/sh\necho 'a\rb'\n",
    "#include\nfile:///work/included\n",
    "#cloud-config-jsonp\n[{\"op\": \"add\", \"path\": \"/a\", \"value\": 1}]",
    "#cloud-config-jsonp\n[{op: add}]",
    "#cloud-config\n- hunter2\n",
    "#Cloud-Config for node1\nhunter2\n",
];

/// Lines of a Jinja template.
const JINJA: &[&str] = &[
    "node: {{ ds.meta_data.local_hostname }}",
    "node: '{{ ds.meta_data[\"local-hostname\"] | upper }}'",
    "{% if v1.local_hostname %}\nnamed: true\n{% endif %}",
    "go: '{% raw %}{{ .Name }} ${#a}{% endraw %}'",
    "{# a comment #}",
    "go: '{{ .hunter2 }}'",
    "go: '{{json .hunter2}}'",
    "go: '{{ if hunter2 }}'",
    "node: '{{ ds.meta_data[\"local-hostname\"] | lower }}'\nmode: !str 0644",
    "go: '{{ $labels.hunter2 }}'",
    "length: ${#hunter2}",
    "format: printf '{%s}' hunter2",
];

/// Every line by itself, and every script.
pub fn plain() -> Vec<String> {
    let configs = GOOD.iter().chain(BAD).map(|line| format!("#cloud-config\n{line}\n"));
    let templates =
        JINJA.iter().map(|line| format!("## template: jinja\n#cloud-config\na: b\n{line}\n"));
    configs.chain(templates).chain(SCRIPTS.iter().map(|script| script.to_string())).collect()
}

/// Some of the lines, with a few marks put in or taken out.
pub fn mutated_yaml(random: &mut Rng) -> String {
    let marks: Vec<char> =
        "\"'\\|>:-?*&!#[]{},=<.0_\n\r\t\u{feff}\u{85}\u{7f}é   ".chars().collect();
    let second = if one_in(random, 4) { BAD } else { GOOD };
    let mut text: Vec<char> =
        format!("{}\n{}\n", pick(random, GOOD), pick(random, second)).chars().collect();
    for _ in 0..random.usize(1..=3) {
        let place = random.usize(..text.len());
        match random.u8(..4) {
            0 => drop(text.remove(place)),
            _ => text.insert(place, marks[random.usize(..marks.len())]),
        }
    }
    text.into_iter().collect()
}

/// One of the formats that can stand alone or be a part.
fn document(random: &mut Rng) -> String {
    let last = if one_in(random, 4) { BAD } else { GOOD };
    let line = pick(random, last);
    match random.u8(..6) {
        0 | 1 => pick(random, SCRIPTS).into(),
        2 => format!("## template: jinja\n#cloud-config\n{}\n{line}\n", JINJA[0]),
        3 => format!("#cloud-config\r\n{}\r\n", line.replace('\n', "\r\n")),
        _ => format!("#cloud-config\nfirst_line: 1\n{line}\n"),
    }
}

/// A `#cloud-config-archive` of two entries.
fn archive(random: &mut Rng) -> String {
    let entry = |_| {
        let content = serde_json::Value::from(document(random));
        match random.u8(..8) {
            0 => format!("- {content}\n"),
            1 => format!("- {{type: text/cloud-config, content: {content}}}\n"),
            2 => "- {type: text/cloud-config, content: {hunter2: a}}\n".into(),
            _ => format!("- content: {content}\n"),
        }
    };
    format!("#cloud-config-archive\n{}", (0..2).map(entry).collect::<String>())
}

/// What `command` prints when it is given `text`.
fn filtered(fixture: &Fixture, text: &str, command: &str) -> Vec<u8> {
    fixture.put("unfiltered", text);
    fixture.sh(&format!("({command}) <unfiltered >filtered"));
    fixture.get("filtered")
}

/// One part of a MIME message, whose headers end with `line_end`.
fn part(fixture: &Fixture, random: &mut Rng, line_end: &str) -> String {
    let text = document(random);
    let usual_type = match &text[..2] {
        "#!" => "text/x-shellscript",
        "##" => "text/jinja2",
        _ => "text/plain; charset=\"utf-8\"",
    };
    let encoded = |command| String::from_utf8(filtered(fixture, &text, command)).unwrap();
    let quote = |byte: u8| match byte {
        b'a'..=b'z' | b'\n' => char::from(byte).to_string(),
        _ => format!("={byte:02X}"),
    };
    let with_headers = |content_type: &str, encoding: &str, body: &str| {
        format!(
            "Content-Type: {content_type}{line_end}\
             Content-Transfer-Encoding: {encoding}{line_end}{line_end}{body}"
        )
    };
    match random.u8(..8) {
        0 => with_headers("application/x-gzip", "base64", &encoded("gzip | base64")),
        1 | 2 => with_headers(usual_type, "base64", &encoded("base64")),
        3 => with_headers(
            usual_type,
            "quoted-printable",
            &text.bytes().map(quote).collect::<String>(),
        ),
        4 => with_headers("text/cloud-config", "7bit", &format!("{}\n", GOOD[0])),
        _ => with_headers(usual_type, "8bit", &text),
    }
}

/// A multipart MIME message. At times it nests another, or declares a boundary that it lacks.
fn message(fixture: &Fixture, random: &mut Rng, boundary: &str) -> String {
    // Terraform ends the headers with CRLF, and leaves the parts as they are.
    let line_end = pick(random, &["\n", "\r\n"]);
    let mut text = String::from(pick(random, &["", "", "From nobody Sat Jan  1 00:00:00 2000\n"]));
    let declared = if one_in(random, 12) { "another" } else { boundary };
    text += &format!(
        "Content-Type: multipart/mixed;{line_end} boundary=\"{declared}\"{line_end}MIME-Version: 1.0{line_end}"
    );
    for _ in 0..random.usize(1..=2) {
        // Only the outer boundary is this short, so messages nest one deep.
        let is_nested = boundary.len() < 8 && one_in(random, 8);
        let part = if is_nested {
            message(fixture, random, "the;inner=one")
        } else {
            part(fixture, random, line_end)
        };
        text += &format!("{line_end}--{boundary}{line_end}{part}");
    }
    text + line_end + &format!("--{boundary}--{line_end}")
}

/// User data of any format, at times packed.
pub fn any(fixture: &Fixture, random: &mut Rng) -> Vec<u8> {
    let text = match random.u8(..6) {
        0 => document(random),
        1 => format!("#cloud-config\n{}", mutated_yaml(random)),
        2 => archive(random),
        _ => message(fixture, random, "==b=="),
    };
    if one_in(random, 8) { filtered(fixture, &text, "gzip") } else { text.into() }
}
