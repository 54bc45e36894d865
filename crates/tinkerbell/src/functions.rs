//! The four functions that Tinkerbell adds to Go's and Sprig's.

use std::net::Ipv4Addr;

use serde_json::Value as Json;
use tinplate_gotemplate::Parameter::{Any, Int, Text};
use tinplate_gotemplate::limits::{check_parse_length, check_size};
use tinplate_gotemplate::{Arguments, ErrorKind, Function, MapType, Result, Value, json};
use tinplate_yaml::{self as yaml, Width};

pub const FUNCTIONS: &[Function] = &[
    Function::new(&["formatPartition"], &[Text, Int], format_partition),
    Function::new(&["netmaskToPrefixLength"], &[Text], netmask_to_prefix_length),
    Function::new(&["toYaml"], &[Any], to_yaml),
    Function::new(&["fromYaml"], &[Text], from_yaml),
];

/// The path of a disk's partition: `/dev/sda1`, `/dev/nvme0n1p1` or `/dev/disk/by-id/a-part1`.
fn format_partition(args: &Arguments) -> Result<Value> {
    let disk = args.text(0);
    let number = args.int(1);
    let separator = if disk.starts_with("/dev/disk/") {
        "-part"
    } else if disk.ends_with(|last: char| last.is_ascii_digit()) {
        "p"
    } else {
        ""
    };
    Ok(format!("{disk}{separator}{number}").into())
}

/// `"24"` for `255.255.255.0`. As in Go, a mask with gaps has the length 0.
fn netmask_to_prefix_length(args: &Arguments) -> Result<Value> {
    let text = args.text(0);
    let Ok(netmask) = text.parse::<Ipv4Addr>() else {
        return Err(ErrorKind::Data.error(format!("{text:?} is no IPv4 netmask")));
    };
    let bits = netmask.to_bits();
    let is_contiguous = bits.leading_ones() == bits.count_ones();
    let length = if is_contiguous { bits.count_ones() } else { 0 };
    Ok(length.to_string().into())
}

/// The value as YAML, without the last line break.
fn to_yaml(args: &Arguments) -> Result<Value> {
    let mut json = json::encode(&args[0]);
    sort_keys(&mut json);
    match yaml::to_go_string(&json, Width::Folded) {
        Ok(written) => Ok(written.strip_suffix('\n').unwrap_or(&written).into()),
        Err(error) => Err(ErrorKind::Data.error(error.to_string())),
    }
}

/// The value of the first YAML document in a text.
fn from_yaml(args: &Arguments) -> Result<Value> {
    let text = args.text(0);
    if text.is_empty() {
        return Err(ErrorKind::Data.error("the text is empty"));
    }
    check_parse_length(text)?;
    match yaml::parse_first(text) {
        Ok(Some(document)) => {
            // Its aliases are about to be written out twice: as JSON, and as the template's value.
            check_size(document.weight(), 2)?;
            Ok(json::decode(&document.to_json(), MapType::Any))
        }
        Ok(None) => Ok(Value::Nil),
        Err(error) => Err(ErrorKind::Data.error(format!("the text is not YAML: {error}"))),
    }
}

/// Puts the keys of every map in go-yaml's order.
fn sort_keys(json: &mut Json) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(sort_keys),
        Json::Object(map) => {
            let mut pairs: Vec<_> = std::mem::take(map).into_iter().collect();
            pairs.sort_by_cached_key(|(key, _)| key_parts(key));
            map.extend(pairs);
            map.values_mut().for_each(sort_keys);
        }
        _ => {}
    }
}

/// A part of a key. The derived order is go-yaml's: `eth2` before `eth10`, and letters last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum KeyPart {
    Symbol(u8),
    Number {
        length: usize,
        digits: Vec<u8>,
    },
    /// Bytes that are not ASCII count as letters.
    Letter(u8),
}

/// Splits a key into runs of digits and single other bytes.
fn key_parts(key: &str) -> Vec<KeyPart> {
    let both_digits = |left: &u8, right: &u8| left.is_ascii_digit() && right.is_ascii_digit();
    let to_part = |run: &[u8]| match run[0] {
        b'0'..=b'9' => KeyPart::Number { length: run.len(), digits: run.to_vec() },
        byte if byte.is_ascii_alphabetic() || !byte.is_ascii() => KeyPart::Letter(byte),
        byte => KeyPart::Symbol(byte),
    };
    key.as_bytes().chunk_by(both_digits).map(to_part).collect()
}
