//! Finding the templates in a file.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail, ensure};
use tinplate_yaml::{self as yaml, LineError, Node};

use crate::lines::LineMap;

/// Where each kind of resource keeps its template.
const PLACES: [(&str, &str); 5] = [
    ("Template", "spec.data"),
    ("TinkerbellMachineTemplate", "spec.template.spec.templateOverride"),
    ("TinkerbellMachine", "spec.templateOverride"),
    ("TinkerbellCluster", "spec.templateOverride"),
    ("TinkerbellClusterTemplate", "spec.template.spec.templateOverride"),
];

/// The dotted path at which a resource of this kind keeps its template, if it can have one.
pub fn template_path(kind: &str) -> Option<&'static str> {
    PLACES.iter().find(|(known, _)| *known == kind).map(|(_, path)| *path)
}

/// Kubernetes stores no larger object.
const MAX_TEMPLATE: usize = 2 << 20;

/// A template's text, not yet rendered.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    /// The name of its resource, or for a bare template its `name:`.
    pub name: String,
    /// The Go template.
    pub text: String,
    /// The file's line for each line of the text.
    lines: Vec<usize>,
    /// Whether Cluster API's provider makes its Workflows.
    pub is_for_cluster_api: bool,
    /// That of a Workflow in the same file that refers to it.
    pub hardware_map: Option<BTreeMap<String, String>>,
}

/// A file of bare templates, Kubernetes resources, or both.
#[derive(Debug)]
pub struct TemplateFile {
    /// In the order of the file.
    pub templates: Vec<Template>,
    /// The file's Kubernetes resources, with or without templates.
    pub resources: Vec<Node>,
}

impl TemplateFile {
    /// Reads YAML documents or JSON. A syntax error is a [`LineError`].
    pub fn parse(file: &str) -> anyhow::Result<Self> {
        let (resources, bare) = documents(file)?;
        let lines = LineMap::new(file);
        let mut templates: Vec<_> =
            bare.into_iter().map(|(line, text)| Template::bare(line, text)).collect();
        for resource in &resources {
            templates.extend(Template::embedded(resource, &resources, &lines)?);
            ensure!(templates.len() <= 1000, "it holds more than 1000 templates; split it");
        }
        if let Some(large) = templates.iter().find(|it| it.text.len() > MAX_TEMPLATE) {
            bail!(LineError(
                large.file_line(0),
                "the template is over 2 MiB, more than Kubernetes stores".into()
            ));
        }
        templates.sort_by_key(|template| template.file_line(0));
        Ok(Self { templates, resources })
    }

    /// What to say of a file without templates.
    pub fn no_templates_message(&self) -> String {
        format!(
            "it holds no bare template, Template resource or templateOverride{}",
            kinds(&self.resources)
        )
    }

    /// The template called `name`, or without a name the only one. Copies count as one.
    pub fn select(mut self, name: Option<&str>) -> anyhow::Result<Template> {
        let names: Vec<_> = self.templates.iter().map(|it| it.name.clone()).collect();
        ensure!(!names.is_empty(), self.no_templates_message());
        self.templates.retain(|template| name.is_none_or(|name| name == template.name));
        self.templates.dedup_by(|left, right| left.text == right.text);
        let only = self.templates.pop().filter(|_| self.templates.is_empty());
        only.with_context(|| {
            format!("choose one of its templates with --template: {}", names.join(", "))
        })
    }
}

/// The end of a message that says what a file holds in place of what was wanted.
pub(crate) fn kinds(resources: &[Node]) -> String {
    let kinds: BTreeSet<_> =
        resources.iter().filter_map(|it| text_at(it, "kind")).take(20).collect();
    if kinds.is_empty() { String::new() } else { format!(", only the kinds {kinds:?}") }
}

impl Template {
    /// The only template in a file.
    pub fn find(file: &str) -> anyhow::Result<Self> {
        TemplateFile::parse(file)?.select(None)
    }

    fn bare(first_line: usize, text: &str) -> Self {
        let name = text.lines().find_map(|line| line.strip_prefix("name:")).unwrap_or_default();
        Self {
            name: name.trim().trim_matches(['"', '\'']).to_owned(),
            text: text.to_owned(),
            lines: (first_line..).take(text.lines().count().max(1)).collect(),
            is_for_cluster_api: false,
            hardware_map: None,
        }
    }

