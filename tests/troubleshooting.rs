//! The messages that the troubleshooting page quotes.

use std::path::Path;

use tinplate_rig::paths;

/// The code under `path`, without its tests and with its continued strings joined.
fn code(path: &Path) -> String {
    if let Ok(entries) = std::fs::read_dir(path) {
        return entries.map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = std::fs::read_to_string(path).unwrap();
    let shipped = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    shipped.split("\\\n").map(str::trim_start).collect()
}

#[test]
fn the_code_has_every_message_that_is_quoted() {
    let actions = paths::actions().unwrap().into_iter().map(|name| format!("actions/{name}"));
    let crates = ["action", "boot", "disk", "fetch", "imaging", "talos", "userdata"];
    let packages = actions.chain(crates.map(|name| format!("crates/{name}")));
    let code: String = packages.map(|it| code(&paths::workspace(&it).join("src"))).collect();

    let page = std::fs::read_to_string(paths::workspace("docs/troubleshooting.md")).unwrap();
    let rows = page.split_once("## By message").unwrap().1.lines();
    let cells = rows.filter_map(|row| row.split('|').nth(1));
    let quotes: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    assert!(quotes.len() > 20);
    for part in quotes.iter().flat_map(|quote| quote.split('…')) {
        assert!(code.contains(part), "no action says {part:?}");
    }
}
