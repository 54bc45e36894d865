//! Reads and checks the catalogue's two files, so that a mistake in either fails the build.

#[path = "src/data.rs"]
mod data;

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use data::CatalogData;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=data");
    let ours = serde_json::from_str(include_str!("data/actions.json")).map_err(|error| {
        format!("data/actions.json cannot be read: {error}; run `cargo xtask docs`")
    })?;
    let upstream = serde_yaml::from_str(include_str!("data/upstream.yaml"))
        .map_err(|error| format!("data/upstream.yaml cannot be read: {error}"))?;

    let data = CatalogData { ours, upstream };
    if data.ours.is_empty() || data.upstream.is_empty() {
        return Err("a file in data/ lists no action".into());
    }
    let upstream_contracts = data.upstream.iter().map(|action| &action.contract);
    for contract in data.ours.iter().chain(upstream_contracts) {
        contract.validate()?;
    }
    let output = Path::new(&env::var("OUT_DIR")?).join("catalog.json");
    Ok(fs::write(output, serde_json::to_vec(&data)?)?)
}
