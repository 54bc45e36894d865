//! Telling one system's user data from another's.

use anyhow::bail;

/// How the first line starts in each of cloud-init's formats, in lower case.
const CLOUD_INIT_HEADERS: [&str; 8] = [
    "#cloud-config",
    "## template: jinja",
    "#!",
    "#include",
    "#cloud-boothook",
    "#part-handler",
    "content-type:",
    "mime-version:",
];

/// What a text that was given as user data is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UserDataKind {
    CloudInit,
    Ignition,
    Butane,
    Talos,
    Bottlerocket,
    /// No system takes this, but a wrong URL often gives it.
    WebPage,
}

impl UserDataKind {
    /// Guesses the kind without parsing `text`. So a text with a syntax error is still recognised,
    /// and the right parser can then say where the error is.
    pub fn detect(text: &str) -> Option<Self> {
        let text = text.trim_start();
        let first_line = text.lines().next().unwrap_or_default().to_ascii_lowercase();
        let has_line = |start: &str| text.lines().any(|line| line.trim_start().starts_with(start));

        // This comes first because cloud-init's `#!` would match it too.
        if first_line.starts_with("#!talos") {
            Some(Self::Talos)
        } else if CLOUD_INIT_HEADERS.iter().any(|header| first_line.starts_with(header)) {
            Some(Self::CloudInit)
        } else if text.starts_with('{') && text.contains("\"ignition\"") {
            Some(Self::Ignition)
        } else if text.starts_with('<') {
            Some(Self::WebPage)
        } else if has_line("variant: flatcar") || has_line("variant: fcos") {
            Some(Self::Butane)
        } else if has_line("[settings") || has_line("settings.") {
            Some(Self::Bottlerocket)
        } else if text.contains("v1alpha1")
            && (has_line("machine:") || text.contains("\"machine\""))
        {
            Some(Self::Talos)
        } else {
            None
        }
    }

    /// Fails if `text` is clearly of another kind than this. A text of no known kind passes.
    pub fn reject_other_kinds(self, text: &str) -> anyhow::Result<()> {
        match Self::detect(text) {
            Some(found) if found != self => bail!(
                "it is {}, and the system takes {}; change the user data or the image",
                found.description(),
                self.description()
            ),
            _ => Ok(()),
        }
    }

    /// The words for it in a message.
    fn description(self) -> &'static str {
        match self {
            Self::CloudInit => "cloud-init data, such as #cloud-config",
            Self::Ignition => "Ignition JSON",
            Self::Butane => "Butane YAML, which `butane` turns into Ignition JSON",
            Self::Talos => "a Talos machine config",
            Self::Bottlerocket => "Bottlerocket's TOML",
            Self::WebPage => "a web page",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_known_even_if_it_quotes_another() {
        for (text, kind) in [
            (
                "## template: jinja\n#cloud-config\nx: |\n  [settings]",
                Some(UserDataKind::CloudInit),
            ),
            ("Content-Type: multipart/mixed", Some(UserDataKind::CloudInit)),
            ("#!/bin/sh", Some(UserDataKind::CloudInit)),
            ("#!talos\nversion: v1alpha1", Some(UserDataKind::Talos)),
            ("# mine\nversion: v1alpha1\nmachine:\n  type: worker", Some(UserDataKind::Talos)),
            (" {\"ignition\": {", Some(UserDataKind::Ignition)),
            ("version: 1.0.0\nvariant: flatcar", Some(UserDataKind::Butane)),
            ("# mine\n[settings.kubernetes]", Some(UserDataKind::Bottlerocket)),
            ("<!DOCTYPE html>", Some(UserDataKind::WebPage)),
            ("runcmd: []", None),
        ] {
            assert_eq!(UserDataKind::detect(text), kind, "{text}");
        }
    }
}
