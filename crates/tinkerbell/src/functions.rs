//! Tinkerbell's own four functions.

use std::net::Ipv4Addr;

use tinplate_yaml as yaml;

use tinplate_gotemplate::MapType;
use tinplate_gotemplate::functions::{Function, refuse, text};
use tinplate_gotemplate::{Value, json, room, room_to_parse};

pub const FUNCTIONS: &[Function] = &[
    ("formatPartition", "si", |a| {
        let infix = match a.text(0) {
            disk if disk.starts_with("/dev/disk/") => "-part",
            disk if disk.ends_with(|c: char| c.is_ascii_digit()) => "p",
            _ => "",
        };
        text(format!("{}{infix}{}", a.text(0), a.int(1)))
    }),
    ("netmaskToPrefixLength", "s", |a| match a.text(0).parse().map(Ipv4Addr::to_bits) {
        Ok(bits) if bits.leading_ones() == bits.count_ones() => text(bits.count_ones().to_string()),
        Ok(_) => text("0"),
        Err(_) => refuse(format!("{:?} is no IPv4 netmask", a.text(0))),
    }),
    ("toYaml", "a", |a| {
        let mut json = json::encode(&a[0]);
        sort_keys(&mut json);
        match yaml::to_go_string(&json, yaml::Width::Folded) {
            Ok(written) => text(written.strip_suffix('\n').unwrap_or(&written)),
            Err(error) => refuse(error.to_string()),
        }
    }),
    ("fromYaml", "s", |a| match yaml::parse_first(room_to_parse(a.text(0))?) {
        Ok(Some(document)) => {
            room(document.weight(), 2)?;
            Ok(json::decode(&document.to_json(), MapType::Any))
        }
        Ok(None) if a.text(0).is_empty() => refuse("the text is empty"),
        Ok(None) => Ok(Value::Nil),
        Err(error) => refuse(format!("the text is not YAML: {error}")),
    }),
];

/// go-yaml's order, in which `eth2` comes before `eth10`, and letters after all else.
fn sort_keys(json: &mut serde_json::Value) {
    let order = |key: &str| {
        let runs =
            key.as_bytes().chunk_by(|left, right| left.is_ascii_digit() && right.is_ascii_digit());
        let rank = |run: &[u8]| {
            let digits = if run[0].is_ascii_digit() { run.len() } else { 0 };
            (run[0].is_ascii_alphabetic() || !run[0].is_ascii(), digits, run.to_vec())
        };
        runs.map(rank).collect::<Vec<_>>()
    };
    if let Some(map) = json.as_object_mut() {
        let mut pairs: Vec<_> = std::mem::take(map).into_iter().collect();
        pairs.sort_by_cached_key(|(key, _)| order(key));
        map.extend(pairs);
        map.values_mut().for_each(sort_keys);
    }
    json.as_array_mut().into_iter().flatten().for_each(sort_keys);
}
