//! The Go types behind a Hardware: their field names, their zero values, and their JSON.

use std::rc::Rc;

use serde_json::Value as Json;
use tinplate_yaml::{self as yaml, LineError, Node};

use tinplate_gotemplate::spelling;
use tinplate_gotemplate::{ErrorKind, MapSchema, MapType, TemplateError, Value};

#[derive(Debug)]
pub enum Type {
    Text,
    Number,
    Flag,
    /// A pointer to a bool, which unlike a flag keeps its `false` in JSON.
    OptionalFlag,
    List(&'static Type),
    Struct(Fields),
    /// A struct that may be nil.
    Pointer(Fields),
    /// Something that `.Hardware` does not show, and whose inside is not checked.
    Other,
}

/// JSON names with their types. `json/Go` gives a Go name that is not the JSON one in CamelCase.
type Fields = &'static [(&'static str, Type)];

use Type::{Flag, List, Number, OptionalFlag, Other, Pointer, Struct, Text};

const TEXTS: Type = List(&Text);

#[rustfmt::skip]
const SYSTEM: Type = Pointer(&[
    ("slug", Text), ("distro", Text), ("version", Text), ("image_tag", Text), ("os_slug", Text),
]);

#[rustfmt::skip]
const INTERFACE: Type = Struct(&[
    ("dhcp/DHCP", Pointer(&[
        ("mac/MAC", Text), ("hostname", Text), ("domain_name", Text), ("lease_time", Number),
        ("name_servers", TEXTS), ("time_servers", TEXTS), ("arch", Text), ("uefi/UEFI", Flag),
        ("iface_name", Text), ("vlan_id/VLANID", Text), ("tftp_server_name/TFTPServerName", Text),
        ("boot_file_name", Text),
        ("classless_static_routes", List(&Struct(&[("destination_descriptor", Text), ("router", Text)]))),
        ("ip/IP", Pointer(&[("address", Text), ("netmask", Text), ("gateway", Text), ("family", Number)])),
    ])),
    ("netboot", Pointer(&[
        ("allowPXE", OptionalFlag), ("allowWorkflow", OptionalFlag),
        ("ipxe/IPXE", Pointer(&[("url/URL", Text), ("contents", Text), ("binary", Text)])),
        ("osie/OSIE", Pointer(&[("baseURL", Text), ("kernel", Text), ("initrd", Text), ("kernelParams", TEXTS)])),
        ("pxelinux/PXELINUX", Pointer(&[("config", Text)])),
        ("rpi/RPI", Pointer(&[("configTxt", Text), ("firmwarePath", Text), ("serialNum", Text)])),
    ])),
    ("isoboot", Pointer(&[("sourceISO", Text)])),
    ("disableDhcp/DisableDHCP", Flag),
]);

#[rustfmt::skip]
const STORAGE: Type = Pointer(&[
    ("disks", List(&Struct(&[
        ("device", Text), ("wipe_table", Flag),
        ("partitions", List(&Struct(&[
            ("label", Text), ("number", Number), ("size", Number), ("start", Number),
            ("type_guid/TypeGUID", Text),
        ]))),
    ]))),
    ("raid", List(&Struct(&[("name", Text), ("level", Text), ("devices", TEXTS), ("spare", Number)]))),
    ("filesystems", List(&Struct(&[("mount", Pointer(&[
        ("device", Text), ("format", Text), ("point", Text),
        ("create", Pointer(&[("force", Flag), ("options", TEXTS)])),
        ("files", List(&Struct(&[
            ("path", Text), ("contents", Text), ("mode", Number), ("uid/UID", Number), ("gid/GID", Number),
        ]))),
    ]))]))),
]);

#[rustfmt::skip]
const METADATA: Type = Pointer(&[
    ("state", Text), ("bonding_mode", Number),
    ("manufacturer", Pointer(&[("id/ID", Text), ("slug", Text)])),
    ("facility", Pointer(&[("plan_slug", Text), ("plan_version_slug", Text), ("facility_code", Text)])),
    ("custom", Pointer(&[("private_subnets", TEXTS), ("preinstalled_operating_system_version", SYSTEM)])),
    ("instance", Pointer(&[
        ("id/ID", Text), ("state", Text), ("hostname", Text), ("userdata", Text), ("tags", TEXTS),
        ("ssh_keys/SSHKeys", TEXTS), ("crypted_root_password", Text), ("allow_pxe", Flag),
        ("always_pxe", Flag), ("rescue", Flag), ("network_ready", Flag),
        ("ipxe_script_url/IpxeScriptURL", Text), ("operating_system", SYSTEM), ("storage", STORAGE),
        ("ips", List(&Struct(&[
            ("address", Text), ("netmask", Text), ("gateway", Text), ("family", Number),
            ("public", Flag), ("management", Flag),
        ]))),
    ])),
]);

#[rustfmt::skip]
pub const SPEC: Type = Struct(&[
    ("disks", List(&Struct(&[("device", Text)]))), ("interfaces", List(&INTERFACE)),
    ("metadata", METADATA), ("userData", Text), ("vendorData", Text), ("agentID", Text),
    ("auto", Other), ("bmcRef", Other), ("references", Other), ("resources", Other), ("tinkVersion", Other),
]);

#[rustfmt::skip]
pub const RESOURCE: Type = Struct(&[
    ("apiVersion", Text), ("kind", Text), ("spec", SPEC), ("status", Other),
    ("metadata", Struct(&[
        ("name", Text), ("namespace", Text), ("labels", Other), ("annotations", Other), ("uid", Text),
        ("generateName", Text), ("generation", Number), ("resourceVersion", Text), ("finalizers", Other),
        ("creationTimestamp", Text), ("ownerReferences", Other), ("managedFields", Other),
    ])),
]);

