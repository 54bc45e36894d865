//! `tinplate new`: the files of templates/, with the user's values in place of the examples.

mod cluster;
mod values;

use std::net::IpAddr;

use anyhow::{Context, bail, ensure};
use clap::builder::PossibleValuesParser;
use ipnet::IpNet;

/// Each template's name and text.
const TEMPLATES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/templates.rs"));

/// The examples that the files have.
pub const REGISTRY: &str = "registry.example.com";
const TAG: &str = env!("CARGO_PKG_VERSION");
const METADATA_URL: &str = "http://192.0.2.1:7080";
const CONTROL_PLANES: &str = r#"list "192.0.2.10""#;
const TALOS_VERSION: &str = "v1.12.6";

type Label = (String, String);

#[derive(clap::Args)]
pub struct Options {
    /// The system to install
    #[arg(value_parser = PossibleValuesParser::new(TEMPLATES.iter().map(|(name, _)| name)))]
    system: String,
    /// What to print
    #[arg(long = "as", value_name = "FORM", default_value = "template")]
    form: Form,
    /// Where the actions' images are, as REGISTRY/tinplate/ACTION:TAG
    #[arg(long, default_value = REGISTRY, value_parser = values::registry)]
    registry: String,
    /// The tag of the actions' images
    #[arg(long, default_value = TAG, value_parser = values::tag)]
    tag: String,
    /// The disk image [default: the system's own release, for the machine's architecture]
    #[arg(long, value_name = "URL", value_parser = values::image_url)]
    image_url: Option<String>,
    /// Its checksum: sha256:…, sha512:… or the URL of a sums file
    #[arg(long, value_name = "SUM", value_parser = values::checksum)]
    image_checksum: Option<String>,
    /// Tinkerbell's metadata service, as the machines reach it
    #[arg(long, value_name = "URL", default_value = METADATA_URL, value_parser = values::metadata_url)]
    metadata_url: String,
    /// The release of Talos
    #[arg(long, value_name = "VERSION", default_value = TALOS_VERSION, value_parser = values::version)]
    talos_version: String,
    /// For talos-standalone: the control planes' own addresses, with commas between
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', default_value = "192.0.2.10")]
    control_plane_addresses: Vec<IpAddr>,

    /// The name of the resource or the cluster [default: the system's]
    #[arg(long, value_parser = values::name, help_heading = "Resources")]
    name: Option<String>,
    /// Their namespace
    #[arg(long, default_value = "tinkerbell", value_parser = values::name, help_heading = "Resources")]
    namespace: String,
    /// A label of the Hardware that a machine template may take; may be repeated
    #[arg(long, value_name = "KEY=VALUE", default_value = "tinkerbell.org/role=worker", value_parser = values::label, help_heading = "Resources")]
    selector: Vec<Label>,

