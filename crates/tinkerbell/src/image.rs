//! Container images: their names, and whose they are.

use std::sync::LazyLock;

use regex_lite::Regex;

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

const UPSTREAM: [&str; 13] = [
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
        match reference.path[..] {
            [.., "tinplate", name] => Self::Tinplate(name),
            [.., "tinkerbell", "actions" | "hub", name]
            | [.., "tinkerbell-actions" | "embedded", name]
            | [.., name @ "waitdaemon"]
                if UPSTREAM.contains(&name) =>
            {
                Self::Upstream(name)
            }
            [name] if reference.registry.is_none() && UPSTREAM.contains(&name) => {
                Self::Upstream(name)
            }
            _ => Self::Other,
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

static GRAMMAR: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let label = "[a-zA-Z0-9]+(?:-+[a-zA-Z0-9]+)*";
    let host = format!(r"(?:{label}(?:\.{label})*|\[[a-fA-F0-9:]+\])(?::\d+)?");
    let part = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    let digest = "sha(?:256|384|512):[a-f0-9]+";
    Regex::new(&format!(r"^((?:{host}/)?{part}(?:/{part})*)(?::(\w[\w.-]*))?(?:@({digest}))?$"))
        .ok()
});

impl<'a> ImageReference<'a> {
    /// `None` if Docker would refuse it.
    pub fn parse(image: &'a str) -> Option<Self> {
        let found = GRAMMAR.as_ref().filter(|_| image.len() < 1024)?.captures(image)?;
        let [name, tag, digest] = [1, 2, 3].map(|group| found.get(group).map(|it| it.as_str()));
        let mut path: Vec<_> = name.filter(|name| name.len() <= 255)?.split('/').collect();
        let is_host = |it: &str| {
            it.contains(|c: char| ".:".contains(c) || c.is_uppercase()) || it == "localhost"
        };
        let registry = (path.len() > 1 && is_host(path[0])).then(|| path.remove(0));
        let is_whole = digest.is_none_or(|it| it[3..6].parse() == Ok(4 * (it.len() - 7)));
        (is_whole && tag.is_none_or(|tag| tag.len() <= 128)).then_some(Self {
            registry,
            path,
            tag,
            digest,
        })
    }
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
