//! Reading the project's own files: its pages, templates and manifests.

use std::collections::BTreeSet;

use tinplate_rig::paths;

/// The text of the file at `path` in the checkout.
#[track_caller]
pub fn read(path: &str) -> String {
    std::fs::read_to_string(paths::workspace(path)).expect(path)
}

/// The fenced code blocks of one language in a Markdown page.
pub fn code_blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    // Prose and code alternate between the fences, and the prose comes first.
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// The folders in `crates/` that the package in `folder` depends on, other than for its tests.
pub fn direct_dependencies(folder: &str) -> BTreeSet<String> {
    let manifest = read(&format!("{folder}/Cargo.toml"));
    let mut names = BTreeSet::new();
    for line in manifest.lines().take_while(|line| *line != "[dev-dependencies]") {
        // The line is `tinplate-NAME.workspace = true` or `tinplate-NAME = { … }`.
        if let Some(rest) = line.strip_prefix("tinplate-") {
            names.insert(rest.split(['.', ' ']).next().unwrap().to_owned());
        }
    }
    names
}

/// The same with their dependencies in turn: every crate of ours that goes into the package.
pub fn all_dependencies(folder: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for name in direct_dependencies(folder) {
        names.extend(all_dependencies(&format!("crates/{name}")));
        names.insert(name);
    }
    names
}
