//! The action reference and the catalogue of lint and run, from each action's `--describe`.

use std::fmt::Write;
use std::process::Command;

use anyhow::{anyhow, bail, ensure};
use serde_json::{Value, json};
use tinplate_contract::{Contract, ValueKind};
use tinplate_rig::paths;
use tinplate_vm::process::output;

use crate::dist;

#[derive(clap::Args)]
pub struct Options {
    /// Change nothing, and fail if a file is stale
    #[arg(long)]
    pub check: bool,
}

const CATALOG: &str = "crates/catalog/data/actions.json";

/// Writes each action's reference page, and the catalogue.
pub fn run(options: &Options) -> anyhow::Result<()> {
    dist::build_for_tests()?;
    let mut entries = Vec::new();
    for action in paths::actions()? {
        let contract = contract_of(&action)?;
        update(&format!("docs/actions/{action}.md"), &page(&contract)?, options)?;
        entries.push(catalog_entry(&contract));
    }
    update(CATALOG, &format!("[\n{}\n]\n", entries.join(",\n")), options)
}

/// Asks the built action for its contract, and refuses one that is not complete.
fn contract_of(action: &str) -> anyhow::Result<Contract> {
    let description = output(Command::new(paths::built(action)?).arg("--describe"))?;
    let contract: Contract = serde_json::from_str(&description)?;
    contract.validate().map_err(|problem| anyhow!(problem))?;
    let mut settings = contract.settings.iter();
    if let Some(setting) = settings.find(|setting| setting.kind == ValueKind::Undeclared) {
        bail!(
            "lint cannot check {} of {action}; give it a type from tinplate_contract::values, or \
             declare its value_kind",
            setting.variable
        );
    }
    Ok(contract)
}

/// Gives the workspace's file `name` this content, or with `--check` fails unless it has it.
fn update(name: &str, content: &str, options: &Options) -> anyhow::Result<()> {
    let path = paths::workspace(name);
    if std::fs::read_to_string(&path).unwrap_or_default() != content {
        ensure!(!options.check, "{name} is stale; run `cargo xtask docs`");
        std::fs::write(path, content)?;
    }
    Ok(())
}

/// The contract without its prose, with one item to a line so that changes are easy to review.
fn catalog_entry(contract: &Contract) -> String {
    format!(
        "  {{\n    \"name\": {},\n    \"roles\": {},\n    \"constraints\": {},\n    \
         \"settings\": {}\n  }}",
        json!(contract.name),
        json!(contract.roles),
        list_of_objects(json!(contract.constraints)),
        list_of_objects(json!(contract.settings)),
    )
}

/// `list` with one object to a line. Fields that are empty or false need not be written.
fn list_of_objects(mut list: Value) -> String {
    let unset = [Value::Null, json!(false), json!([]), json!("")];
    let mut lines = Vec::new();
    for object in list.as_array_mut().into_iter().flatten() {
        if let Some(fields) = object.as_object_mut() {
            fields.retain(|key, value| key != "help" && key != "type" && !unset.contains(value));
        }
        lines.push(format!("      {object}"));
    }
    if lines.is_empty() { "[]".to_owned() } else { format!("[\n{}\n    ]", lines.join(",\n")) }
}

/// The action's reference page.
fn page(contract: &Contract) -> anyhow::Result<String> {
    let example = contract.example.as_deref().unwrap_or_default();
    // The first line is the heading that --help shows.
    let example: Vec<_> = example.lines().skip(1).map(str::trim).collect();
    let mut page = format!(
        "<!-- Written by `cargo xtask docs` from the action's own declarations. -->\n\
         # {}\n\n{}.\n\n```sh\n{}\n```\n\n\
         Each variable is also a flag: `DEST_DISK` is `--dest-disk`. \
         [Rules for all settings](../settings.md).\n\n\
         | Variable | Default | Meaning |\n|---|---|---|\n",
        contract.name,
        contract.about.as_deref().unwrap_or_default(),
        example.join("\n"),
    );
    for setting in &contract.settings {
        let default = match &setting.default {
            _ if setting.required => "required".to_owned(),
            Some(default) => format!("`{default}`"),
            None => String::new(),
        };
        let help = setting.help.as_deref().unwrap_or_default();
        writeln!(page, "| `{}` | {default} | {help}. |", setting.variable)?;
    }
    Ok(page)
}
