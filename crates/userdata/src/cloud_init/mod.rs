//! Systems with cloud-init: Ubuntu, Debian and their like.

mod changes;
mod image;
mod instance;
pub mod mime;
mod network;
mod overrides;
mod place;
mod template;
mod user_data;

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use tinplate_action::{Advise, log};
use tinplate_boot::{BootDisk, Plan, Request};
use tinplate_disk::{Access, FilesystemSelector, Volume};

use self::changes::Changes;
use self::image::OVERRIDES;
use self::instance::{Instance, STATE};
use self::place::Place;
use crate::node::Node;
use crate::settings::{Datasource, Settings};
use crate::source::UserData;
use crate::system::write_files;
use crate::{nocloud, source, yaml};

const SEED: &str = "/var/lib/cloud/seed/nocloud";
/// The beginnings of the kernel arguments that outrank every file, or can.
const KERNEL_ARGUMENTS: [&str; 7] = [
    "cloud-init=disabled",
    "ds=",
    "ci.ds=",
    "ci.datasource=",
    "ci.di.policy=",
    "network-config=",
    "cc:",
];

pub fn install(
    volume: &Volume,
    user_data: &UserData,
    node: &Node,
    settings: &Settings,
) -> anyhow::Result<()> {
    let datasource = settings.cloud_init_datasource;
    let seeded = node.with_provider_id(&user_data.text);
    let (config, seed) = match datasource {
        Datasource::Nocloud => {
            check(&seeded, Some(&nocloud::meta_data(node)))?;
            // A volume labelled cidata, on any disk, would win over the seed.
            let config = json!({"datasource": {"NoCloud": {"fs_label": null}}});
            (config, nocloud::seed(&user_data.text, node))
        }
        Datasource::Ec2 => {
            check_as_served(user_data)?;
            (ec2(&user_data.text, node, settings)?, Vec::new())
        }
    };
    warn_of_kernel_arguments(settings);

    let root = volume.mount(None, Access::ReadWrite)?;
    let changes = Changes::plan(volume, &root, datasource, config, node)?;
    let seed_place = match Place::find(SEED, volume, &root) {
        Err(_) if seed.is_empty() => None,
        found => Some(found.advise("set CLOUD_INIT_DATASOURCE=ec2, which needs only /etc")?),
    };
    let files = changes.files();
    let is_unchanged = changes.leftovers.is_empty()
        && image::read(&root, OVERRIDES) == changes.overrides()
        && match &seed_place {
            Some(place) if !seed.is_empty() => place.holds(&root, &seed),
            _ => files.iter().all(|(path, text)| image::read(&root, path).as_ref() == Some(text)),
        };

    // The state goes first, so that a run which is stopped and repeated does not take it for current.
    if let Ok(place) = Place::find(STATE, volume, &root) {
        let mounted = place.mount()?;
        let instance = Instance {
            root: mounted.as_ref().unwrap_or(&root),
            directory: place.directory,
            id: &nocloud::instance_id(node),
        };
        instance.prepare(&instance::Request {
            user_data: match datasource {
                Datasource::Nocloud => seeded.as_bytes(),
                Datasource::Ec2 => &user_data.as_served,
            },
            changes_files: !is_unchanged,
            sets_network: changes.sets_network,
        })?;
    }
    if let Some(place) = seed_place {
        place.write_seed(volume, &root, seed)?;
    }
    changes.make_way(&root)?;
    write_files(volume, &root, &files)
}

fn check(text: &str, facts: Option<&Value>) -> anyhow::Result<()> {
    for warning in user_data::check(text, facts)? {
        log::warn(format_args!("in the user data: {warning}"));
    }
    Ok(())
}

/// The system fetches the user data itself, so nothing is mended on the way.
fn check_as_served(user_data: &UserData) -> anyhow::Result<()> {
    let served = String::from_utf8_lossy(&user_data.as_served);
    check(&served, None).or_else(|error| {
        user_data::check(&user_data.text, None)?;
        Err(error).advise(
            "with CLOUD_INIT_DATASOURCE=ec2 it is read as it is served, so save it as UTF-8 with \
             no byte order mark and nothing above that line",
        )
    })
}

/// Only a warning, since a later step may change the arguments.
fn warn_of_kernel_arguments(settings: &Settings) {
    let selector = FilesystemSelector::Device(settings.dest_disk.clone());
    let Ok(disk) = BootDisk::open(&selector, None, None) else { return };
    let request = Request { uefi: tinplate_boot::is_uefi(), ..Request::default() };
    let Ok(plan) = Plan::make(&disk, &request) else { return };
    for start in KERNEL_ARGUMENTS {
        if plan.cmdline.split(' ').any(|word| word.trim_start_matches('"').starts_with(start)) {
            log::warn(format_args!(
                "the image's boot entry has the kernel argument {start}, which outranks \
                 cloud-init's files; remove it, unless it agrees with these settings"
            ));
        }
    }
}

/// The rule by which a configuration asks to be merged with others.
fn merge_rule(config: &yaml::Node) -> Option<&yaml::Node> {
    config.at(&["merge_how"]).or(config.at(&["merge_type"]))
}

/// The configuration that has the system fetch its user data at boot.
fn ec2(text: &str, node: &Node, settings: &Settings) -> anyhow::Result<Value> {
    let service = source::metadata_service(&settings.user_data_url);
    let service = service.filter(|url| url.query().is_none()).context(
        "CLOUD_INIT_DATASOURCE=ec2 needs a USER_DATA_URL that ends in /2009-04-04/user-data",
    )?;
    ensure!(
        node.instance_id.is_some(),
        "the metadata service has no instance ID, and cloud-init would wait for one; set \
         spec.metadata.instance.id in the Hardware"
    );
    if node.with_provider_id(text) != text {
        log::warn("with CLOUD_INIT_DATASOURCE=ec2, PROVIDER_ID stays unreplaced in the user data");
    }
    let url = service.as_str().trim_end_matches('/');
    let mut config = json!({
        "datasource": {"Ec2": {"metadata_urls": [url], "strict_id": false}},
        "warnings": {"dsid_missing_source": "off"},
    });
    if let Some(name) = &node.hostname {
        config["hostname"] = name.as_str().into();
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cloud_init_would_pass_over_is_refused_without_being_quoted() {
        for (text, cause) in [
            ("password: hunter2", "first line must be #cloud-config"),
            ("#cloud-config\na: b\npassword: hunter2: x", "line 3"),
            ("#cloud-config\npassword: *hunter2", "line 2: an alias has no anchor"),
            ("#cloud-config\n- hunter2", "must be a map"),
            ("#cloud-config\na: b\n---\npassword: hunter2", "line 3: a second YAML document"),
            ("## template: jinja\npassword: hunter2", "below the Jinja header must be"),
            ("## template: jinja\n#cloud-config\na: b\npassword: hunter2: x", "line 4"),
            ("Content-Type: multipart/mixed; boundary=hunter2\n\n", "add MIME-Version"),
            ("{\"ignition\": \"hunter2\"}", "it is Ignition JSON"),
        ] {
            let error = format!("{:#}", check(text, None).unwrap_err());
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
        for text in [
            "#cloud-config\n",
            "#cloud-config\n---\na: b\n...\n",
            "#!/bin/sh\n: :",
            "## template: jinja\n#cloud-config\n{% if a %}",
            "## template: jinja\n{% set a = 1 %}\n#cloud-config",
            "Content-Type: multipart/mixed; boundary=a\nMIME-Version: 1.0\n\n--a\n\n#!/bin/sh",
            &crate::kubeadm::sample(""),
        ] {
            check(text, None).unwrap();
        }
    }
}
