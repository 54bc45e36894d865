//! Sorting a file's documents into Kubernetes resources and bare templates.
//!
//! A bare template is one without a resource around it. It is seldom valid YAML before it is
//! rendered, so the documents are told apart as text.

use anyhow::ensure;
use tinplate_yaml::{self as yaml, Node};

const MAX_LINES: usize = 1_000_000;
const MAX_DOCUMENTS: usize = 100_000;

/// What a file holds.
pub struct Documents<'a> {
    pub resources: Vec<Node>,
    pub bare_templates: Vec<DocumentText<'a>>,
}

/// A document that has not been parsed.
#[derive(Clone, Copy)]
pub struct DocumentText<'a> {
    /// The line of the file at which it starts, counted from 1.
    pub first_line: usize,
    /// With the `---` that starts it, if it has one.
    pub text: &'a str,
}

impl<'a> Documents<'a> {
    /// Reads YAML documents or JSON. A file with no resource in it may be one bare template.
    pub fn parse(file: &'a str) -> anyhow::Result<Self> {
        let documents = split(file)?;
        let mut bare_templates = documents.clone();
        bare_templates.retain(DocumentText::is_bare_template);
        if bare_templates.len() < 2 && !documents.iter().any(DocumentText::is_resource) {
            // Tinkerbell would be given the whole file, so a `---` in it splits nothing.
            let whole_file = DocumentText { first_line: 1, text: file };
            return Ok(Self { resources: Vec::new(), bare_templates: vec![whole_file] });
        }

        // Empty lines stand in for the bare templates, so that the resources keep their lines.
        let mut only_resources = String::new();
        for document in &documents {
            if document.is_bare_template() {
                only_resources += &"\n".repeat(document.text.lines().count());
            } else {
                only_resources += document.text;
            }
        }
        Ok(Self { resources: yaml::resources(&only_resources)?, bare_templates })
    }
}

/// Cuts `file` before each `---` line.
fn split(file: &str) -> anyhow::Result<Vec<DocumentText<'_>>> {
    let mut documents = Vec::new();
    let mut first_line = 1;
    let mut start = 0;
    let mut offset = 0;
    for (index, line) in file.split_inclusive('\n').enumerate() {
        if index > 0 && is_document_start(line) {
            documents.push(DocumentText { first_line, text: &file[start..offset] });
            first_line = index + 1;
            start = offset;
        }
        ensure!(
            index < MAX_LINES && documents.len() < MAX_DOCUMENTS,
            "it has more than a million lines or 100,000 documents; split it"
        );
        offset += line.len();
    }
    documents.push(DocumentText { first_line, text: &file[start..] });
    Ok(documents)
}

fn is_document_start(line: &str) -> bool {
    let Some(rest) = line.strip_prefix("---") else { return false };
    rest.is_empty() || rest.starts_with(char::is_whitespace)
}

impl DocumentText<'_> {
    fn is_bare_template(&self) -> bool {
        self.has_top_level_key("tasks") || self.has_top_level_key("global_timeout")
    }

    fn is_resource(&self) -> bool {
        if self.is_bare_template() {
            return false;
        }
        // The text comes first, so that a resource with a syntax error is reported as one.
        let looks_like_one = self.has_top_level_key("apiVersion")
            || self.has_top_level_key("kind")
            || self.text.contains("\"apiVersion\"");
        if looks_like_one {
            return true;
        }
        // The whole document may be indented, or in braces.
        matches!(yaml::parse_first(self.text), Ok(Some(top)) if top.at(&["kind"]).is_some())
    }

    /// Whether a line starts with `wanted`, perhaps in quotes, and a colon.
    fn has_top_level_key(&self, wanted: &str) -> bool {
        let mut pairs = self.text.lines().filter_map(|line| line.split_once(':'));
        pairs.any(|(key, _)| key.trim_end().trim_matches(['"', '\'']) == wanted)
    }
}
