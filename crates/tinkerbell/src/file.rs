//! Finding the templates in a file.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use tinplate_yaml::{LineError, Node};

use crate::documents::{DocumentText, Documents};
use crate::lines::LineMap;
use crate::resource::{kinds_found, node_at, pairs_at, text_at};
use crate::template::Template;

/// Kubernetes stores no larger object.
const MAX_TEMPLATE_SIZE: usize = 2 << 20;
const MAX_TEMPLATES: usize = 1000;

/// On a Hardware, it names the Template that Cluster API's provider uses for that machine.
const TEMPLATE_OVERRIDE_ANNOTATION: &str = "hardware.tinkerbell.org/capt-template-override";

/// The dotted path at which a resource of this kind keeps its template, if it can have one.
pub fn template_path(kind: &str) -> Option<&'static str> {
    match kind {
        "Template" => Some("spec.data"),
        "TinkerbellMachine" | "TinkerbellCluster" => Some("spec.templateOverride"),
        "TinkerbellMachineTemplate" | "TinkerbellClusterTemplate" => {
            Some("spec.template.spec.templateOverride")
        }
        _ => None,
    }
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
        let Documents { resources, bare_templates } = Documents::parse(file)?;
        let mut templates: Vec<_> = bare_templates.into_iter().map(bare_template).collect();
        let lines = LineMap::new(file);
        for resource in &resources {
            templates.extend(embedded_template(resource, &resources, &lines)?);
            ensure!(
                templates.len() <= MAX_TEMPLATES,
                "it holds more than {MAX_TEMPLATES} templates; split it"
            );
        }
        for template in &templates {
            if template.text.len() > MAX_TEMPLATE_SIZE {
                let problem = "the template is over 2 MiB, more than Kubernetes stores";
                bail!(LineError::new(template.file_line(0), problem));
            }
        }
        templates.sort_by_key(|template| template.file_line(0));
        Ok(Self { templates, resources })
    }

    /// What to say of a file without templates.
    pub fn no_templates_message(&self) -> String {
        let kinds = kinds_found(&self.resources);
        format!("it holds no bare template, Template resource or templateOverride{kinds}")
    }

    /// The template called `name`, or without a name the only one. Copies count as one.
    pub fn select(self, name: Option<&str>) -> anyhow::Result<Template> {
        ensure!(!self.templates.is_empty(), self.no_templates_message());
        let names: Vec<_> = self.templates.iter().map(|template| template.name.clone()).collect();

        let mut candidates = self.templates;
        if let Some(name) = name {
            candidates.retain(|template| template.name == name);
        }
        candidates.dedup_by(|later, earlier| later.text == earlier.text);
        if candidates.len() != 1 {
            bail!("choose one of its templates with --template: {}", names.join(", "));
        }
        Ok(candidates.remove(0))
    }
}

impl Template {
    /// The only template in a file.
    pub fn find(file: &str) -> anyhow::Result<Self> {
        TemplateFile::parse(file)?.select(None)
    }
}

fn bare_template(document: DocumentText) -> Template {
    let DocumentText { first_line, text } = document;
    let name = text.lines().find_map(|line| line.strip_prefix("name:")).unwrap_or_default();
    // Even an empty template has a line for errors to point at.
    let line_count = text.lines().count().max(1);
    Template {
        name: name.trim().trim_matches(['"', '\'']).to_owned(),
        text: text.to_owned(),
        file_lines: (first_line..first_line + line_count).collect(),
        is_for_cluster_api: false,
        hardware_map: None,
    }
}

/// The template in `resource`, if it has one. The file's other resources tell how it is used.
fn embedded_template(
    resource: &Node,
    all_resources: &[Node],
    lines: &LineMap,
) -> Result<Option<Template>, LineError> {
    let kind = text_at(resource, "kind").unwrap_or_default();
    let Some(path) = template_path(kind) else { return Ok(None) };
    let Some(node) = node_at(resource, path) else { return Ok(None) };
    let Some(text) = node.text() else {
        let problem = format!("{path} must be text; put a | after its colon");
        return Err(LineError::new(node.key_line, problem));
    };
    if text.is_empty() {
        return Ok(None);
    }

    let name = text_at(resource, "metadata.name").unwrap_or(kind);
    let mut template = Template {
        name: name.to_owned(),
        text: text.to_owned(),
        file_lines: lines.scalar_lines(node),
        // Every kind but Template is Cluster API's own.
        is_for_cluster_api: true,
        hardware_map: None,
    };
    if kind == "Template" {
        template.is_for_cluster_api =
            all_resources.iter().any(|other| gives_template_to_cluster_api(other, name));
        template.hardware_map = workflows_hardware_map(all_resources, name);
    }
    Ok(Some(template))
}

/// Whether `resource` tells Cluster API's provider to use the Template called `template_name`.
fn gives_template_to_cluster_api(resource: &Node, template_name: &str) -> bool {
    let reference = text_at(resource, "spec.templateOverrideRef.name");
    let annotation = resource.at(&["metadata", "annotations", TEMPLATE_OVERRIDE_ANNOTATION]);
    reference == Some(template_name) || annotation.and_then(Node::text) == Some(template_name)
}

/// The `hardwareMap` of the first Workflow that runs the Template called `template_name`.
fn workflows_hardware_map(
    resources: &[Node],
    template_name: &str,
) -> Option<BTreeMap<String, String>> {
    let runs_template =
        |resource: &&Node| text_at(resource, "spec.templateRef") == Some(template_name);
    let workflow = resources.iter().find(runs_template)?;
    let mut hardware_map = BTreeMap::new();
    for (key, value) in pairs_at(workflow, "spec.hardwareMap") {
        hardware_map.insert(key.clone(), value.text().unwrap_or_default().to_owned());
    }
    Some(hardware_map)
}