    fn embedded(resource: &Node, all: &[Node], lines: &LineMap) -> anyhow::Result<Option<Self>> {
        let place = PLACES.iter().find(|(kind, _)| text_at(resource, "kind") == Some(kind));
        let Some((kind, path)) = place else { return Ok(None) };
        let Some(node) = node_at(resource, path) else { return Ok(None) };
        let Some(text) = node.text() else {
            bail!(LineError(
                node.key_line,
                format!("{path} must be text; put a | after its colon")
            ));
        };
        let name = text_at(resource, "metadata.name").unwrap_or(kind);
        let referrer = |path| {
            all.iter().find(|other| *kind == "Template" && text_at(other, path) == Some(name))
        };
        let annotated = |other: &Node| {
            let key = "hardware.tinkerbell.org/capt-template-override";
            other.at(&["metadata", "annotations", key]).and_then(Node::text) == Some(name)
        };
        let hardware_map = referrer("spec.templateRef").map(|workflow| {
            let pairs = node_at(workflow, "spec.hardwareMap").map_or(&[][..], Node::pairs).iter();
            pairs.map(|(key, it)| (key.clone(), it.text().unwrap_or_default().to_owned())).collect()
        });
        Ok((!text.is_empty()).then(|| Self {
            name: name.to_owned(),
            text: text.to_owned(),
            lines: lines.scalar_lines(node),
            is_for_cluster_api: *kind != "Template"
                || referrer("spec.templateOverrideRef.name").is_some()
                || all.iter().any(annotated),
            hardware_map,
        }))
    }

    /// The file's line for a line of the text, counted from 0.
    pub fn file_line(&self, index: usize) -> usize {
        self.lines.get(index).or(self.lines.last()).copied().unwrap_or(1)
    }
}

/// A bare template's first line, and its text.
type Bare<'a> = (usize, &'a str);

/// A file's resources and its bare templates. A bare template is seldom YAML before it is
/// rendered, so the documents are told apart as text.
pub(crate) fn documents(file: &str) -> anyhow::Result<(Vec<Node>, Vec<Bare<'_>>)> {
    let mut starts = vec![(1, 0)];
    let mut offset = 0;
    for (index, line) in file.split_inclusive('\n').enumerate() {
        if offset > 0 && line.split_whitespace().next() == Some("---") && line.starts_with('-') {
            starts.push((index + 1, offset));
        }
        ensure!(
            index < 1_000_000 && starts.len() <= 100_000,
            "it has more than a million lines or 100,000 documents; split it"
        );
        offset += line.len();
    }
    let ends = starts.iter().skip(1).map(|(_, offset)| *offset).chain([file.len()]);
    let parts: Vec<_> =
        starts.iter().zip(ends).map(|((line, start), end)| (*line, &file[*start..end])).collect();

    let is_bare = |text: &str| has_key(text, "tasks") || has_key(text, "global_timeout");
    let is_resource = |text: &str| {
        let parses =
            || yaml::parse_first(text).ok().flatten().is_some_and(|it| it.at(&["kind"]).is_some());
        !is_bare(text)
            && (has_key(text, "apiVersion")
                || has_key(text, "kind")
                || text.contains("\"apiVersion\"")
                || parses())
    };
    let bare: Vec<_> = parts.iter().copied().filter(|(_, text)| is_bare(text)).collect();
    if bare.len() < 2 && !parts.iter().any(|(_, text)| is_resource(text)) {
        return Ok((Vec::new(), vec![(1, file)]));
    }
    let blanked = |(_, text): &Bare| {
        if is_bare(text) { "\n".repeat(text.lines().count()) } else { (*text).to_owned() }
    };
    let resources = yaml::resources(&parts.iter().map(blanked).collect::<String>())?;
    Ok((resources, bare))
}

fn has_key(text: &str, key: &str) -> bool {
    text.lines().any(|line| {
        line.split_once(':')
            .is_some_and(|(name, _)| name.trim_end().trim_matches(['"', '\'']) == key)
    })
}

/// What is at a path of keys with dots between.
pub fn node_at<'a>(node: &'a Node, path: &str) -> Option<&'a Node> {
    path.split('.').try_fold(node, |node, key| node.at(&[key]))
}

/// The scalar at a path of keys with dots between.
pub fn text_at<'a>(node: &'a Node, path: &str) -> Option<&'a str> {
    node_at(node, path)?.text()
}
