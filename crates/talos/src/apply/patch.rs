//! The two forms of `CONFIG_PATCH`: a patch, or a list of files.

use anyhow::Context;
use tinplate_action::redact;

use crate::access::Access;
use crate::config::MachineConfig;

/// Applies the patch that `value` is, or those that it lists as `@path` or `@URL`, in their order.
pub fn apply(config: &mut MachineConfig, value: &str, access: &Access) -> anyhow::Result<()> {
    let Some(list) = value.strip_prefix('@') else {
        // Settings are trimmed, which takes the line end that a final `|` block would keep.
        return config.patch(&format!("{value}\n"));
    };
    for source in split_sources(list) {
        let patch = access.read(source)?;
        config.patch(&patch).with_context(|| redact::url(source))?;
    }
    Ok(())
}

/// The paths and URLs in `a, @b @c`. Only an `@` after a comma or a space starts a new one, since
/// a URL may have one in `user:password@host`.
fn split_sources(list: &str) -> Vec<&str> {
    let is_separator = |c: char| c == ',' || c.is_whitespace();
    let mut sources = Vec::new();
    let mut start = 0;
    for (position, _) in list.match_indices('@') {
        let before = &list[start..position];
        if before.ends_with(is_separator) {
            sources.push(before.trim_end_matches(is_separator));
            start = position + 1;
        }
    }
    sources.push(list[start..].trim_end_matches(is_separator));
    sources
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_at_sign_after_a_separator_starts_a_source() {
        assert_eq!(
            split_sources("a b.yaml, @http://user:pass@host/c,d\n@e,"),
            ["a b.yaml", "http://user:pass@host/c,d", "e"]
        );
    }
}
