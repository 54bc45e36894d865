//! The template and the machine that a command is given.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tinplate_action::document;
use tinplate_template::{Hardware, Template, Workflow};

#[derive(clap::Args)]
pub struct Input {
    /// A bare template, a Template resource, or a resource with a templateOverride; - is stdin
    file: PathBuf,
    /// A Hardware resource, in place of the built-in sample machine
    #[arg(long, value_name = "FILE")]
    hardware: Option<PathBuf>,
    /// A key of the Workflow's hardwareMap; device_1 is the machine's agent ID unless it is set
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write KEY=VALUE")
}

impl Input {
    pub fn render(&self) -> anyhow::Result<(Workflow, Hardware)> {
        self.render_with(Ok)
    }

    /// Renders for the machine that `change` makes of the given one.
    pub fn render_with(
        &self,
        change: impl FnOnce(Hardware) -> anyhow::Result<Hardware>,
    ) -> anyhow::Result<(Workflow, Hardware)> {
        let hardware = match &self.hardware {
            Some(path) => with_text(path, Hardware::find)?,
            None => Hardware::sample()?,
        };
        let hardware = change(hardware)?;
        let workflow =
            with_text(&self.file, |text| Template::find(text)?.render(&hardware, &self.set))?;
        Ok((workflow, hardware))
    }
}

fn with_text<T>(path: &Path, parse: impl FnOnce(&str) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let text = match path.to_str() {
        Some("-") => document::read(std::io::stdin()),
        _ => File::open(path).map_err(Into::into).and_then(document::read),
    };
    text.and_then(|text| parse(&text)).with_context(|| path.display().to_string())
}
