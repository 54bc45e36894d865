//! The action reference and lint's data, from what each action says of its own settings.

use std::fmt::Write;
use std::process::Command;

use anyhow::ensure;
use serde_json::Value;
use tinplate_rig::paths;
use tinplate_vm::process::output;

use crate::dist;

#[derive(clap::Args)]
pub struct Options {
    /// Change nothing, and fail if a file is stale
    #[arg(long)]
    pub check: bool,
}

const LINT_DATA: &str = "crates/lint/src/actions.json";

pub fn run(options: &Options) -> anyhow::Result<()> {
    dist::build_for_tests()?;
    let mut entries = Vec::new();
    for action in paths::actions()? {
        let description = output(Command::new(paths::built(&action)?).arg("--describe"))?;
        let description = serde_json::from_str(&description)?;
        update(&format!("docs/actions/{action}.md"), &page(&description)?, options)?;
        entries.push(lint_entry(&action, &description));
    }
    update(LINT_DATA, &format!("{{\n{}\n}}\n", entries.join(",\n")), options)
}

fn update(name: &str, content: &str, options: &Options) -> anyhow::Result<()> {
    let path = paths::workspace(name);
    if std::fs::read_to_string(&path).unwrap_or_default() != content {
        ensure!(!options.check, "{name} is stale; run `cargo xtask docs`");
        std::fs::write(path, content)?;
    }
    Ok(())
}

/// What lint needs of each setting, one to a line so that changes are easy to review.
fn lint_entry(action: &str, description: &Value) -> String {
    let line = |setting: &Value| {
        let fields = ["variable", "flag", "required", "type", "choices"]
            .map(|key| (key, setting[key].clone()));
        format!("    {}", Value::from_iter(fields))
    };
    let lines: Vec<_> =
        description["settings"].as_array().into_iter().flatten().map(line).collect();
    format!("  {}: [\n{}\n  ]", Value::from(action), lines.join(",\n"))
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
