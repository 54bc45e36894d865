//! Builds every file of templates/ into the command, for `tinplate new`.

use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = Path::new("../../templates");
    println!("cargo::rerun-if-changed={}", folder.display());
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
