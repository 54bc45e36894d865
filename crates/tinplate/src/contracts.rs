//! The contracts of the user's own actions.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use tinplate_catalog::Catalog;

use crate::input;

#[derive(clap::Args)]
#[group(id = "contracts")]
pub struct Options {
    /// What an action of your own prints for --describe, so that it is treated like tinplate's;
    /// may be repeated
    #[arg(long, value_name = "FILE")]
    contract: Vec<PathBuf>,
}

impl Options {
    /// The built-in catalogue, with the user's actions added.
    pub fn catalog(&self) -> anyhow::Result<Catalog> {
        let mut catalog = Catalog::built_in().clone();
        for path in &self.contract {
            input::read(path)
                .and_then(|description| catalog.add(&description).map_err(|why| anyhow!(why)))
                .with_context(|| format!("--contract {}", input::name(path)))?;
        }
        Ok(catalog)
    }
}