    /// The release of Kubernetes
    #[arg(long, value_name = "VERSION", default_value = "v1.34.3", value_parser = values::version, help_heading = "Cluster")]
    kubernetes_version: String,
    /// A free address in the control planes' subnet, for the Kubernetes API
    #[arg(long, value_name = "ADDRESS", default_value = "192.0.2.100", help_heading = "Cluster")]
    vip: IpAddr,
    /// The interface that holds the VIP [default: the physical one, on a machine that has one]
    #[arg(long, value_name = "NAME", value_parser = values::interface, help_heading = "Cluster")]
    vip_interface: Option<String>,
    /// The pods' addresses, apart from the machines' network
    #[arg(long, value_name = "CIDR", default_value = "10.244.0.0/16", value_parser = values::network, help_heading = "Cluster")]
    pod_network: IpNet,
    /// The services' addresses, apart from the machines' network
    #[arg(long, value_name = "CIDR", default_value = "10.96.0.0/12", value_parser = values::network, help_heading = "Cluster")]
    service_network: IpNet,
    /// How many control planes; etcd wants an odd number
    #[arg(long, value_name = "COUNT", default_value = "3", value_parser = clap::value_parser!(u16).range(1..), help_heading = "Cluster")]
    control_planes: u16,
    /// How many workers
    #[arg(long, value_name = "COUNT", default_value = "2", help_heading = "Cluster")]
    workers: u16,
    /// A label of the Hardware for control planes; may be repeated
    #[arg(long, value_name = "KEY=VALUE", default_value = "tinkerbell.org/role=control-plane", value_parser = values::label, help_heading = "Cluster")]
    control_plane_selector: Vec<Label>,
    /// A label of the Hardware for workers; may be repeated [default: those of --selector]
    #[arg(long, value_name = "KEY=VALUE", value_parser = values::label, help_heading = "Cluster")]
    worker_selector: Vec<Label>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Form {
    /// The bare template
    Template,
    /// A Template resource, for Tinkerbell without Cluster API
    Resource,
    /// A TinkerbellMachineTemplate
    MachineTemplate,
    /// All the resources of a Talos cluster
    Cluster,
}

pub fn manifest(options: &Options) -> anyhow::Result<String> {
    let template = template(options)?;
    let bootstraps = template.contains("/tinplate/talos-bootstrap:");
    match options.form {
        Form::Template => Ok(template),
        Form::Resource => cluster::resource(options, &template),
        _ if bootstraps => bail!(
            "{} bootstraps etcd itself, which under Cluster API is the provider's job; use `tinplate new talos`",
            options.system
        ),
        Form::MachineTemplate => cluster::machine_template(options, &template),
        Form::Cluster if options.system == "talos" => cluster::talos(options, &template),
        Form::Cluster => bail!(
            "only talos comes as a whole cluster; for {} use --as machine-template, beside your own \
             control plane",
            options.system
        ),
    }
}

/// The template is not YAML until it is rendered, so it is edited as text. What goes into the
/// middle of a value has been checked to need no quoting; what is a whole value is quoted.
fn template(options: &Options) -> anyhow::Result<String> {
    let (_, text) =
        TEMPLATES.iter().find(|(name, _)| *name == options.system).context("no such template")?;
    let addresses = options.control_plane_addresses.iter().map(|it| format!(" \"{it}\""));
    let text = text.replace(CONTROL_PLANES, &format!("list{}", addresses.collect::<String>()));
    let (mut filled, mut has_image) = (String::new(), false);
    for line in text.lines() {
        let content = line.trim_start();
        let indent = &line[..line.len() - content.len()];
        let is_image = content.starts_with("IMG_URL:") && !std::mem::replace(&mut has_image, true);
        let is_replaced = options.image_url.is_some() || options.image_checksum.is_some();
        let image = content
            .strip_prefix(&format!("image: {REGISTRY}/"))
            .and_then(|it| it.strip_suffix(TAG));
        filled += &match (image, &options.image_url) {
            (Some(action), _) => {
                let image = format!("{}/{action}{}", options.registry, options.tag);
                // An IPv6 address in brackets would start a list.
                format!(
                    "{indent}image: {}\n",
                    if image.starts_with('[') { quoted(&image) } else { image }
                )
            }
            (_, Some(url)) if is_image => format!("{indent}IMG_URL: {}\n", quoted(url)),
            _ if content.starts_with("IMG_CHECKSUM:") && is_replaced => String::new(),
            _ => {
                line.replace(TALOS_VERSION, &options.talos_version)
                    .replace(METADATA_URL, &options.metadata_url)
                    + "\n"
            }
        };
        if let Some(checksum) = options.image_checksum.as_ref().filter(|_| is_image) {
            filled += &format!("{indent}IMG_CHECKSUM: {}\n", quoted(checksum));
        }
    }
    ensure!(
        has_image || options.image_url.is_none(),
        "{} writes no image; leave out --image-url",
        options.system
    );
    Ok(filled)
}

/// `text` in YAML's double quotes, with nothing left that Go's templates or clusterctl would expand.
fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '$' | '{' | '\0'..' ' | '\x7f'..='\u{ffff}' => format!("\\u{:04x}", c as u32),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
