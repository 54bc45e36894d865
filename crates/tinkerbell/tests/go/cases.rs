//! The cases of cases.txt, for our renderer here and for Go's in the end-to-end tests.

use tinplate_tinkerbell::{Hardware, Template};

pub const HARDWARE: &str = include_str!("hardware.yaml");

/// Each template, and what Go makes of it unless it fails.
pub fn all() -> Vec<(String, Option<String>)> {
    let case = |line: &str| {
        let (template, result) = line.split_once("  ⇒  ").unwrap();
        (
            template.replace('␤', "\n"),
            (result != "fails").then(|| serde_json::from_str(result).unwrap()),
        )
    };
    include_str!("cases.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(case)
        .collect()
}

pub fn render(template: &str) -> Result<String, String> {
    thread_local!(static MACHINE: Hardware = Hardware::find(HARDWARE).unwrap());
    let rendered = MACHINE.with(|hardware| Template::find(template)?.render_text(hardware, &[]));
    rendered.map_err(|error| error.to_string())
}

/// The cases, each with one character added or lost.
pub fn mutants(count: usize) -> Vec<String> {
    let (cases, mut random) = (all(), fastrand::Rng::with_seed(3));
    let marks: Vec<_> = "{}()|.$\"'`\\-:=,% \n0é".chars().collect();
    let mutant = |_| {
        let mut text: Vec<_> = cases[random.usize(..cases.len())].0.chars().collect();
        let at = random.usize(..text.len());
        if random.bool() {
            text.insert(at, marks[random.usize(..marks.len())])
        } else {
            text.drain(at..=at).for_each(drop)
        }
        text.into_iter().collect()
    };
    (0..count).map(mutant).collect()
}
