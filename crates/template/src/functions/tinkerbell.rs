//! Tinkerbell's own four functions.

use std::net::Ipv4Addr;

use anyhow::Context;
use gotmpl::Value;

use super::{Function, exactly, from_json, string, text, texts, to_json, whole};
use tinplate_yaml as yaml;

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("formatPartition", format_partition),
    ("netmaskToPrefixLength", prefix_length),
    ("toYaml", |arguments| {
        let [value] = exactly(arguments)?;
        let text = yaml::to_string(&to_json(value))?;
        Ok(string(text.strip_suffix('\n').unwrap_or(&text)))
    }),
    ("fromYaml", |arguments| {
        let [text] = texts(arguments)?;
        Ok(from_json(&yaml::parse_first(text)?.context("the text is empty")?.to_json(), true))
    }),
];

fn format_partition(arguments: &[Value]) -> anyhow::Result<Value> {
    let [disk, number] = exactly(arguments)?;
    let (disk, number) = (text(disk)?, whole(number)?);
    let infix = match disk {
        _ if disk.starts_with("/dev/disk/") => "-part",
        _ if disk.ends_with(|c: char| c.is_ascii_digit()) => "p",
        _ => "",
    };
    Ok(string(format!("{disk}{infix}{number}")))
}

fn prefix_length(arguments: &[Value]) -> anyhow::Result<Value> {
    let [mask] = texts(arguments)?;
    let bits =
        mask.parse::<Ipv4Addr>().ok().with_context(|| format!("{mask:?} is no IPv4 netmask"))?;
    let bits = bits.to_bits();
    let contiguous = bits.leading_ones() == bits.count_ones();
    Ok(string(if contiguous { bits.count_ones() } else { 0 }.to_string()))
}