fn json_name(names: &str) -> &str {
    names.split('/').next().unwrap_or(names)
}

fn go_name(names: &str) -> String {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    names.rsplit('/').next().unwrap_or(names).split('_').map(capitalised).collect()
}

impl Type {
    fn fields(&self) -> Fields {
        match self {
            List(item) => item.fields(),
            Struct(fields) | Pointer(fields) => fields,
            _ => &[],
        }
    }

    /// The type of the field with this JSON name.
    pub fn field(&self, key: &str) -> Option<&'static Type> {
        self.fields().iter().find(|(names, _)| json_name(names) == key).map(|(_, kind)| kind)
    }

    /// The first path of Go names, from this type down, to a field called `name`.
    pub fn path_to(&self, name: &str) -> Option<String> {
        self.fields().iter().find_map(|(names, kind)| match go_name(names) {
            own if own == name => Some(format!(".{own}")),
            own => Some(format!(
                ".{own}{}{}",
                if matches!(kind, List(_)) { "[…]" } else { "" },
                kind.path_to(name)?
            )),
        })
    }

    /// Refuses what the API server would refuse of `node`, which is at `path` in the resource.
    pub fn check(&self, node: &Node, path: &str) -> Result<(), LineError> {
        let scalar = node.text().map(|_| node.to_json()).unwrap_or_default();
        let (fits, wanted) = match self {
            _ if node.is_null() => return Ok(()),
            Other => return Ok(()),
            Text => (scalar.is_string(), "text; put it in quotes"),
            Number => (
                scalar.as_f64().is_some_and(|it| it.fract() == 0.0),
                "a whole number, without quotes",
            ),
            Flag | OptionalFlag => (scalar.is_boolean(), "true or false, without quotes"),
            List(_) => (matches!(*node.value, yaml::Value::List(_)), "a list"),
            Struct(_) | Pointer(_) => (matches!(*node.value, yaml::Value::Map(_)), "a map"),
        };
        if !fits {
            return Err(LineError(node.key_line, format!("{path} must be {wanted}")));
        }
        if let List(item) = self {
            let mut items = node.items().iter().enumerate();
            return items.try_for_each(|(index, it)| item.check(it, &format!("{path}[{index}]")));
        }
        let names = self.fields().iter().map(|(names, _)| json_name(names));
        for (key, value) in node.pairs() {
            if let Some(kind) = self.field(key) {
                kind.check(value, &format!("{path}.{key}"))?;
            } else if let Some(meant) = spelling::closest(key, names.clone()) {
                // Any other unknown key may be a newer Tinkerbell's.
                return Err(LineError(
                    value.key_line,
                    format!("{path} has no field {key}; write {meant}"),
                ));
            }
        }
        Ok(())
    }

    /// The Go value that checked JSON decodes to. What is absent has its zero value.
    pub fn value(&self, json: &Json) -> Value {
        match self {
            Other => Value::Nil,
            OptionalFlag | Pointer(_) if json.is_null() => Value::Pointer(None),
            OptionalFlag => Value::Pointer(Some(Rc::new(Flag.value(json)))),
            Pointer(fields) => Value::Pointer(Some(Rc::new(Struct(fields).value(json)))),
            Text => json.as_str().unwrap_or_default().into(),
            Number => Value::Int64(json.as_i64().unwrap_or(json.as_f64().unwrap_or(0.0) as i64)),
            Flag => Value::Bool(*json == true),
            List(item) => {
                let items = json.as_array().into_iter().flatten().filter(|it| !it.is_null());
                let name = if matches!(item, Text) { "string" } else { "struct" };
                Value::List(items.map(|it| item.value(it)).collect(), name)
            }
            Struct(fields) => Value::structure(fields.iter().map(|(names, kind)| {
                (go_name(names), json_name(names), kind.value(&json[json_name(names)]))
            })),
        }
    }
}

impl MapSchema for Type {
    fn child(&self, key: &str) -> MapType {
        self.field(key).map_or(MapType::Any, |kind| MapType::Described(kind))
    }

    fn missing_key(&self, owner: &str, path: &[&str]) -> Option<TemplateError> {
        let key = path[0];
        if self.fields().is_empty() || self.field(key).is_some() {
            return None;
        }
        let names = self.fields().iter().map(|(names, _)| json_name(names));
        let advice = spelling::choices(key, names);
        Some(ErrorKind::Field.because(format!("{owner} has no field .{key}; {advice}")))
    }
}

/// The map that a template starts with.
#[derive(Debug)]
pub struct RootSchema;

impl MapSchema for RootSchema {
    fn missing_key(&self, _owner: &str, path: &[&str]) -> Option<TemplateError> {
        let key = path[0];
        // The values of a hardwareMap are strings, so a key with fields after it is none of them.
        if path.len() > 1 {
            return Some(ErrorKind::Field.because(format!(
                "a template has no .{key}; start with .Hardware, .hardware or .references, or name a \
                 hardwareMap key alone, as in .device_1"
            )));
        }
        Some(ErrorKind::MapKey.because(format!(
            "the hardwareMap has no key {key}; check its spelling, or give it with --set {key}=VALUE"
        )))
    }
}

/// The map `.references`.
#[derive(Debug)]
pub struct ReferencesSchema;

impl MapSchema for ReferencesSchema {
    fn missing_key(&self, _owner: &str, path: &[&str]) -> Option<TemplateError> {
        let key = path[0];
        Some(ErrorKind::Reference.because(format!(
            "there is no reference {key}; name it in the Hardware's spec.references, and put the \
             object in the --hardware file"
        )))
    }
}
