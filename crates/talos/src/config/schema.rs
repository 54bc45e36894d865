//! What a strategic merge needs to know of Talos's types.
//!
//! Talos merges typed structures, and their types say how each field is merged. These tables stand
//! in for them.

use std::fmt;

/// Fields that a patch replaces whole.
const REPLACED: [&str; 15] = [
    ".cluster.aggregatorCA",
    ".cluster.apiServer.auditPolicy",
    ".cluster.ca",
    ".cluster.etcd.ca",
    ".cluster.network.podSubnets",
    ".cluster.network.serviceSubnets",
    ".cluster.serviceAccount",
    ".machine.ca",
    "KubeAuditPolicyConfig.configuration",
    "KubeAuthenticationConfig.configuration",
    "KubeNetworkConfig.podSubnets",
    "KubeNetworkConfig.serviceSubnets",
    "NetworkRuleConfig.ingress",
    "NetworkRuleConfig.portSelector.ports",
    "RegistryTLSConfig.clientIdentity",
];

/// A list whose items are merged with those of the patch, in place of having them appended.
struct KeyedList {
    path: &'static str,
    /// Items are paired by the first of these that the patch's item has.
    keys: &'static [&'static str],
}

const KEYED_LISTS: [KeyedList; 4] = [
    KeyedList { path: ".machine.network.interfaces", keys: &["interface", "deviceSelector"] },
    KeyedList { path: ".machine.network.interfaces.vlans", keys: &["vlanId"] },
    KeyedList { path: ".cluster.apiServer.admissionControl", keys: &["name"] },
    KeyedList { path: "ExtensionServiceConfig.configFiles", keys: &["mountPath"] },
];

/// Fields that are maps of strings, with keys of the user's choice. All other maps are structures.
const STRING_MAPS: [&str; 7] =
    ["env", "extraArgs", "nodeAnnotations", "nodeLabels", "nodeTaints", "sysctls", "sysfs"];

/// A field's place: its document's kind, which is empty for the main document, then the keys that
/// lead to it, all joined by dots. Positions in lists are left out.
pub struct FieldPath(String);

impl FieldPath {
    /// The top of a document. `kind` is `None` for the main one.
    pub fn root(kind: Option<&str>) -> Self {
        Self(kind.unwrap_or_default().to_owned())
    }

    /// The path of one of this field's keys.
    pub fn join(&self, key: &str) -> Self {
        Self(format!("{}.{key}", self.0))
    }

    pub fn is_replaced_whole(&self) -> bool {
        // The second is below a registry's host name, so no table can have its whole path.
        REPLACED.contains(&self.0.as_str()) || self.0.ends_with(".tls.clientIdentity")
    }

    /// Whether an empty map or list counts as unset here.
    pub fn ignores_empty_value(&self) -> bool {
        self.0.ends_with(".auditPolicy")
    }

    /// The keys that pair this list's items; none if a patch's items are appended.
    pub fn merge_keys(&self) -> &'static [&'static str] {
        match KEYED_LISTS.iter().find(|list| list.path == self.0) {
            Some(list) => list.keys,
            None => &[],
        }
    }

    pub fn is_string_map(&self) -> bool {
        let last_key = self.0.rsplit('.').next().unwrap_or_default();
        STRING_MAPS.contains(&last_key)
    }

    /// Every part of the path is looked at, since a key in such a map may have dots in it.
    pub fn is_within_string_map(&self) -> bool {
        self.0.split('.').any(|key| STRING_MAPS.contains(&key))
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.trim_start_matches('.'))
    }
}
