//! YAML that may hold secrets.

use anyhow::anyhow;
pub use tinplate_yaml::{Node, Value};

/// The documents in `text`. An error gives the line, and none of the text.
pub fn parse(text: &str) -> anyhow::Result<Vec<Node>> {
    tinplate_yaml::parse(text).map_err(|error| anyhow!("it is not valid YAML: {error:#}; mend it"))
}

pub fn parse_first(text: &str) -> anyhow::Result<Option<Node>> {
    Ok(parse(text)?.into_iter().next())
}

pub fn text_at<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    node.at(&[key])?.text()
}

/// None, unless `node` is a list.
pub fn items(node: Option<&Node>) -> &[Node] {
    node.map_or(&[], Node::items)
}

/// None, unless `node` is a map.
pub fn pairs(node: Option<&Node>) -> &[(String, Node)] {
    node.map_or(&[], Node::pairs)
}
