//! Every test, with all that it needs.

use tinplate_rig::{Tools, talos};

use crate::{cargo, demo, docs, show};

#[derive(clap::Args)]
pub struct Options {
    /// Run only the tests whose names hold one of these, and not the demo
    filters: Vec<String>,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    Tools::all()?;
    // This builds the actions and their images on the way.
    docs::run(&docs::Options { check: true })?;
    demo::build_programs()?;
    talos::image()?;
    let mut tests =
        cargo(&["test", "--locked", "--workspace", "--no-fail-fast", "--", "--include-ignored"]);
    show(tests.args(&options.filters))?;
    if options.filters.is_empty() {
        demo::provision(&demo::Options::default())?;
    }
    Ok(())
}
