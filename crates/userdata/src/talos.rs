//! Talos's nocloud image: a seed on a partition of its own.

use anyhow::{Context, ensure};
use serde_json::json;
use tinplate_action::log;
use tinplate_boot::{BootDisk, Plan, Request};
use tinplate_disk::{Access, Disk, DiskSelector, Fat, FilesystemSelector, Volume};

use crate::kind::Kind;
use crate::node::Node;
use crate::{nocloud, yaml};

const LABEL: &str = "CIDATA";
/// Room for the largest document, and within the slack that Talos's images have at their end.
const PARTITION_LEN: u64 = 32 << 20;

pub fn install(
    disk: &DiskSelector,
    volumes: &[Volume],
    text: &str,
    node: &Node,
) -> anyhow::Result<()> {
    check(text)?;
    check_platform(disk)?;
    warn_if_configured(volumes);
    let first = volumes.first().context("it has no partitions")?;
    let is_seed =
        |it: &&Volume| [it.name(), it.label()].iter().any(|it| it.eq_ignore_ascii_case(LABEL));
    let existing = volumes.iter().find(is_seed);
    let len = existing.map_or(PARTITION_LEN, |it| PARTITION_LEN.min(it.range.end - it.range.start));
    let seed = Fat::build(LABEL, len as usize, first.sector_size() as u16, &files(text, node))
        .with_context(|| format!("it does not fit the {LABEL} partition"))?;

    existing.map_or(Ok(()), Volume::ensure_writable)?;
    let mut disk = Disk::claim(&first.device)?;
    let name = first.device.display();
    if let Some(volume) = existing {
        let written = disk.write_at(volume.range.start, &seed).and_then(|()| disk.sync());
        written.with_context(|| format!("cannot write {volume}"))?;
        log::info(format_args!("rewrote {volume}"));
    } else {
        // Images before 1.8 end with a partition that has to grow. Later ones add theirs behind ours.
        let grows = volumes.iter().any(|volume| volume.name() == "EPHEMERAL");
        let number = disk.add_partition(LABEL, &seed, grows);
        let number = number.with_context(|| format!("cannot add a partition to {name}"))?;
        log::info(format_args!("added {LABEL} to {name} as partition {number}"));
    }
    Ok(())
}

/// Talos applies `meta-data` only along with a `network-config`. An empty one leaves it its DHCP.
fn files(text: &str, node: &Node) -> Vec<(&'static str, String)> {
    let mut files = nocloud::seed(text, node);
    if node.interface.is_none() {
        files.push((nocloud::NETWORK, nocloud::document(&json!({"version": 2}))));
    }
    files
}

/// Talos answers a config that it cannot read by keeping its API closed, and says no more.
fn check(text: &str) -> anyhow::Result<()> {
    Kind::Talos.admit(text)?;
    let documents = yaml::parse(text)?;
    ensure!(
        documents.iter().any(|it| it.at(&["machine"]).or(it.at(&["apiVersion"])).is_some()),
        "it is not a Talos machine config; make one with `talosctl gen config`"
    );
    Ok(())
}

/// Only the nocloud platform looks for a seed.
fn check_platform(disk: &DiskSelector) -> anyhow::Result<()> {
    let disk = BootDisk::open(&FilesystemSelector::Device(disk.clone()), None, None)?;
    match Plan::make(&disk, &Request { uefi: tinplate_boot::is_uefi(), ..Request::default() }) {
        Ok(plan) => ensure!(
            plan.cmdline.split(' ').any(|argument| argument == "talos.platform=nocloud"),
            "this image's platform is not nocloud, so it would never read a seed; use the nocloud \
             image, or have bootargs add talos.config=<the URL> in place of this action"
        ),
        Err(error) => {
            log::warn(format_args!("cannot tell whether this is the nocloud image: {error:#}"))
        }
    }
    Ok(())
}

/// Talos prefers the config that it has saved on STATE. A STATE that holds something and cannot be
/// mounted, such as an encrypted one, is taken to have it.
fn warn_if_configured(volumes: &[Volume]) {
    let mut states = volumes.iter().filter(|it| it.name() == "STATE" && it.superblock.is_some());
    if states
        .any(|it| it.mount(None, Access::ReadOnly).map_or(true, |root| root.has("/config.yaml")))
    {
        log::warn(
            "this system has booted before, so Talos will keep its saved config and ignore this \
             one; write the image again, or use talos-apply",
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_machine_config_is_taken() {
        check("apiVersion: v1alpha1\nkind: HostnameConfig\n---\nversion: v1alpha1\nmachine: {}")
            .unwrap();
        for (text, cause) in [
            ("#cloud-config\nmachine: {}", "it is cloud-init data"),
            ("version: v1alpha1\nmachine:\n\ttype: worker", "line 3"),
            ("context: a\ncontexts: {}", "talosctl gen config"),
        ] {
            assert!(format!("{:#}", check(text).unwrap_err()).contains(cause), "{text}");
        }
    }
}
