//! The machine that a template is rendered for.

use anyhow::{Context, bail, ensure};
use serde_json::Value as Json;
use tinplate_yaml::{self as yaml, Node};

use crate::schema::{RESOURCE, ReferencesSchema, SPEC, Type};
use crate::source::{documents, kinds, text_at};
use tinplate_gotemplate::{MapType, Value, json};

/// A Tinkerbell Hardware resource, and the objects that it refers to.
#[derive(Clone, Debug)]
pub struct Hardware {
    /// The resource without the empty fields, which do not survive Kubernetes' JSON.
    json: Json,
    references: Json,
    /// Whether it is the built-in machine, which stands in for one that the user has not given.
    pub is_sample: bool,
}

impl Hardware {
    /// The built-in machine: one virtio disk, and an address in 192.0.2.0/24.
    pub fn sample() -> anyhow::Result<Self> {
        Ok(Self { is_sample: true, ..Self::find(include_str!("sample-hardware.yaml"))? })
    }

    /// The one Hardware resource in a file of YAML or JSON. Its references are looked for among
    /// the file's other objects.
    pub fn find(file: &str) -> anyhow::Result<Self> {
        Self::select(file, None)
    }

    /// Like [`Hardware::find`], for a file that may hold several.
    pub fn select(file: &str, name: Option<&str>) -> anyhow::Result<Self> {
        let (resources, _) = documents(file)?;
        let name_of = |node| text_at(node, "metadata.name").unwrap_or_default();
        let all: Vec<_> =
            resources.iter().filter(|it| text_at(it, "kind") == Some("Hardware")).collect();
        if all.is_empty() {
            yaml::parse(file)?;
            bail!("it holds no resource with `kind: Hardware`{}", kinds(&resources));
        }
        let chosen: Vec<_> =
            all.iter().filter(|it| name.is_none_or(|name| name == name_of(it))).collect();
        let [resource] = chosen[..] else {
            let names: Vec<_> = all.iter().map(|it| name_of(it)).collect();
            bail!("choose one of its machines with --machine: {}", names.join(", "));
        };
        let spec =
            resource.at(&["spec"]).with_context(|| resource.error("the Hardware has no spec"))?;
        SPEC.check(spec, "spec")?;
        let mut json = resource.to_json();
        let known = json::encode(&SPEC.value(&json["spec"]));
        let kept = json["spec"].as_object_mut().context("spec must be a map")?;
        kept.retain(|key, value| {
            !value.is_null() && matches!(SPEC.field(key), None | Some(Type::Other))
        });
        kept.extend(known.as_object().cloned().unwrap_or_default());
        // The API server drops what it does not know, and gives every object a namespace.
        if let Some(metadata) = json.get_mut("metadata").and_then(Json::as_object_mut) {
            let is_known = |key: &str| {
                RESOURCE.field("metadata").and_then(|metadata| metadata.field(key)).is_some()
            };
            metadata.retain(|key, value| is_known(key) && !value.is_null() && *value != "");
            metadata.entry("namespace").or_insert("default".into());
        }
        let mut references = serde_json::Map::new();
        for (name, reference) in spec.at(&["references"]).map_or(&[][..], Node::pairs) {
            let found = resources.iter().find(|object| is_meant(reference, object));
            references.extend(found.map(|object| (name.clone(), as_stored(object))));
            ensure!(references.len() <= 64, reference.error("there are more than 64 references"));
        }
        Ok(Self { json, references: references.into(), is_sample: false })
    }

    /// The text at a JSON pointer into `spec`, such as `/metadata/instance/hostname`.
    pub fn spec(&self, pointer: &str) -> Option<&str> {
        self.json["spec"].pointer(pointer)?.as_str()
    }

    fn each(&self, list: &str, pointer: &'static str) -> impl Iterator<Item = &str> + use<'_> {
        let items = self.json["spec"][list].as_array().into_iter().flatten();
        items.map(move |item| item.pointer(pointer).and_then(Json::as_str).unwrap_or_default())
    }

    /// The disks' device paths.
    pub fn disks(&self) -> Vec<&str> {
        self.each("disks", "/device").collect()
    }

    /// The same machine with these device paths as its disks.
    pub fn with_disks(&self, devices: impl Iterator<Item = String>) -> Self {
        let mut changed = self.clone();
        changed.json["spec"]["disks"] =
            devices.map(|it| serde_json::json!({"device": it})).collect();
        changed
    }

    /// The ID that the machine's agent would announce.
    pub fn agent_id(&self) -> Option<&str> {
        self.agent_ids().first().copied()
    }

    /// Without an `agentID` it is the MAC of whichever interface netboots.
    pub fn agent_ids(&self) -> Vec<&str> {
        let macs = || self.each("interfaces", "/dhcp/mac").filter(|mac| !mac.is_empty()).collect();
        self.spec("/agentID").map_or_else(macs, |id| vec![id])
    }

    /// `.Hardware`, `.hardware` and `.references`. They are made anew, as a template may change them.
    pub(crate) fn template_data(&self) -> [(&'static str, Value); 3] {
        let spec = &self.json["spec"];
        let shown = [
            ("Interfaces", "interfaces"),
            ("Metadata", "metadata"),
            ("UserData", "userData"),
            ("VendorData", "vendorData"),
        ];
        let shown = shown.map(|(name, key)| match SPEC.field(key) {
            Some(kind) => (name, kind.value(&spec[key])),
            _ => (name, Value::Nil),
        });
        let members = [("Disks", Value::texts(self.disks()))].into_iter().chain(shown);
        [
            ("Hardware", Value::structure(members.map(|(name, it)| (name.to_owned(), name, it)))),
            ("hardware", json::decode(&self.json, MapType::Described(&RESOURCE))),
            ("references", json::decode(&self.references, MapType::Described(&ReferencesSchema))),
        ]
    }
}

/// Whether `object` is what an entry of `spec.references` names.
fn is_meant(reference: &Node, object: &Node) -> bool {
    let wanted = |key| text_at(reference, key).unwrap_or_default();
    let kind = text_at(object, "kind").unwrap_or_default().to_lowercase();
    let plurals = [
        format!("{kind}s"),
        format!("{kind}es"),
        format!("{}ies", kind.trim_end_matches('y')),
        kind,
    ];
    let group =
        text_at(object, "apiVersion").and_then(|it| it.split_once('/')).map_or("", |it| it.0);
    text_at(object, "metadata.name") == Some(wanted("name"))
        && text_at(object, "metadata.namespace").is_none_or(|it| it == wanted("namespace"))
        && plurals.contains(&wanted("resource").to_lowercase())
        && group == wanted("group")
}

/// The API server moves a Secret's `stringData` into `data`, as base64.
fn as_stored(object: &Node) -> Json {
    let mut json = object.to_json();
    if json["kind"] == "Secret" && (json["data"].is_object() || json["data"].is_null()) {
        for (key, value) in object.at(&["stringData"]).map_or(&[][..], Node::pairs) {
            json["data"][key] =
                data_encoding::BASE64.encode(value.text().unwrap_or_default().as_bytes()).into();
        }
        json.as_object_mut().and_then(|it| it.shift_remove("stringData"));
    }
    json
}
