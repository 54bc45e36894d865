//! Telling one system's user data from another's.

use anyhow::bail;

/// The first lines by which cloud-init knows its formats, in lower case.
const CLOUD_INIT: [&str; 8] = [
    "#cloud-config",
    "## template: jinja",
    "#!",
    "#include",
    "#cloud-boothook",
    "#part-handler",
    "content-type:",
    "mime-version:",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    CloudInit,
    Ignition,
    Butane,
    Talos,
    Bottlerocket,
    WebPage,
}

impl Kind {
    /// By signs that survive a mistake in the text, so that its own parser can point to that.
    pub fn of(text: &str) -> Option<Self> {
        let text = text.trim_start();
        let first = text.lines().next().unwrap_or_default().to_ascii_lowercase();
        let has_line = |starts: &[&str]| {
            text.lines().any(|line| starts.iter().any(|start| line.trim_start().starts_with(start)))
        };
        if first.starts_with("#!talos") {
            Some(Self::Talos)
        } else if CLOUD_INIT.iter().any(|start| first.starts_with(start)) {
            Some(Self::CloudInit)
        } else if text.starts_with('{') && text.contains("\"ignition\"") {
            Some(Self::Ignition)
        } else if text.starts_with('<') {
            Some(Self::WebPage)
        } else if has_line(&["variant: flatcar", "variant: fcos"]) {
            Some(Self::Butane)
        } else if has_line(&["[settings", "settings."]) {
            Some(Self::Bottlerocket)
        } else if text.contains("v1alpha1")
            && (has_line(&["machine:"]) || text.contains("\"machine\""))
        {
            Some(Self::Talos)
        } else {
            None
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::CloudInit => "cloud-init data, such as #cloud-config",
            Self::Ignition => "Ignition JSON",
            Self::Butane => "Butane YAML, which `butane` turns into Ignition JSON",
            Self::Talos => "a Talos machine config",
            Self::Bottlerocket => "Bottlerocket's TOML",
            Self::WebPage => "a web page",
        }
    }

    /// Fails if `text` is clearly of another kind.
    pub fn admit(self, text: &str) -> anyhow::Result<()> {
        match Self::of(text) {
            Some(other) if other != self => bail!(
                "it is {}, and the system takes {}; change the user data or the image",
                other.name(),
                self.name()
            ),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_known_even_if_it_quotes_another() {
        for (text, kind) in [
            ("## template: jinja\n#cloud-config\nx: |\n  [settings]", Some(Kind::CloudInit)),
            ("Content-Type: multipart/mixed", Some(Kind::CloudInit)),
            ("#!/bin/sh", Some(Kind::CloudInit)),
            ("#!talos\nversion: v1alpha1", Some(Kind::Talos)),
            ("# mine\nversion: v1alpha1\nmachine:\n  type: worker", Some(Kind::Talos)),
            (" {\"ignition\": {", Some(Kind::Ignition)),
            ("version: 1.0.0\nvariant: flatcar", Some(Kind::Butane)),
            ("# mine\n[settings.kubernetes]", Some(Kind::Bottlerocket)),
            ("<!DOCTYPE html>", Some(Kind::WebPage)),
            ("runcmd: []", None),
        ] {
            assert_eq!(Kind::of(text), kind, "{text}");
        }
    }
}
