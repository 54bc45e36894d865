//! The messages that the troubleshooting page quotes are ones that an action can print.

use std::collections::BTreeSet;
use std::path::Path;

use regex_lite::Regex;
use tinplate_rig::paths;

use crate::checkout;

/// What stands between backticks in the first column of the page's table of messages.
fn quoted_messages() -> Vec<String> {
    let page = checkout::read("docs/troubleshooting.md");
    let (_, table) = page.split_once("## By message").unwrap();
    let first_cells = table.lines().filter_map(|row| row.split('|').nth(1));
    let quotes = first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    quotes.map(str::to_owned).collect()
}

/// The folders of the actions, and of every crate that goes into one.
fn shipped_packages() -> BTreeSet<String> {
    let mut folders = BTreeSet::new();
    for action in paths::actions().unwrap() {
        let folder = format!("actions/{action}");
        let crates = checkout::all_dependencies(&folder);
        folders.extend(crates.iter().map(|name| format!("crates/{name}")));
        folders.insert(folder);
    }
    folders
}

/// The literals in the Rust files under `path`, apart from modules called `tests`.
fn literals_under(path: &Path) -> Vec<String> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        Vec::new()
    } else if path.is_dir() {
        let entries = std::fs::read_dir(path).unwrap();
        entries.flat_map(|entry| literals_under(&entry.unwrap().path())).collect()
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let source = std::fs::read_to_string(path).unwrap();
        literals_in(&source)
    } else {
        Vec::new()
    }
}

/// The tokens of Rust in which a `"` can stand. Matching them all from left to right keeps a
/// quotation mark in a comment or a character from being taken for the start of a string.
const TOKENS_WITH_QUOTES: &str = r##"(?sx)
      //[^\n]*
    | /\*.*?\*/
    | '\\?"'
    | (?<string> r\#".*?"\# | \br"[^"]*" | "(?:\\.|[^"\\])*" )
"##;

/// The string literals in `source` as they are written, up to its unit tests.
fn literals_in(source: &str) -> Vec<String> {
    let shipped = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lexer = Regex::new(TOKENS_WITH_QUOTES).unwrap();
    let strings = lexer.captures_iter(shipped).filter_map(|token| token.name("string"));
    strings.map(|string| join_lines(string.as_str())).collect()
}

/// Removes each backslash at the end of a line, and the indentation after it, as the compiler does.
fn join_lines(literal: &str) -> String {
    literal.split("\\\n").map(str::trim_start).collect()
}

#[test]
fn every_quoted_message_is_in_a_string_literal_of_an_action() {
    let mut literals = Vec::new();
    for package in shipped_packages() {
        literals.extend(literals_under(&paths::workspace(&package).join("src")));
    }
    let messages = quoted_messages();
    assert!(messages.len() > 20, "the table of messages was not found");
    // `…` stands for a part that varies, and the parts around it may be put together at run time.
    let mut missing: Vec<_> = messages.iter().flat_map(|message| message.split('…')).collect();
    missing.retain(|part| !literals.iter().any(|literal| literal.contains(part)));
    assert!(missing.is_empty(), "no action says {missing:#?}");
}

#[test]
fn comments_and_unit_tests_do_not_count_as_messages() {
    let source = r#"
/// "in a doc comment"
fn shipped() {
    // "in a comment", with a lone "
    let quote = '"'; /* "in a block comment" */
    bail!("a message with // and \" that is \
           continued");
}
#[cfg(test)]
mod tests {
    const EXPECTED: &str = "in a test";
}"#;
    assert_eq!(literals_in(source), [r#""a message with // and \" that is continued""#]);
}
