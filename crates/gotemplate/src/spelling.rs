//! Guessing what a misspelt name was meant to be.

/// Longer names are not compared, since the time grows with the product of the two lengths.
const MAX_NAME_LEN: usize = 64;

/// The candidate that `name` is probably a typo for, ignoring case, underscores and dashes.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = normalize(name);
    if name.len() > MAX_NAME_LEN {
        return None;
    }
    // A few edits turn a short name into almost any other.
    let max_distance = match name.len() {
        0..=2 => 0,
        3..=5 => 1,
        _ => 2,
    };
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&name, &normalize(candidate)), candidate))
        .filter(|(distance, _)| *distance <= max_distance)
        .min()
        .map(|(_, candidate)| candidate)
}

fn normalize(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}

/// Advice that names the closest candidate, or else all of them.
pub fn choices<'a>(name: &str, candidates: impl Iterator<Item = &'a str> + Clone) -> String {
    match closest(name, candidates.clone()) {
        Some(meant) => format!("write {meant}"),
        None => format!("use one of {}", candidates.collect::<Vec<_>>().join(", ")),
    }
}
