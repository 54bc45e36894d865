//! The links, templates and commands of the README and the manual.

use std::path::PathBuf;

use tinplate_rig::{needs, paths, talos};

use crate::checkout;
use crate::docker::Image;
use crate::fixture::Fixture;
use crate::talos::site::Site;

/// A Markdown file.
struct Page {
    path: PathBuf,
    text: String,
}

/// The README and every page of the manual.
fn pages() -> Vec<Page> {
    let mut files = vec![paths::workspace("README.md")];
    for folder in ["docs", "docs/actions"] {
        let entries = std::fs::read_dir(paths::workspace(folder)).unwrap();
        files.extend(entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()));
    }
    let read = |path| Page { text: std::fs::read_to_string(&path).unwrap(), path };
    files.into_iter().map(read).collect()
}

/// The anchor that GitHub makes for a heading's line.
fn anchor_of(heading: &str) -> String {
    let title = heading.trim_start_matches(['#', ' ']);
    // A heading may be a link, whose target is no part of the anchor.
    let title = title.split("](").next().unwrap();
    let hyphenated = title.to_lowercase().replace(' ', "-");
    hyphenated.replace(|character: char| !character.is_alphanumeric() && character != '-', "")
}

/// Each simple command of the shell blocks, without comments and redirections.
fn commands(page: &str) -> Vec<String> {
    let script = checkout::code_blocks(page, "sh").collect::<String>().replace("\\\n", " ");
    let lines = script.lines().flat_map(|line| line.split(" # ").next().unwrap().split("&&"));
    lines.map(|command| command.split(" >").next().unwrap().trim().to_owned()).collect()
}

/// A whole template around an example, which may be a template, a list of tasks or of actions.
fn whole_template(example: &str) -> String {
    if example.contains("tasks:") {
        example.to_owned()
    } else if example.contains("actions:") {
        format!("name: a\ntasks:\n{example}")
    } else {
        let task = "- name: a\n  worker: '{{.device_1}}'\n  volumes: ['/dev:/dev']\n  actions:\n";
        let actions: String = example.lines().map(|line| format!("    {line}\n")).collect();
        format!("name: a\ntasks:\n{task}{actions}")
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut checked = 0;
    for Page { path, text: page } in pages() {
        let prose: String = page.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{path:?}: {link}");
            let text = std::fs::read_to_string(target).unwrap_or_default();
            let mut anchors = text.lines().filter(|line| line.starts_with('#')).map(anchor_of);
            assert!(anchor.is_empty() || anchors.any(|found| found == anchor), "{path:?}: {link}");
            checked += 1;
        }
    }
    assert!(checked > 50);
}

#[test]
fn the_architecture_page_lists_each_crate_with_what_it_uses() {
    let page = checkout::read("docs/architecture.md");
    for folder in std::fs::read_dir(paths::workspace("crates")).unwrap() {
        let name = folder.unwrap().file_name().into_string().unwrap();
        let uses = Vec::from_iter(checkout::direct_dependencies(&format!("crates/{name}")));
        let start = format!("| `{name}` |");
        let row = page.lines().find(|line| line.starts_with(&start)).expect(&start);
        let last_cell = row.rsplit('|').nth(1).unwrap().trim();
        assert_eq!(last_cell, uses.join(", "), "{start}");
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn every_template_in_the_manual_lints_without_an_error() {
    let fixture = &Fixture::new();
    let tinplate = paths::built("tinplate").unwrap();
    let mut checked = 0;
    for Page { path, text: page } in pages() {
        for block in checkout::code_blocks(&page, "yaml").filter(|block| block.contains("image: "))
        {
            fixture.put("template.yaml", whole_template(block));
            if let Err(error) = fixture.run(&format!("{tinplate:?} lint template.yaml")) {
                panic!("{path:?}: {error}");
            }
            checked += 1;
        }
    }
    assert!(checked >= 4);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn every_flag_and_variable_in_the_manuals_commands_exists() {
    let fixture = &Fixture::new();
    let mut checked = 0;
    for page in pages() {
        for command in commands(&page.text) {
            let words: Vec<_> = command.split_whitespace().collect();
            let context = format!("{:?}: {command}", page.path);
            checked += check_flags(fixture, &words, &context)
                .unwrap_or_else(|| check_variables(fixture, &words, &context));
        }
    }
    assert!(checked > 60, "{checked}");
}

/// If `words` run tinplate or xtask, asserts that its help has each flag, and counts them.
fn check_flags(fixture: &Fixture, words: &[&str], context: &str) -> Option<usize> {
    let ([program @ "tinplate", subcommand, arguments @ ..]
    | ["cargo", program @ "xtask", subcommand, arguments @ ..]
    | ["cargo", "run", "-p", program @ "tinplate", "--", subcommand, arguments @ ..]) = words
    else {
        return None;
    };
    let help = fixture.sh(&format!("{:?} {subcommand} --help", paths::built(program).unwrap()));
    let help_words: Vec<_> = help.split([' ', '\n', '[', ',']).collect();
    let mut checked = 0;
    for argument in arguments.iter().filter(|argument| argument.starts_with("--")) {
        let flag = argument.split('=').next().unwrap();
        assert!(help_words.contains(&flag), "{context}");
        checked += 1;
    }
    Some(checked)
}

/// If `words` end with an action or its image, asserts that it declares each variable that they
/// set, and counts them.
fn check_variables(fixture: &Fixture, words: &[&str], context: &str) -> usize {
    let Some(image) = words.last() else { return 0 };
    let action = image.trim_start_matches("tinplate/").split(':').next().unwrap();
    if !paths::actions().unwrap().iter().any(|name| name == action) {
        return 0;
    }
    let mut describe = fixture.action(action);
    describe.0.arg("--describe");
    let description = describe.succeeds().log;
    let mut checked = 0;
    for word in words {
        let Some((name, _)) = word.trim_start_matches('\'').split_once('=') else { continue };
        let is_variable = name.chars().all(|letter| letter.is_ascii_uppercase() || letter == '_');
        // ACTION is an argument of the Dockerfile.
        if is_variable && name != "ACTION" {
            assert!(description.contains(&format!("\"{name}\"")), "{context}");
            checked += 1;
        }
    }
    checked
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_docker_commands_for_files_work_as_they_stand() {
    let fixture = &Fixture::new();
    let Some(site) = Site::new(fixture, &[]).filter(|_| needs::docker()) else {
        return;
    };
    let page = checkout::read("docs/docker.md");
    let mut script = checkout::code_blocks(&page, "sh")
        .next()
        .unwrap()
        .replace("docker run", "docker run --network none");
    let mut images = Vec::new();
    for action in ["image2disk", "kexec", "talos-apply", "talos-credentials"] {
        images.push(Image::loaded(fixture, action));
        script =
            script.replace(&format!("tinplate/{action}:$VERSION"), &images.last().unwrap().name);
    }
    let output = fixture.sh(&format!("cp {:?} .\n{script}", talos::image().unwrap()));
    assert!(output.contains("\"source\":\"uki\""), "{output}");
    assert!(site.text("patched.yaml").contains("/dev/nvme0n1"));
    assert!(site.sh("talosctl --talosconfig reader.yaml config info").contains("os:reader"));
}
