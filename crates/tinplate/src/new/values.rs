//! Checking the values that `new` is given.

use ipnet::IpNet;
use tinplate_lint::is_checksum;
use tinplate_tinkerbell::is_image_reference;

use super::Label;
use crate::input;

type Checked<T = String> = Result<T, &'static str>;

fn is_made_of(text: &str, marks: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// Kubernetes' rule for names and labels.
fn is_word(text: &str, marks: &str, longest: usize) -> bool {
    is_made_of(text, marks)
        && text.len() <= longest
        && text.trim_matches(|c| marks.contains(c)) == text
}

fn checked(text: &str, is_valid: bool, advice: &'static str) -> Checked {
    if is_valid { Ok(text.to_owned()) } else { Err(advice) }
}

pub fn registry(text: &str) -> Checked {
    let text = text.trim_end_matches('/');
    let text = text.strip_suffix("/tinplate").unwrap_or(text);
    let is_valid = is_image_reference(&format!("{text}/tinplate/kexec"));
    checked(text, is_valid, "write a host and an optional lower-case path, without https://")
}

pub fn tag(text: &str) -> Checked {
    let is_valid = is_made_of(text, "._-") && is_image_reference(&format!("kexec:{text}"));
    checked(text, is_valid, concat!("write an image tag, such as ", env!("CARGO_PKG_VERSION")))
}

pub fn image_url(text: &str) -> Checked {
    let is_valid =
        ["http://", "https://", "oci://", "/"].iter().any(|start| text.starts_with(start));
    checked(text, is_valid, "write an http://, https:// or oci:// URL, or a path in the container")
}

pub fn checksum(text: &str) -> Checked {
    checked(
        text,
        is_checksum(text) || image_url(text).is_ok(),
        "write sha256: and 64 hex digits, sha512: and 128, or the URL of a sums file",
    )
}

/// The service's base, which is also taken from the whole URL of the user data.
pub fn metadata_url(text: &str) -> Checked {
    let text =
        text.trim_end_matches('/').trim_end_matches("/user-data").trim_end_matches("/2009-04-04");
    let rest = text.strip_prefix("http://").or(text.strip_prefix("https://")).unwrap_or_default();
    let is_valid =
        is_made_of(rest, "-._~:/[]%") && !rest.starts_with(['/', ':']) && !rest.ends_with(':');
    checked(text, is_valid, "write it as in http://192.0.2.1:7080, with no user, query or spaces")
}

pub fn version(text: &str) -> Checked {
    let text = text.strip_prefix('v').unwrap_or(text);
    let numbers: Vec<_> = text.split('-').next().unwrap_or(text).split('.').collect();
    let is_valid = numbers.len() == 3
        && numbers.iter().all(|it| it.parse::<u16>().is_ok())
        && is_made_of(text, ".-");
    checked(&format!("v{text}"), is_valid, "write a release with three numbers, such as v1.12.6")
}

/// Short enough for `-control-plane` to be added, and the whole still to be a label's value.
pub fn name(text: &str) -> Checked {
    let is_valid = is_word(text, "-", 49) && text == text.to_lowercase();
    checked(text, is_valid, "use up to 49 lower-case letters, digits and inner dashes")
}

pub fn interface(text: &str) -> Checked {
    checked(text, is_word(text, "-_.", 63), "write an interface's name, such as eth0")
}

pub fn label(text: &str) -> Checked<Label> {
    let (key, value) = input::pair(text)?;
    let (prefix, name) = key.split_once('/').unwrap_or(("a", &key));
    let is_prefix =
        prefix.split('.').all(|it| is_word(it, "-", 63)) && prefix == prefix.to_lowercase();
    let is_valid =
        is_prefix && is_word(name, "-_.", 63) && (value.is_empty() || is_word(&value, "-_.", 63));
    checked(text, is_valid, "write one Kubernetes label, such as example.com/rack=7")
        .map(|_| (key, value))
}

pub fn network(text: &str) -> Checked<IpNet> {
    let network = text.parse::<IpNet>().ok().filter(|it| it.prefix_len() > 0);
    network.ok_or("write a network, such as 10.244.0.0/16")
}
