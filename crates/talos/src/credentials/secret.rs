//! A talosconfig as a Kubernetes Secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use tinplate_yaml::{Width, to_go_string};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Secret<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: Metadata<'a>,
    r#type: &'a str,
    data: Data,
}

#[derive(Serialize)]
struct Metadata<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
}

#[derive(Serialize)]
struct Data {
    /// In base64.
    talosconfig: String,
}

/// The YAML of a Secret that holds `talosconfig` under the key of that name.
pub fn manifest(name: &str, namespace: Option<&str>, talosconfig: &str) -> anyhow::Result<String> {
    let secret = Secret {
        api_version: "v1",
        kind: "Secret",
        metadata: Metadata { name, namespace },
        r#type: "Opaque",
        data: Data { talosconfig: BASE64_STANDARD.encode(talosconfig) },
    };
    // serde_yaml would leave a name such as `no` or `on` unquoted, and Kubernetes reads those as
    // booleans.
    to_go_string(&serde_json::to_value(secret)?, Width::Unlimited)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_kubernetes_would_read_as_a_boolean_is_quoted() {
        let expected = r#"apiVersion: v1
kind: Secret
metadata:
  name: talosconfig
  namespace: "no"
type: Opaque
data:
  talosconfig: Y29udGV4dDogYQ==
"#;
        assert_eq!(manifest("talosconfig", Some("no"), "context: a").unwrap(), expected);
    }

    #[test]
    fn an_unset_namespace_is_left_out() {
        assert!(!manifest("talosconfig", None, "context: a").unwrap().contains("namespace"));
    }
}
