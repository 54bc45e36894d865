//! Pointing apt at one release of Debian, whichever Debian or Ubuntu the host runs.

use std::path::Path;

use anyhow::Context;

use super::apt::Apt;

/// Debian 12, which the guest is made from.
pub const SUITE: &str = "bookworm";

/// The archive signing keys of Debian 12 and 13, and Debian 12's stable release key.
const KEYS: &str = "B8B80B5B623EAB6AD8775C45B7C5D7D6350947F8,\
                    04B54C3CDCA79751B16BC6B5225629DF75B188BD,\
                    4D64FEC119C2029067D6E791F8D2585B8783D481";

/// The address of a Debian mirror.
pub fn mirror() -> anyhow::Result<String> {
    if let Ok(given) = std::env::var("TINPLATE_DEBIAN_MIRROR")
        && !given.is_empty()
    {
        return Ok(given);
    }
    let advice = "cannot find a Debian mirror; set TINPLATE_DEBIAN_MIRROR to one";
    let apt_state = tempfile::tempdir().context(advice)?;
    discover(apt_state.path(), "Debian").context(advice)
}

/// An apt whose only source is `suite`, verified against [`KEYS`].
pub fn open(state: &Path, suite: &str, architecture: &'static str) -> anyhow::Result<Apt> {
    let mirror = mirror()?;

    // An Ubuntu host has no Debian keys, so they come from the mirror. That proves nothing by
    // itself: only the pinned ones among them are then believed.
    let unverified = Apt::new(&state.join("keys"))?;
    unverified.use_source(&format!("deb [trusted=yes] {mirror} {SUITE} main"))?;
    let keyring = state.join("keyring.gpg");
    let keys = unverified
        .fetch_file("debian-archive-keyring", "usr/share/keyrings/debian-archive-keyring")?;
    std::fs::write(&keyring, keys)?;

    let apt = Apt::new(&state.join(suite))?.for_architecture(architecture);
    // In a line of sources.list a space would end the path, so it is percent-encoded.
    let keyring = keyring.display().to_string().replace('%', "%25").replace(' ', "%20");
    apt.use_source(&format!("deb [signed-by={keyring},{KEYS}] {mirror} {suite} main"))?;
    Ok(apt)
}

/// The host's own source with the given label, or else the mirror that its debootstrap would use.
fn discover(state: &Path, label: &str) -> anyhow::Result<String> {
    let host = Apt::new(state)?;
    // A broken third-party source must not hide the distribution's.
    let update_result = host.run(&["update"]);
    let sources =
        host.run(&["indextargets", "--format", "$(REPO_URI)", &format!("Label: {label}")])?;
    if let Some(hosts_mirror) = sources.lines().find(|uri| !uri.starts_with("cdrom:")) {
        return Ok(hosts_mirror.to_owned());
    }

    let script = match host.fetch_file("debootstrap", "sbin/debootstrap") {
        Ok(script) => script,
        // If the update failed too, that is the likely cause.
        Err(fetch_error) => return Err(update_result.err().unwrap_or(fetch_error)),
    };
    let script = String::from_utf8_lossy(&script);
    let quoted_mirror = script
        .lines()
        .find_map(|line| line.strip_prefix("DEF_MIRROR="))
        .context("debootstrap names no default mirror")?;
    Ok(quoted_mirror.trim_matches('"').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs apt and its mirror; run `cargo xtask test`"]
    fn a_host_without_debian_sources_finds_a_mirror_and_only_pinned_keys_count() {
        let state = tempfile::tempdir().unwrap();
        let mirror = discover(&state.path().join("host"), "Another distribution").unwrap();
        let apt = open(state.path(), SUITE, "amd64").unwrap();
        let keyring = state.path().join("keyring.gpg");
        let source =
            |keys| format!("deb [signed-by={},{keys}] {mirror} {SUITE} main", keyring.display());
        apt.use_source(&source(KEYS)).unwrap();
        let fresh = Apt::new(&state.path().join("fresh")).unwrap();
        assert!(fresh.use_source(&source(&"A".repeat(40))).is_err());
    }
}
