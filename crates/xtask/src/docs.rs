//! The action reference, from what each action says of its own settings.

use std::fmt::Write;
use std::process::Command;

use anyhow::ensure;
use serde_json::Value;
use tinplate_rig::paths;
use tinplate_vm::process::output;

use crate::dist;

#[derive(clap::Args)]
pub struct Options {
    /// Change nothing, and fail if a page is stale
    #[arg(long)]
    pub check: bool,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    dist::build(&dist::Options::default())?;
    for action in paths::actions()? {
        let description = output(Command::new(paths::built(&action)?).arg("--describe"))?;
        let page = page(&serde_json::from_str(&description)?)?;
        let name = format!("docs/actions/{action}.md");
        if options.check {
            let current = std::fs::read_to_string(paths::workspace(&name)).unwrap_or_default();
            ensure!(current == page, "{name} is stale; run `cargo xtask docs`");
        } else {
            std::fs::write(paths::workspace(&name), page)?;
        }
    }
    Ok(())
}

fn page(action: &Value) -> anyhow::Result<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let example = text(&action["example"]);
    let example: Vec<_> = example.lines().skip(1).map(str::trim).collect();
    let mut page = format!(
        "<!-- Written by `cargo xtask docs` from the action's own declarations. -->\n\
         # {}\n\n{}.\n\n```sh\n{}\n```\n\n\
         Each variable is also a flag: `DEST_DISK` is `--dest-disk`. \
         [Rules for all settings](../settings.md).\n\n\
         | Variable | Default | Meaning |\n|---|---|---|\n",
        text(&action["name"]),
        text(&action["about"]),
        example.join("\n"),
    );
    for setting in action["settings"].as_array().into_iter().flatten() {
        let default = match setting["default"].as_str() {
            _ if setting["required"] == true => "required".to_owned(),
            Some(default) => format!("`{default}`"),
            None => String::new(),
        };
        writeln!(
            page,
            "| `{}` | {default} | {}. |",
            text(&setting["variable"]),
            text(&setting["help"])
        )?;
    }
    Ok(page)
}
