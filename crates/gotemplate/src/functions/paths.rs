//! Sprig's functions on paths, which are those of Go's `path` package and not like `std::path`'s.
//!
//! The host is taken to run on Linux, so the `os` ones use slashes too.

use super::arguments::Parameter::Text;
use super::function::Function;
use crate::error::Result;
use crate::limits::check_parse_length;

pub const FUNCTIONS: &[Function] = &[
    Function::new(&["isAbs", "osIsAbs"], &[Text], |args| Ok(args.text(0).starts_with('/').into())),
    Function::new(&["clean", "osClean"], &[Text], |args| Ok(clean(args.text(0))?.into())),
    Function::new(&["dir", "osDir"], &[Text], |args| Ok(directory(args.text(0))?.into())),
    Function::new(&["base", "osBase"], &[Text], |args| Ok(base_name(args.text(0)).into())),
    Function::new(&["ext", "osExt"], &[Text], |args| Ok(extension(args.text(0)).into())),
];

/// The shortest spelling of `path`, found without looking at any file.
fn clean(path: &str) -> Result<String> {
    check_parse_length(path)?;
    let is_absolute = path.starts_with('/');
    let mut components = Vec::new();
    for component in path.split('/') {
        match component {
            "" | "." => {}
            ".." if components.last().is_some_and(|last| *last != "..") => {
                components.pop();
            }
            // The root is its own parent.
            ".." if is_absolute => {}
            _ => components.push(component),
        }
    }
    if is_absolute {
        Ok(format!("/{}", components.join("/")))
    } else if components.is_empty() {
        Ok(".".into())
    } else {
        Ok(components.join("/"))
    }
}

/// All up to the last slash, cleaned.
fn directory(path: &str) -> Result<String> {
    check_parse_length(path)?;
    clean(path.trim_end_matches(|character| character != '/'))
}

fn base_name(path: &str) -> &str {
    if path.is_empty() {
        return ".";
    }
    path.rsplit('/').find(|component| !component.is_empty()).unwrap_or("/")
}

/// With its dot, or empty.
fn extension(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.rfind('.').map_or("", |dot| &name[dot..])
}
