//! The cases of cases.txt, for our renderer here and for Go's in the end-to-end tests.

use tinplate_tinkerbell::{Hardware, Template};

/// The machine that every case is rendered for.
pub const HARDWARE: &str = include_str!("hardware.yaml");

/// A template and its result as recorded from Go.
pub struct Case {
    pub template: String,
    /// `None` if Go fails.
    pub output: Option<String>,
}

impl Case {
    /// Reads a line of cases.txt, whose first lines describe the format.
    fn parse(line: &str) -> Self {
        let (template, result) = line.split_once("  ⇒  ").unwrap();
        let output = match result {
            "fails" => None,
            json_string => Some(serde_json::from_str(json_string).unwrap()),
        };
        Self { template: template.replace('␤', "\n"), output }
    }
}

/// Every recorded case.
pub fn all() -> Vec<Case> {
    include_str!("cases.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(Case::parse)
        .collect()
}

/// What our renderer makes of `template`: its text, or the error's message.
pub fn render(template: &str) -> Result<String, String> {
    // It is parsed once, since thousands of templates are rendered for it.
    thread_local!(static MACHINE: Hardware = Hardware::find(HARDWARE).unwrap());
    let rendered = MACHINE.with(|hardware| Template::find(template)?.render_text(hardware, &[]));
    rendered.map_err(|error| error.to_string())
}

/// `count` of the cases' templates, each with one character added or removed. They are the same
/// on every run.
pub fn mutants(count: usize) -> Vec<String> {
    let cases = all();
    let marks: Vec<_> = "{}()|.$\"'`\\-:=,% \n0é".chars().collect();
    let mut random = fastrand::Rng::with_seed(3);
    let mut mutants = Vec::new();
    for _ in 0..count {
        let case = &cases[random.usize(..cases.len())];
        let mut characters: Vec<_> = case.template.chars().collect();
        let position = random.usize(..characters.len());
        if random.bool() {
            characters.insert(position, marks[random.usize(..marks.len())]);
        } else {
            characters.remove(position);
        }
        mutants.push(String::from_iter(characters));
    }
    mutants
}
