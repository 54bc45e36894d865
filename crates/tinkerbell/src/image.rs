//! Container images: their names, and whose they are.

use std::sync::LazyLock;

use regex_lite::Regex;

/// Docker's limit on the registry and the repository together.
const MAX_NAME_LEN: usize = 255;
const MAX_TAG_LEN: usize = 128;
/// No valid reference is as long as this, so such text is not matched against the grammar.
const MAX_REFERENCE_LEN: usize = 1024;

/// Whose an action's image is, with the action's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ImageOrigin<'a> {
    /// A name that ends in `tinplate/<action>`, under any registry and tag.
    Tinplate(&'a str),
    /// One of Tinkerbell's actions or waitdaemon: in its current or retired namespace, in a mirror
    /// that keeps the path, in EKS Anywhere's build, or by its bare name.
    Upstream(&'a str),
    /// Anyone else's, or no valid reference.
    Other,
}

/// The actions that Tinkerbell publishes, and waitdaemon, which its templates often use.
const UPSTREAM_ACTIONS: [&str; 13] = [
    "archive2disk",
    "cexec",
    "grub2disk",
    "image2disk",
    "kexec",
    "oci2disk",
    "qemuimg2disk",
    "reboot",
    "rootio",
    "slurp",
    "syslinux",
    "waitdaemon",
    "writefile",
];

impl<'a> ImageOrigin<'a> {
    /// Tells by the reference alone.
    pub fn of(image: &'a str) -> Self {
        let Some(reference) = ImageReference::parse(image) else { return Self::Other };
        let Some((&name, namespace)) = reference.path.split_last() else { return Self::Other };
        if namespace.last() == Some(&"tinplate") {
            return Self::Tinplate(name);
        }
        let is_in_upstream_namespace = matches!(
            namespace,
            [.., "tinkerbell", "actions" | "hub"] | [.., "tinkerbell-actions" | "embedded"]
        );
        let is_bare_name = reference.registry.is_none() && namespace.is_empty();
        // waitdaemon is published outside Tinkerbell's namespaces, and its name is distinctive.
        let is_upstream_path = is_in_upstream_namespace || is_bare_name || name == "waitdaemon";
        if is_upstream_path && UPSTREAM_ACTIONS.contains(&name) {
            Self::Upstream(name)
        } else {
            Self::Other
        }
    }

    /// The action's name, unless the image is someone else's.
    pub fn name(self) -> Option<&'a str> {
        match self {
            Self::Tinplate(name) | Self::Upstream(name) => Some(name),
            Self::Other => None,
        }
    }
}

/// Whether Docker, and so Tinkerbell, takes `image` as the name of an image.
pub fn is_image_reference(image: &str) -> bool {
    ImageReference::parse(image).is_some()
}

/// A Docker reference in its parts.
#[derive(Debug, Default)]
pub struct ImageReference<'a> {
    /// The host and any port, if the reference names one.
    pub registry: Option<&'a str>,
    /// The repository's name, split at its slashes.
    pub path: Vec<&'a str>,
    /// Without its colon.
    pub tag: Option<&'a str>,
    /// As `sha256:…`.
    pub digest: Option<&'a str>,
}

/// Docker's grammar for a reference: `[host[:port]/]path[:tag][@digest]`.
#[expect(clippy::expect_used, reason = "the pattern is constant, and tests use it")]
static GRAMMAR: LazyLock<Regex> = LazyLock::new(|| {
    let dns_label = "[a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*";
    let ipv6_address = r"\[[a-fA-F0-9:]+\]";
    let registry = format!(r"(?:{dns_label}(?:\.{dns_label})*|{ipv6_address})(?::\d+)?");
    let component = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    let name = format!("(?:{registry}/)?{component}(?:/{component})*");
    let tag = r"\w[\w.-]*";
    let digest = "sha256:[a-f0-9]{64}|sha384:[a-f0-9]{96}|sha512:[a-f0-9]{128}";
    let reference = format!("^(?<name>{name})(?::(?<tag>{tag}))?(?:@(?<digest>{digest}))?$");
    Regex::new(&reference).expect("a valid pattern")
});

impl<'a> ImageReference<'a> {
    /// `None` if Docker would refuse it.
    pub fn parse(image: &'a str) -> Option<Self> {
        if image.len() >= MAX_REFERENCE_LEN {
            return None;
        }
        let captures = GRAMMAR.captures(image)?;
        let part = |group: &str| captures.name(group).map(|found| found.as_str());
        let name = part("name")?;
        let tag = part("tag");
        if name.len() > MAX_NAME_LEN || tag.is_some_and(|tag| tag.len() > MAX_TAG_LEN) {
            return None;
        }
        let mut path: Vec<_> = name.split('/').collect();
        let has_registry = path.len() > 1 && is_registry(path[0]);
        let registry = if has_registry { Some(path.remove(0)) } else { None };
        Some(Self { registry, path, tag, digest: part("digest") })
    }
}

/// Whether Docker takes the first component of a name for a host, and not for a user of Docker Hub.
fn is_registry(component: &str) -> bool {
    component == "localhost"
        || component.contains(['.', ':'])
        || component.contains(char::is_uppercase)
}

#[cfg(test)]
mod tests {
    use super::ImageOrigin::{Other, Tinplate, Upstream};
    use super::*;

    #[test]
    fn ours_are_known_under_any_registry_and_upstreams_by_their_paths() {
        let pinned = format!("tinplate/kexec:1@sha256:{}", "0".repeat(64));
        for (image, origin) in [
            ("[2001:db8::1]:5000/a/b/tinplate/kexec:v1", Tinplate("kexec")),
            ("quay.io/tinkerbell/actions/tinplate/kexec", Tinplate("kexec")),
            (&pinned, Tinplate("kexec")),
            ("quay.io/tinkerbell/actions/kexec:latest", Upstream("kexec")),
            ("mirror.example.com/quay/tinkerbell-actions/cexec:v1.0.0", Upstream("cexec")),
            ("127.0.0.1/embedded/reboot", Upstream("reboot")),
            ("ghcr.io/anyone/waitdaemon:0.4.3", Upstream("waitdaemon")),
            ("writefile:v1.0.0", Upstream("writefile")),
            ("example.com/mine/kexec", Other),
            ("127.0.0.1/embedded/alpine", Other),
            ("tinplate/Kexec", Other),
            ("tinplate/kexec@sha256:0", Other),
        ] {
            assert_eq!(ImageOrigin::of(image), origin, "{image}");
        }
    }
}
