//! Rules on the Cluster API resources around a template.

use std::net::IpAddr;

use tinplate_yaml::{self as yaml, LineError, Node};

use crate::finding::Report;
use crate::pattern::pattern;
use crate::{Rule, Severity, Version};
use tinplate_tinkerbell::LineMap;
use tinplate_tinkerbell::TemplateFile;
use tinplate_tinkerbell::{node_at, text_at};

/// Where each kind keeps what becomes a machine's user data.
const CONFIGS: [(&str, &str); 5] = [
    ("TalosControlPlane", "spec.controlPlaneConfig.controlplane"),
    ("TalosConfigTemplate", "spec.template.spec"),
    ("TalosConfig", "spec"),
    ("KubeadmControlPlane", "spec.kubeadmConfigSpec"),
    ("KubeadmConfigTemplate", "spec.template.spec"),
];

/// Whether there was anything to check.
pub fn check(source: &TemplateFile, lines: &LineMap, report: &mut Report) -> bool {
    let mut is_cluster = false;
    for resource in &source.resources {
        is_cluster |=
            text_at(resource, "apiVersion").is_some_and(|it| it.contains("cluster.x-k8s.io/"));
        let place = CONFIGS.iter().find(|(kind, _)| text_at(resource, "kind") == Some(kind));
        let Some((kind, config)) =
            place.and_then(|(kind, path)| Some((kind, node_at(resource, path)?)))
        else {
            continue;
        };
        let text = config.to_json().to_string();
        if !text.contains("PROVIDER_ID") && !pattern!("(?i)cloud-?provider").is_in(&text) {
            let fix = if kind.starts_with("Talos") {
                "Add a strategic patch that sets machine.kubelet.extraArgs.provider-id to PROVIDER_ID."
            } else {
                "Give the kubelet the extra argument provider-id with the value PROVIDER_ID."
            };
            report.warning(Rule::ProviderId, config.key_line, [
                &format!("this {kind} gives its nodes no provider ID"),
                "The cluster runs, but its Machines are never linked to their Nodes, so scaling and upgrades stall.",
                fix,
            ]);
        }
        if kind.starts_with("Talos") && text_at(config, "generateType") != Some("none") {
            talos(source, lines, config, report);
        }
        if *kind == "TalosControlPlane" && !pattern!(r"(?i)\bvip\b|VIPConfig").is_in(&text) {
            endpoint(source, report);
        }
    }
    is_cluster
}

