//! Rules on Tinkerbell's resources, as the API server reads them.

use tinplate_yaml::Node;

use crate::finding::Report;
use crate::{Rule, Severity};
use tinplate_gotemplate::spelling;
use tinplate_tinkerbell::{TemplateFile, node_at, template_path, text_at};

/// The only version that Tinkerbell's controller and server read.
const SERVED: &str = "tinkerbell.org/v1alpha1";

const REFERENCES: [&str; 4] = [
    "spec.infrastructureRef",
    "spec.infrastructureTemplate",
    "spec.machineTemplate.infrastructureRef",
    "spec.template.spec.infrastructureRef",
];

pub fn check(source: &TemplateFile, report: &mut Report) {
    for resource in &source.resources {
        own_version(resource, report);
        let references = REFERENCES.iter().filter_map(|path| node_at(resource, path));
        references.chain([resource]).for_each(|object| provider_version(object, report));
        misspelt_place(resource, report);
    }
}

fn own_version(resource: &Node, report: &mut Report) {
    let Some(version) = resource.at(&["apiVersion"]) else { return };
    let (kind, given) =
        (text_at(resource, "kind").unwrap_or_default(), version.text().unwrap_or_default());
    // Other projects have kinds of these names too.
    let is_tinkerbells = match kind {
        "Template" if node_at(resource, "spec.data").is_some() => true,
        "Template" | "Hardware" | "Workflow" => given.starts_with("tinkerbell.org"),
        _ => false,
    };
    if is_tinkerbells && given != SERVED {
        report.error(
            Rule::ApiVersion,
            version.key_line,
            [
                &format!("Tinkerbell reads no {kind} of the apiVersion {given:?}"),
                "Kubernetes refuses the resource, or Tinkerbell never sees it.",
                &format!("Write {SERVED}."),
            ],
        );
    }
}

/// A template under the wrong key is found by no other rule.
fn misspelt_place(resource: &Node, report: &mut Report) {
    let place = text_at(resource, "kind").and_then(template_path);
    let Some((path, wanted)) = place.and_then(|path| path.rsplit_once('.')) else { return };
    for (key, value) in node_at(resource, path).map_or(&[][..], Node::pairs) {
        let is_known = key == wanted || key == "templateOverrideRef";
        if !is_known && spelling::closest(key, [wanted]).is_some() {
            report.error(
                Rule::UnknownField,
                value.key_line,
                [
                    &format!("{path} has no key {key:?}"),
                    "Kubernetes refuses the resource, or drops the template from it.",
                    &format!("Write {wanted}."),
                ],
            );
        }
    }
}

/// The version of a resource of Cluster API's provider, or of a reference to one.
fn provider_version(object: &Node, report: &mut Report) {
    let Some(version) = object.at(&["apiVersion"]) else { return };
    let (kind, given) =
        (text_at(object, "kind").unwrap_or_default(), version.text().unwrap_or_default());
    if kind.starts_with("Tinkerbell")
        && given.starts_with("infrastructure.cluster.x-k8s.io/v1alpha")
    {
        let is_resource = object.at(&["metadata"]).is_some();
        report.add(
            if is_resource { Severity::Error } else { Severity::Warning },
            Rule::ApiVersion,
            version.key_line,
            [
                &format!("{kind} is not served as {given}"),
                if is_resource {
                    "Kubernetes refuses the resource."
                } else {
                    "The reference works only if Cluster API rewrites it."
                },
                "Write infrastructure.cluster.x-k8s.io/v1beta1.",
            ],
        );
    }
}
