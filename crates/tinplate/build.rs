//! Builds every file of templates/ into the command, for `tinplate new`.

use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The link puts the files into a package. Where git makes no links, as on Windows, it is a
    // plain file, and the checkout's own folder serves.
    let folder =
        ["templates", "../../templates"].into_iter().find(|folder| Path::new(folder).is_dir());
    let folder =
        folder.ok_or("templates/ is missing; package from a checkout that has symlinks")?;
    // From src/new, since an absolute path would be stale once the checkout is moved.
    println!("cargo::rustc-env=TEMPLATES=../../{folder}");
    println!("cargo::rerun-if-changed={folder}");
    let mut templates = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".yaml")) {
            // A checkout on Windows may have CRLF.
            templates.push((name.to_owned(), fs::read_to_string(&path)?.replace("\r\n", "\n")));
        }
    }
    templates.sort();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("templates.rs"), format!("&{templates:?}"))?)
}
