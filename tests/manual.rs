//! The links, templates and commands of the README and the manual.

use std::path::PathBuf;

use tinplate_rig::{needs, paths, talos};

use crate::fixture::Fixture;

fn pages() -> Vec<(PathBuf, String)> {
    let listed =
        ["docs", "docs/actions"].map(|it| std::fs::read_dir(paths::workspace(it)).unwrap());
    let files = listed.into_iter().flatten().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.is_file()).chain([paths::workspace("README.md")]);
    files.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// The fenced blocks of one language.
pub fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Each simple command of the shell blocks, without comments and redirections.
fn commands(page: &str) -> Vec<String> {
    let script = blocks(page, "sh").collect::<String>().replace("\\\n", " ");
    let lines = script.lines().flat_map(|line| line.split(" # ").next().unwrap().split("&&"));
    lines.map(|command| command.split(" >").next().unwrap().trim().to_owned()).collect()
}

fn tinplate(fixture: &Fixture, arguments: &str) -> Result<String, String> {
    let command = format!("{:?} {arguments}", paths::built("tinplate").unwrap());
    fixture.run(&command).map_err(|error| error.to_string())
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut checked = 0;
    for (path, page) in pages() {
        let prose: String = page.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{path:?}: {link}");
            let text = std::fs::read_to_string(target).unwrap_or_default();
            let slug = |heading: &str| {
                let title = heading.trim_start_matches(['#', ' ']).split("](").next().unwrap();
                title
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
            };
            let mut headings = text.lines().filter(|line| line.starts_with('#')).map(slug);
            assert!(anchor.is_empty() || headings.any(|it| it == anchor), "{path:?}: {link}");
            checked += 1;
        }
    }
    assert!(checked > 50);
}

#[test]
fn the_architecture_page_lists_each_crate_with_what_it_uses() {
    let read = |path| std::fs::read_to_string(path).unwrap();
    let page = read(paths::workspace("docs/architecture.md"));
    for folder in std::fs::read_dir(paths::workspace("crates")).unwrap().map(Result::unwrap) {
        let manifest = read(folder.path().join("Cargo.toml"));
        let lines = manifest.lines().take_while(|line| *line != "[dev-dependencies]");
        let mut uses: Vec<_> = lines
            .filter_map(|line| line.strip_prefix("tinplate-")?.split(['.', ' ']).next())
            .collect();
        uses.sort_unstable();
        let start = format!("| `{}` |", folder.file_name().display());
        let row = page.lines().find(|line| line.starts_with(&start)).expect(&start);
        assert_eq!(row.rsplit('|').nth(1).unwrap().trim(), uses.join(", "), "{start}");
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn every_template_in_the_manual_lints_without_an_error() {
    let fixture = &Fixture::new();
    let mut checked = 0;
    for (path, page) in pages() {
        for block in blocks(&page, "yaml").filter(|block| block.contains("image: ")) {
            let indented: String = block.lines().map(|line| format!("    {line}\n")).collect();
            fixture.put("template.yaml", match block {
                _ if block.contains("tasks:") => block.to_owned(),
                _ if block.contains("actions:") => format!("name: a\ntasks:\n{block}"),
                _ => format!("name: a\ntasks:\n- name: a\n  worker: '{{{{.device_1}}}}'\n  volumes: ['/dev:/dev']\n  actions:\n{indented}"),
            });
            tinplate(fixture, "lint template.yaml")
                .unwrap_or_else(|error| panic!("{path:?}: {error}"));
            checked += 1;
        }
    }
    assert!(checked >= 4);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn every_flag_and_variable_in_the_manuals_commands_exists() {
    let fixture = &Fixture::new();
    let (actions, mut checked) = (paths::actions().unwrap(), 0);
    let declared: Vec<_> = actions
        .iter()
        .map(|it| fixture.action(it).0.arg("--describe").output().unwrap().stdout)
        .collect();
    for (path, command) in
        pages().iter().flat_map(|(path, page)| commands(page).into_iter().map(move |it| (path, it)))
    {
        let words: Vec<_> = command.split_whitespace().collect();
        let last = words
            .last()
            .map_or("", |last| last.trim_start_matches("tinplate/").split(':').next().unwrap());
        if let [program @ "tinplate", name, rest @ ..]
        | ["cargo", program @ "xtask", name, rest @ ..]
        | ["cargo", "run", "-p", program @ "tinplate", "--", name, rest @ ..] = &words[..]
        {
            let help = fixture.sh(&format!("{:?} {name} --help", paths::built(program).unwrap()));
            for flag in rest.iter().filter(|word| word.starts_with("--")) {
                assert!(
                    help.split([' ', '\n', '[', ',']).any(|it| Some(it) == flag.split('=').next()),
                    "{path:?}: {command}"
                );
                checked += 1;
            }
        } else if let Some(index) = actions.iter().position(|action| action == last) {
            let names = words
                .iter()
                .filter_map(|word| Some(word.trim_start_matches('\'').split_once('=')?.0));
            for name in names.filter(|name| {
                name.chars().all(|c| c.is_ascii_uppercase() || c == '_') && *name != "ACTION"
            }) {
                assert!(
                    String::from_utf8_lossy(&declared[index]).contains(&format!("\"{name}\"")),
                    "{path:?}: {command}"
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 60, "{checked}");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_docker_commands_for_files_work_as_they_stand() {
    let fixture = &Fixture::new();
    let Some(site) = crate::talos::Site::new(fixture, &[]).filter(|_| needs::docker()) else {
        return;
    };
    let page = std::fs::read_to_string(paths::workspace("docs/docker.md")).unwrap();
    let mut script =
        blocks(&page, "sh").next().unwrap().replace("docker run", "docker run --network none");
    let mut images = Vec::new();
    for action in ["image2disk", "kexec", "talos-apply", "talos-credentials"] {
        images.push(crate::docker::Image::loaded(fixture, action));
        script =
            script.replace(&format!("tinplate/{action}:$VERSION"), &images.last().unwrap().name);
    }
    let said = fixture.sh(&format!("cp {:?} .\n{script}", talos::image().unwrap()));
    assert!(said.contains("\"source\":\"uki\""), "{said}");
    assert!(site.text("patched.yaml").contains("/dev/nvme0n1"));
    assert!(site.sh("talosctl --talosconfig reader.yaml config info").contains("os:reader"));
}
