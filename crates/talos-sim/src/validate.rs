//! A few of the checks that Talos makes of a config.

use anyhow::{bail, ensure};
use tinplate_talos::config::MachineConfig;

const TOP_LEVEL_KEYS: [&str; 5] = ["version", "debug", "persist", "machine", "cluster"];

/// Whether a config has to name the disk to install to, which depends on the version of Talos.
#[derive(Clone, Copy, PartialEq)]
pub enum InstallDisk {
    Required,
    Optional,
}

/// Refuses unknown top-level keys. As in Talos, the error quotes their values, secrets and all.
pub fn parse_strictly(text: &str) -> anyhow::Result<MachineConfig> {
    let config = MachineConfig::parse(text)?;
    if let Some(main) = config.main_document() {
        for (key, value) in main.pairs() {
            if !TOP_LEVEL_KEYS.contains(&key.as_str()) {
                bail!("unknown keys found during decoding:\n{key}:\n{}", value.to_yaml());
            }
        }
    }
    Ok(config)
}

/// Gives the warnings about a config that is valid.
pub fn validate(config: &MachineConfig, install_disk: InstallDisk) -> anyhow::Result<Vec<String>> {
    let Some(main) = config.main_document() else { return Ok(Vec::new()) };
    ensure!(!config.roots()?.is_empty(), "machine.ca is required");

    let names_disk = main.text_at("machine.install.disk").is_some()
        || main.at("machine.install.diskSelector").is_some();
    if install_disk == InstallDisk::Required && !names_disk {
        bail!("either install disk or diskSelector should be defined");
    }

    // These settings have moved to documents of their own, and may not be in both places.
    let has_document =
        |kind| config.documents().iter().any(|document| document.text_at("kind") == Some(kind));
    if main.text_at("machine.network.hostname").is_some() && has_document("HostnameConfig") {
        bail!("static hostname is already set in v1alpha1 config");
    }
    if main.at("machine.install").is_some() && has_document("UnattendedInstallConfig") {
        bail!("UnattendedInstallConfig is incompatible with machine.install");
    }

    match main.text_at("machine.type") {
        Some("init" | "controlplane" | "worker") => Ok(Vec::new()),
        None | Some("join") => Ok(vec!["use \"worker\" for the machine type".into()]),
        Some(other) => bail!("unknown machine type {other:?}"),
    }
}