fn talos(source: &TemplateFile, lines: &LineMap, config: &Node, report: &mut Report) {
    let version = text_at(config, "talosVersion").filter(|it| !it.is_empty());
    if version.is_none() {
        report.warning(Rule::TalosVersion, config.key_line, [
            "talosVersion is not set",
            "The config is made for whichever Talos the provider was built with, and an older node refuses it.",
            "Set talosVersion to the image's, as in v1.12.",
        ]);
    }
    let version = version.and_then(|it| it.parse::<Version>().ok());
    // Each patch with its documents, of which a list is one of JSON operations.
    let mut patches: Vec<(&Node, Vec<Node>)> = Vec::new();
    patches.extend(config.at(&["configPatches"]).map(|list| (list, vec![list.clone()])));
    // A patch that cannot be read in full may give one.
    let mut has_disk = false;
    for patch in config.at(&["strategicPatches"]).map_or(&[][..], Node::items) {
        let documents = read_patch(patch, lines, report);
        has_disk |= documents.is_none() || patch.text().is_some_and(|it| it.contains("${"));
        patches.push((patch, documents.unwrap_or_default()));
    }
    for (patch, document) in
        patches.iter().flat_map(|(patch, all)| all.iter().map(move |it| (patch, it)))
    {
        let operations = document.items();
        if !operations.is_empty() {
            let is_refused = version.is_some_and(|version| version >= Version(1, 12));
            report.add(if is_refused { Severity::Error } else { Severity::Warning }, Rule::JsonPatch, patch.key_line, [
                "this is a JSON patch",
                "From Talos 1.12 the config has several documents, the patch is refused, and the machine gets no config.",
                "Write the same fields as YAML, in an item of strategicPatches.",
            ]);
        }
        let at = |path: &'static str| {
            operations
                .iter()
                .filter(move |it| text_at(it, "path") == Some(path))
                .filter_map(|it| it.at(&["value"]))
        };
        if at("/machine/install").any(|install| install.at(&["image"]).is_none()) {
            report.warning(
                Rule::JsonPatch,
                patch.key_line,
                [
                    "the patch replaces all of machine.install, and gives no image",
                    "The defaults are lost, the installer image among them.",
                    "Set single fields, in a merge patch.",
                ],
            );
        }
        let installs: Vec<_> =
            at("/machine/install").chain(node_at(document, "machine.install")).collect();
        let disk =
            installs.iter().find_map(|it| it.at(&["disk"])).or(at("/machine/install/disk").next());
        has_disk |= disk.is_some()
            || installs.iter().any(|it| it.at(&["diskSelector"]).is_some())
            || at("/machine/install/diskSelector").next().is_some();
        let follows_hardware = source
            .templates
            .iter()
            .any(|it| pattern!(r"\.Hardware\.Disks|\.spec\.disks").is_in(&it.text));
        if let Some(disk) = disk.and_then(Node::text).filter(|_| follows_hardware) {
            report.warning(Rule::InstallDisk, patch.key_line, [
                &format!("the config names {disk}, while the template writes to the Hardware's disk"),
                "On a machine with another disk the two disagree, and an installation by Talos would go to the wrong one.",
                "Use machine.install.diskSelector, which need only match a disk.",
            ]);
        }
    }
    if !has_disk && version.is_none_or(|version| version < Version(1, 14)) {
        report.add(if version.is_some() { Severity::Error } else { Severity::Warning }, Rule::InstallDisk, config.key_line, [
            "no patch gives machine.install a disk, and the bootstrap provider sets none",
            "Talos up to 1.13 rejects the config, and its API never comes up.",
            "Add a strategic patch that sets machine.install.diskSelector, as `tinplate new talos --as cluster` does.",
        ]);
    }
}

/// The documents in an item of `strategicPatches`.
fn read_patch(patch: &Node, lines: &LineMap, report: &mut Report) -> Option<Vec<Node>> {
    let Some(text) = patch.text() else {
        report.error(
            Rule::TalosPatch,
            patch.line,
            [
                "an item of strategicPatches must be text",
                "Kubernetes refuses the resource.",
                "Start the item with `- |`, and indent the patch below that.",
            ],
        );
        return None;
    };
    let documents = yaml::parse(text);
    let error = documents.as_ref().err().filter(|_| !text.contains("${"));
    if let Some(LineError(line, problem)) = error.and_then(|it| it.downcast_ref()) {
        let line = if patch.is_literal {
            lines.block_header_line(patch) + text.lines().count().min(*line)
        } else {
            patch.line
        };
        report.error(
            Rule::TalosPatch,
            line,
            [
                &format!("the patch is not valid YAML: {problem}"),
                "The bootstrap provider makes no config, so no machine of this role is installed.",
                "Check the indentation, brackets and quotes here and above.",
            ],
        );
    }
    documents.ok()
}

fn endpoint(source: &TemplateFile, report: &mut Report) {
    let hosts =
        source.resources.iter().filter_map(|it| node_at(it, "spec.controlPlaneEndpoint.host"));
    if let Some(host) =
        hosts.into_iter().find(|host| host.text().is_some_and(|it| it.parse::<IpAddr>().is_ok()))
    {
        report.warning(Rule::ControlPlaneEndpoint, host.key_line, [
            "the endpoint is a fixed address, and the control plane's config has no VIP",
            "Unless a load balancer has that address, the cluster is reachable only while one particular machine has it.",
            "Add it as vip.ip of an interface, in a strategic patch of the control plane.",
        ]);
    }
}
