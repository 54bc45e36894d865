//! The few Jinja expressions that cloud-init would have filled in from the metadata service.

use anyhow::{Context, bail};

use crate::node::Node;

/// `text` with the host name and instance ID filled in. `field` names it in errors.
pub fn resolve(text: &str, node: &Node, field: &str) -> anyhow::Result<String> {
    let unknown = || {
        format!(
            "{field} has a Jinja expression other than the host name or instance ID; write the value out"
        )
    };
    let mut parts = text.split("{{");
    let mut resolved = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (expression, rest) = part.split_once("}}").with_context(unknown)?;
        let path =
            expression.replace('[', ".").replace([']', '"', '\'', ' '], "").replace('-', "_");
        let prefixes = ["ds.meta_data.", "v1."];
        resolved += match prefixes.iter().find_map(|it| path.strip_prefix(it)).unwrap_or(&path) {
            "hostname" | "local_hostname" => (node.hostname.as_ref().map(|name| name.as_str()))
                .with_context(|| format!("{field} needs the host name; set NODE_HOSTNAME"))?,
            "instance_id" => node.instance_id.as_deref().with_context(|| {
                format!(
                    "{field} needs the instance ID; set spec.metadata.instance.id in the Hardware"
                )
            })?,
            _ => bail!(unknown()),
        };
        resolved += rest;
    }
    if text.contains("{%") { bail!(unknown()) } else { Ok(resolved) }
}
