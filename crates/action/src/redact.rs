//! Forms of URLs and kernel arguments that are safe to log.

/// `url` without its credentials, query and fragment. Works on malformed URLs too.
pub fn url(url: &str) -> String {
    let (scheme, rest) = url.split_at(scheme_len(url));
    let rest = match rest.rfind('@') {
        // An unescaped password may hold `/`, `?` or `#`, so a `user:` before any path decides.
        Some(at) if has_credentials(&rest[..at]) => &rest[at + 1..],
        _ => rest,
    };
    format!("{scheme}{}", rest.split(['?', '#']).next().unwrap_or_default())
}

/// The length of a leading `scheme://`, also if a slash is missing.
fn scheme_len(url: &str) -> usize {
    let is_scheme =
        |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "+.-".contains(c));
    let rest = url.split_once(":/").filter(|(scheme, _)| is_scheme(scheme));
    rest.map_or(0, |(_, rest)| url.len() - rest.trim_start_matches('/').len())
}

/// Whether `text`, all that precedes an `@`, is user information and not a host and path.
fn has_credentials(text: &str) -> bool {
    let Some(end) = text.find(['/', '?', '#']) else { return true };
    let authority = &text[..end];
    authority.contains('@')
        || !authority.starts_with('[')
            && authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err())
}

/// One kernel argument, without its value if that may be a secret or a whole config.
pub fn kernel_argument(argument: &str) -> String {
    const PRIVATE: [&str; 8] =
        ["pass", "token", "secret", "key", "credential", "auth", "config.inline", "config.early"];
    let Some((key, value)) = argument.split_once('=') else { return argument.to_owned() };
    let lower = key.to_ascii_lowercase();
    if PRIVATE.iter().any(|word| lower.contains(word)) || value.starts_with("data:") {
        format!("{key}=<hidden>")
    } else if value.contains("://") {
        format!("{key}={}", url(value))
    } else {
        argument.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_lose_credentials_and_queries() {
        for (given, shown) in [
            ("https://u:pw@host/a.gz?Signature=x#f", "https://host/a.gz"),
            ("https://u:p/w?d@host/a.gz", "https://host/a.gz"),
            ("http://host:80/a?mail=me@example.com", "http://host:80/a"),
            ("oci://host:5000/repo@sha256:ab", "oci://host:5000/repo@sha256:ab"),
            ("oci://[::1]:5000/repo@sha256:ab", "oci://[::1]:5000/repo@sha256:ab"),
            ("http:/u:pw@host/a", "http:/host/a"),
            ("host/a?sig=x&u=http://b/c", "host/a"),
            ("u:pw@proxy:3128", "proxy:3128"),
            ("/images/disk.raw", "/images/disk.raw"),
        ] {
            assert_eq!(url(given), shown);
        }
    }

    #[test]
    fn kernel_arguments_lose_secrets() {
        for (given, shown) in [
            ("talos.config=http://h/u?token=1", "talos.config=http://h/u"),
            ("talos.config.inline=KLUv/QBY", "talos.config.inline=<hidden>"),
            ("rd.iscsi.password=x", "rd.iscsi.password=<hidden>"),
            ("console=ttyS0", "console=ttyS0"),
        ] {
            assert_eq!(kernel_argument(given), shown);
        }
    }
}
