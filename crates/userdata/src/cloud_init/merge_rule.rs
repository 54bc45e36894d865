//! The `merge_how` of a cloud-config, which says how it is merged with those that were read before.
//!
//! A rule names a merger for each type of value, with its settings. It is either text, such as
//! `list(append)+dict(replace)`, or a list, such as `[{name: dict, settings: [replace]}]` or
//! `[[dict, replace]]`.

use tinplate_yaml::Node;

/// The rule of `config`, under either of its names.
pub fn find(config: &Node) -> Option<&Node> {
    config.at(&["merge_how"]).or(config.at(&["merge_type"]))
}

/// Whether cloud-init has every merger that `rule` names.
pub fn has_only_known_mergers(rule: &Node) -> bool {
    if let Some(text) = rule.text() {
        let text = text.to_lowercase();
        let mut calls = text.split('+').map(str::trim).filter(|call| !call.is_empty());
        return calls.all(|call| name_in_call(call).is_some_and(is_known_merger));
    }
    let is_map = !rule.pairs().is_empty();
    !is_map && rule.items().iter().all(|entry| name_in_entry(entry).is_some_and(is_known_merger))
}

fn is_known_merger(name: &str) -> bool {
    matches!(name, "dict" | "list" | "str")
}

/// The `list` of `list(append)`.
fn name_in_call(call: &str) -> Option<&str> {
    let (name, rest) = call.split_once('(')?;
    rest.ends_with(')').then_some(name)
}

/// The `list` of `{name: list, settings: [append]}` or of `[list, append]`.
fn name_in_entry(entry: &Node) -> Option<&str> {
    let has_settings = entry.pairs().iter().any(|(key, _)| key == "settings");
    let name = if has_settings { entry.at(&["name"]) } else { entry.items().first() };
    name?.text()
}

/// Whether `rule` has a map's values replace those that are set already.
pub fn replaces_values(rule: &Node) -> bool {
    // As JSON, every form of the rule has the merger's name and then its settings.
    let text = rule.to_json().to_string().to_lowercase();
    text.split("dict").skip(1).any(|after_name| {
        // The settings end with the call, or with the list that holds them.
        let settings = after_name.split([')', ']']).next().unwrap_or_default();
        settings.replace("no_replace", "").contains("replace")
    })
}
