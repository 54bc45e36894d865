//! First-boot configuration, in the form and place that each system wants.
//!
//! The system is recognised, and its files are made in memory, before anything is written. User
//! data holds secrets, so errors give lines and names, and never its text.

mod bottlerocket;
mod cloud_init;
mod detect;
mod files;
mod flatcar;
mod kind;
mod kubeadm;
mod metadata;
mod mime;
mod nocloud;
mod node;
mod settings;
mod source;
mod system;
mod talos;
mod yaml;

use anyhow::Context;
use tinplate_action::{log, signal};
use tinplate_disk::FilesystemSelector;
use tinplate_fetch::{Client, RegistrySettings};

use metadata::MetadataService;
pub use settings::Settings;
use source::UserData;
use system::System;

/// Configures the system on the disk that `settings` name.
pub fn install(settings: &Settings) -> anyhow::Result<()> {
    let mut node = settings.node()?;
    let client = Client::new(&settings.network, RegistrySettings::default())?;
    signal::stop_leaves("the system may have only a part of its configuration");

    let disk = FilesystemSelector::Device(settings.dest_disk.clone());
    let volumes = disk.find(None).context("DEST_DISK")?;
    let system = detect::find_system(&disk, &volumes, settings.target_os)
        .with_context(|| format!("cannot configure {disk}"))?;
    log::info(format_args!("found {} on {disk}", system.name()));
    settings.warn_of_unused(&system);

    let url = &settings.user_data_url;
    let user_data = UserData::fetch(&client, url)?;
    if let Some(service) = MetadataService::serving(url) {
        service.fill_in(&client, &mut node)?;
    }

    let text = &user_data.text;
    let result = match &system {
        System::CloudInit(system) => cloud_init::install(system, &user_data, &node, settings),
        System::Flatcar { oem } => flatcar::install(oem, text, &node),
        System::Talos => talos::install(&settings.dest_disk, &volumes, text, &node),
        System::Bottlerocket { private } => {
            bottlerocket::install(private, text, &node, settings, &client)
        }
    };
    result.with_context(|| format!("cannot give {} the user data from {url}", system.name()))?;

    // Only Bottlerocket has a setting that hands the provider ID to the kubelet. On the other
    // systems the user data has to do that.
    let is_bottlerocket = matches!(system, System::Bottlerocket { .. });
    if !is_bottlerocket && node.has_unused_provider_id(text) {
        log::warn(
            "the kubelet will not get PROVIDER_ID, since the user data does not use it; add the \
             kubelet argument provider-id: PROVIDER_ID there",
        );
    }
    Ok(())
}
