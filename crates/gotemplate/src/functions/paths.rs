//! Sprig's functions on paths. Tinkerbell runs on Linux, so the `os` ones use slashes too.

use super::{Function, text};
use crate::room_to_parse;

pub const FUNCTIONS: &[Function] = &[
    ("isAbs osIsAbs", "s", |a| Ok(a.text(0).starts_with('/').into())),
    ("clean osClean", "s", |a| text(clean(room_to_parse(a.text(0))?))),
    ("dir osDir", "s", |a| text(clean(room_to_parse(a.text(0))?.trim_end_matches(|c| c != '/')))),
    ("base osBase", "s", |a| match a.text(0) {
        "" => text("."),
        path => text(path.rsplit('/').find(|part| !part.is_empty()).unwrap_or("/")),
    }),
    ("ext osExt", "s", |a| {
        let name = a.text(0).rsplit('/').next().unwrap_or_default();
        text(name.rfind('.').map_or("", |dot| &name[dot..]))
    }),
];

fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if root == "/" => {}
            _ => parts.push(part),
        }
    }
    if root.is_empty() && parts.is_empty() {
        ".".into()
    } else {
        root.to_owned() + &parts.join("/")
    }
}
