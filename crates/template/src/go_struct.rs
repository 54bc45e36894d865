//! The Go types behind `.Hardware`: their field names, and their zero values.

use anyhow::{bail, ensure};
use serde_json::{Map, Value, json};

enum Type {
    Text,
    Number,
    Flag,
    /// A pointer to a bool, which unlike a flag keeps its `false` in JSON.
    OptionalFlag,
    List(&'static Type),
    Struct(Fields),
    /// A struct that may be nil.
    Pointer(Fields),
}

/// JSON names with their types. `json/Go` gives a Go name that is not the JSON one in CamelCase.
type Fields = &'static [(&'static str, Type)];

use Type::{Flag, List, Number, OptionalFlag, Pointer, Struct, Text};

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

const SPEC: Type = Struct(&[
    ("disks", List(&Struct(&[("device", Text)]))),
    ("interfaces", List(&INTERFACE)),
    ("metadata", METADATA),
    ("userData", Text),
    ("vendorData", Text),
]);

/// `.Hardware` for a Hardware's `spec`, from which the fields that Go would omit are removed.
pub fn hardware(spec: &mut Value) -> anyhow::Result<Value> {
    let mut hardware = convert(&SPEC, spec, "spec")?;
    for disk in hardware["Disks"].as_array_mut().into_iter().flatten() {
        *disk = disk["Device"].take();
    }
    Ok(hardware)
}

fn convert(kind: &Type, json: &mut Value, path: &str) -> anyhow::Result<Value> {
    Ok(match (kind, json) {
        (Text, Value::Null) => json!(""),
        (Number, Value::Null) => json!(0),
        (Flag, Value::Null) => json!(false),
        (List(_), Value::Null) => json!([]),
        (OptionalFlag, Value::Null) => Value::Null,
        // Like a nil pointer, an empty map is false, and stepping through it is an error.
        (Pointer(_), Value::Null) => json!({}),
        (Struct(_), Value::Null) => convert(kind, &mut json!({}), path)?,
        (Text, json) => {
            ensure!(json.is_string(), "{path} must be text; put its value in quotes");
            json.clone()
        }
        (Number, json) if json.is_i64() => json.clone(),
        (Flag | OptionalFlag, json) if json.is_boolean() => json.clone(),
        (List(item), Value::Array(items)) => (items.iter_mut().enumerate())
            .map(|(index, json)| convert(item, json, &format!("{path}[{index}]")))
            .collect::<anyhow::Result<_>>()?,
        (Struct(fields) | Pointer(fields), Value::Object(given)) => {
            let mut converted = Map::new();
            for (names, kind) in *fields {
                let (name, go_name) = names.split_once('/').unwrap_or((names, ""));
                let mut absent = Value::Null;
                let json = given.get_mut(name).unwrap_or(&mut absent);
                let value = convert(kind, json, &format!("{path}.{name}"))?;
                if value == convert(kind, &mut Value::Null, path)? {
                    given.shift_remove(name);
                }
                converted.insert(
                    if go_name.is_empty() { camel_case(name) } else { go_name.into() },
                    value,
                );
            }
            converted.into()
        }
        (Number, _) => bail!("{path} must be a whole number"),
        (Flag | OptionalFlag, _) => bail!("{path} must be true or false"),
        (List(_), _) => bail!("{path} must be a list"),
        (Struct(_) | Pointer(_), _) => bail!("{path} must be a map"),
    })
}

fn camel_case(name: &str) -> String {
    name.split('_').flat_map(|word| [word[..1].to_uppercase(), word[1..].to_owned()]).collect()
}
