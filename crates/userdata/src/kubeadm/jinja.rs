//! The few Jinja expressions that cloud-init would have filled in from the metadata service.

use anyhow::{Context, bail, ensure};

use crate::node::NodeConfig;

/// `text` with the host name and the instance ID filled in. `field` names it in errors.
pub fn render(text: &str, node: &NodeConfig, field: &str) -> anyhow::Result<String> {
    let mut pieces = text.split("{{");
    let mut rendered = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (expression, rest) = piece.split_once("}}").with_context(|| unsupported(field))?;
        rendered += evaluate(expression, node, field)?;
        rendered += rest;
    }
    let has_statement = text.contains("{%");
    ensure!(!has_statement, unsupported(field));
    Ok(rendered)
}

/// The value of what stands between `{{` and `}}`.
fn evaluate<'a>(expression: &str, node: &'a NodeConfig, field: &str) -> anyhow::Result<&'a str> {
    match variable_name(expression).as_str() {
        "hostname" | "local_hostname" => match &node.hostname {
            Some(hostname) => Ok(hostname.as_str()),
            None => bail!("{field} needs the host name; set NODE_HOSTNAME"),
        },
        "instance_id" => node.instance_id.as_deref().with_context(|| {
            format!("{field} needs the instance ID; set spec.metadata.instance.id in the Hardware")
        }),
        _ => bail!(unsupported(field)),
    }
}

/// Reduces the spellings of one variable to one name. Both `ds.meta_data["instance-id"]` and
/// `v1.instance_id` give `instance_id`.
fn variable_name(expression: &str) -> String {
    let with_dots = expression.replace('[', ".").replace([']', '"', '\'', ' '], "");
    let path = with_dots.replace('-', "_");
    let name = path.strip_prefix("ds.meta_data.").or(path.strip_prefix("v1."));
    name.unwrap_or(&path).to_owned()
}

fn unsupported(field: &str) -> String {
    format!(
        "{field} has a Jinja expression other than the host name or instance ID; write the value out"
    )
}
