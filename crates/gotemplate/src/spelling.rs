//! Guessing what a misspelt name was meant to be.

/// The candidate that `name` is probably a slip for, whatever its case and its underscores.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let name = Some(plain(name)).filter(|name| name.len() <= 64)?;
    let tolerance = if name.len() > 5 { 2 } else { usize::from(name.len() > 2) };
    let scored = candidates.into_iter().map(|it| (strsim::osa_distance(&name, &plain(it)), it));
    scored.filter(|(distance, _)| *distance <= tolerance).min().map(|(_, candidate)| candidate)
}

/// Advice that names the closest candidate, or else all of them.
pub fn choices<'a>(name: &str, candidates: impl Iterator<Item = &'a str> + Clone) -> String {
    match closest(name, candidates.clone()) {
        Some(meant) => format!("write {meant}"),
        None => format!("use one of {}", candidates.collect::<Vec<_>>().join(", ")),
    }
}
