//! Finding the template in a file.

use anyhow::bail;

use tinplate_yaml::{self as yaml, Node};

/// Where each kind of resource keeps its template.
const PLACES: [(&str, &[&str]); 4] = [
    ("Template", &["spec", "data"]),
    ("TinkerbellMachineTemplate", &["spec", "template", "spec", "templateOverride"]),
    ("TinkerbellMachine", &["spec", "templateOverride"]),
    ("TinkerbellCluster", &["spec", "templateOverride"]),
];

/// A template's text, not yet rendered.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    pub(crate) text: String,
}

impl Template {
    /// The template in a file: the bare text, a Template resource, or a Cluster API resource's
    /// `templateOverride`.
    pub fn find(file: &str) -> anyhow::Result<Self> {
        // A bare template is seldom YAML before it is rendered, so the text has to tell.
        let is_resource = file.lines().any(|line| line.starts_with("apiVersion:"))
            || serde_json::from_str::<serde_json::Value>(file)
                .is_ok_and(|it| it.get("kind").is_some());
        if !is_resource {
            return Ok(Self { text: file.to_owned() });
        }
        let resources = yaml::resources(file)?;
        let found: Vec<_> = resources.iter().filter_map(embedded).collect();
        match &found[..] {
            [] => bail!("it holds no Template resource and no templateOverride"),
            [(_, text), others @ ..] if others.iter().all(|(_, other)| other == text) => {
                Ok(Self { text: (*text).to_owned() })
            }
            _ => {
                let names: Vec<_> = found.iter().map(|(name, _)| *name).collect();
                bail!("it holds different templates ({}); give one at a time", names.join(", "))
            }
        }
    }
}

/// A resource's name and its template.
fn embedded(resource: &Node) -> Option<(&str, &str)> {
    let kind = resource.at(&["kind"])?.text()?;
    let (_, path) = PLACES.iter().find(|(known, _)| *known == kind)?;
    let name = resource.at(&["metadata", "name"]).and_then(Node::text).unwrap_or(kind);
    Some((name, resource.at(path)?.text()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_text_in_each_kind_of_file() {
        let bare = "name: {{ .a }}\n";
        for file in [
            bare,
            "apiVersion: v1\nkind: Secret\n---\napiVersion: x\nkind: Template\nspec:\n  data: |\n    name: {{ .a }}\n",
            r#"{"kind": "TinkerbellCluster", "spec": {"templateOverride": "name: {{ .a }}\n"}}"#,
        ] {
            assert_eq!(Template::find(file).unwrap().text, bare);
        }
        assert!(Template::find("apiVersion: v1\nkind: Secret").is_err());
    }
}
