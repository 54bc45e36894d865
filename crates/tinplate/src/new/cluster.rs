//! The resources of templates/cluster-api, read as data, changed, and written again.

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};
use tinplate_yaml::{self as yaml, Node, Width};

use super::{Label, Options};

const MACHINE_TEMPLATE: &str =
    include_str!(concat!(env!("TEMPLATES"), "/cluster-api/machine-template.yaml"));
const TALOS_CLUSTER: &str =
    include_str!(concat!(env!("TEMPLATES"), "/cluster-api/talos-cluster.yaml"));
/// What the files call the cluster. Every name in them starts with it.
const EXAMPLE: &str = "example";

pub fn resource(options: &Options, template: &str) -> anyhow::Result<String> {
    write(&[json!({
        "apiVersion": "tinkerbell.org/v1alpha1",
        "kind": "Template",
        "metadata": {"name": name(options), "namespace": options.namespace},
        "spec": {"data": template},
    })])
}

pub fn machine_template(options: &Options, template: &str) -> anyhow::Result<String> {
    write(&[machines(options, name(options), &options.selector, template)?])
}

pub fn talos(options: &Options, template: &str) -> anyhow::Result<String> {
    let mut resources = load(TALOS_CLUSTER, name(options), options)?;
    for resource in &mut resources {
        match resource["kind"].as_str().unwrap_or_default() {
            "Cluster" => {
                set(resource, "/spec/controlPlaneEndpoint/host", options.vip.to_string())?;
                for (what, network) in
                    [("pod", options.pod_network), ("service", options.service_network)]
                {
                    ensure!(
                        !network.contains(&options.vip),
                        "the VIP is inside the {what} network, {network}, where no machine may be; choose \
                         another with --{what}-network"
                    );
                    let place = format!("/spec/clusterNetwork/{what}s/cidrBlocks/0");
                    set(resource, &place, network.to_string())?;
                }
            }
            "TinkerbellCluster" => {
                set(resource, "/spec/controlPlaneEndpoint/host", options.vip.to_string())?
            }
            "TalosControlPlane" => {
                set(resource, "/spec/replicas", options.control_planes)?;
                set(resource, "/spec/version", &*options.kubernetes_version)?;
                configure(at(resource, "/spec/controlPlaneConfig/controlplane")?, options)?;
            }
            "MachineDeployment" => {
                set(resource, "/spec/replicas", options.workers)?;
                set(resource, "/spec/template/spec/version", &*options.kubernetes_version)?;
            }
            "TalosConfigTemplate" => configure(at(resource, "/spec/template/spec")?, options)?,
            other => bail!("the built-in cluster has a {other}, which nothing fills in"),
        }
    }
    let workers = if options.worker_selector.is_empty() {
        &options.selector
    } else {
        &options.worker_selector
    };
    for (role, labels) in [("control-plane", &options.control_plane_selector), ("workers", workers)]
    {
        resources.push(machines(options, &format!("{}-{role}", name(options)), labels, template)?);
    }
    write(&resources)
}

fn name(options: &Options) -> &str {
    options.name.as_ref().unwrap_or(&options.system)
}

fn machines(
    options: &Options,
    name: &str,
    labels: &[Label],
    template: &str,
) -> anyhow::Result<Value> {
    for (index, (key, value)) in labels.iter().enumerate() {
        ensure!(
            labels[..index].iter().all(|it| it.0 != *key || it.1 == *value),
            "a Hardware must have all the labels of a selector, and {key} has two values; give one"
        );
    }
    let mut resource = load(MACHINE_TEMPLATE, name, options)?.pop().unwrap_or_default();
    let spec = at(&mut resource, "/spec/template/spec")?;
    set(
        spec,
        "/hardwareAffinity/required/0/labelSelector/matchLabels",
        Value::from_iter(labels.to_vec()),
    )?;
    set(spec, "/templateOverride", template)?;
    Ok(resource)
}

/// Fills in a Talos bootstrap config, whose patches are YAML inside text.
fn configure(config: &mut Value, options: &Options) -> anyhow::Result<()> {
    let minor: Vec<_> = options.talos_version.split('.').take(2).collect();
    set(config, "/talosVersion", minor.join("."))?;
    for text in at(config, "/strategicPatches")?.as_array_mut().into_iter().flatten() {
        let mut patch = yaml::parse_first(text.as_str().unwrap_or_default())?
            .context("a patch is empty")?
            .to_json();
        if let Some(image) = patch.pointer_mut("/machine/install/image") {
            *image = image
                .as_str()
                .unwrap_or_default()
                .replace(super::TALOS_VERSION, &options.talos_version)
                .into();
        }
        if let Some(interface) = patch.pointer_mut("/machine/network/interfaces/0") {
            set(interface, "/vip/ip", options.vip.to_string())?;
            if let Some((name, fields)) =
                options.vip_interface.as_deref().zip(interface.as_object_mut())
            {
                fields.shift_remove("deviceSelector");
                fields.shift_insert(0, "interface".into(), name.into());
            }
        }
        *text = write(&[patch])?.into();
    }
    Ok(())
}

fn load(file: &str, name: &str, options: &Options) -> anyhow::Result<Vec<Value>> {
    let mut resources: Vec<_> = yaml::parse(file)?.iter().map(Node::to_json).collect();
    resources.iter_mut().for_each(|resource| rename(resource, name, &options.namespace));
    Ok(resources)
}

fn rename(value: &mut Value, name: &str, namespace: &str) {
    for (key, inner) in value.as_object_mut().into_iter().flatten() {
        match inner.as_str().and_then(|text| text.strip_prefix(EXAMPLE)) {
            _ if key == "namespace" => *inner = namespace.into(),
            Some(rest) => *inner = format!("{name}{rest}").into(),
            None => rename(inner, name, namespace),
        }
    }
}

fn at<'a>(value: &'a mut Value, pointer: &str) -> anyhow::Result<&'a mut Value> {
    value.pointer_mut(pointer).with_context(|| format!("the built-in manifest has no {pointer}"))
}

fn set(value: &mut Value, pointer: &str, new: impl Into<Value>) -> anyhow::Result<()> {
    at(value, pointer).map(|slot| *slot = new.into())
}

fn write(documents: &[Value]) -> anyhow::Result<String> {
    let written = documents.iter().map(|document| yaml::to_go_string(document, Width::Unlimited));
    Ok(written.collect::<anyhow::Result<Vec<_>>>()?.join("---\n"))
}
