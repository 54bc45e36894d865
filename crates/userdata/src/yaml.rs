//! Reading the YAML of users and images, which may hold secrets.
//!
//! The text is parsed by `tinplate_yaml`, which reads YAML 1.1 as cloud-init and kubeadm do, and
//! whose errors quote none of it. serde_yaml then fills the structs from the parsed document.

use anyhow::Context;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_yaml::{Mapping, Value};
use tinplate_action::Advise;
use tinplate_yaml::Node;

/// The documents in `text`, as a Go program reads them. An error gives the line, and none of the
/// text.
pub fn parse(text: &str) -> anyhow::Result<Vec<Node>> {
    tinplate_yaml::parse(text).context("it is not valid YAML").advise("mend it")
}

/// The first document in `text`. The later ones must be valid too.
pub fn parse_first(text: &str) -> anyhow::Result<Option<Node>> {
    Ok(parse(text)?.into_iter().next())
}

/// The scalar under `key`, unless it is absent or null.
pub fn text_at<'a>(map: &'a Node, key: &str) -> Option<&'a str> {
    map.at(&[key])?.text()
}

/// Reads a parsed document into a struct. Each field of the struct should be [`lenient`], since one
/// that cannot be read leaves the whole struct empty.
pub fn deserialize<T: DeserializeOwned + Default>(document: &Node) -> T {
    from_value_or_default(to_value(document))
}

/// For `deserialize_with`: a value of the wrong shape, such as text where a list belongs, counts as
/// absent. The caller then reports what is missing. serde's own error would quote the value.
pub fn lenient<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    Value::deserialize(deserializer).map(from_value_or_default)
}

/// Like [`lenient`], for a list. An item of the wrong shape is empty, and the other items stay.
pub fn lenient_list<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    let items: Vec<Value> = lenient(deserializer)?;
    Ok(items.into_iter().map(from_value_or_default).collect())
}

fn from_value_or_default<T: DeserializeOwned + Default>(value: Value) -> T {
    serde_yaml::from_value(value).unwrap_or_default()
}

/// Every scalar but null becomes text as it is spelt, so that a user's `no` or `1.10` stays that.
fn to_value(node: &Node) -> Value {
    match &*node.value {
        tinplate_yaml::Value::Scalar { .. } if node.is_null() => Value::Null,
        tinplate_yaml::Value::Scalar { text, .. } => Value::String(text.clone()),
        tinplate_yaml::Value::List(items) => items.iter().map(to_value).collect(),
        tinplate_yaml::Value::Map(pairs) => {
            let mut mapping = Mapping::new();
            for (key, value) in pairs {
                mapping.insert(key.as_str().into(), to_value(value));
            }
            Value::Mapping(mapping)
        }
    }
}

/// For `#[serde(flatten)]`: the fields for which a struct has no name, in the document's order.
#[derive(Default, Deserialize)]
pub struct OtherFields(Mapping);

impl OtherFields {
    /// Leaves out the fields that are null or empty, since those ask for nothing.
    pub fn names_of_set_fields(&self) -> impl Iterator<Item = &str> {
        let set_fields = self.0.iter().filter(|(_, value)| !is_empty(value));
        set_fields.filter_map(|(name, _)| name.as_str())
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Sequence(items) => items.is_empty(),
        Value::Mapping(fields) => fields.is_empty(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Sample {
        #[serde(deserialize_with = "lenient_list")]
        words: Vec<String>,
        #[serde(deserialize_with = "lenient")]
        name: Option<String>,
        #[serde(flatten)]
        other: OtherFields,
    }

    fn read(text: &str) -> Sample {
        deserialize(&parse(text).unwrap()[0])
    }

    #[test]
    fn scalars_keep_their_spelling() {
        let sample = read("words: [no, true, 0123, 1.10, 52:54:00:12:34:56]");
        assert_eq!(sample.words, ["no", "true", "0123", "1.10", "52:54:00:12:34:56"]);
    }

    #[test]
    fn a_field_of_the_wrong_shape_is_empty_and_the_others_stay() {
        let sample = read("{words: hunter2, name: a}");
        assert!(sample.words.is_empty());
        assert_eq!(sample.name.as_deref(), Some("a"));
    }

    #[test]
    fn an_item_of_the_wrong_shape_is_empty_and_the_others_stay() {
        assert_eq!(read("words: [a, [b], ~, c]").words, ["a", "", "", "c"]);
    }

    #[test]
    fn other_fields_are_named_in_order_unless_they_are_empty() {
        let sample = read("{z: 1, name: a, b: ~, c: '', d: [], e: {}, a: [1]}");
        assert_eq!(sample.other.names_of_set_fields().collect::<Vec<_>>(), ["z", "a"]);
    }
}
