//! What `tinplate new` prints, against the real definitions in a real API server.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, ensure};
use tinplate_rig::kubernetes::Cluster;
use tinplate_rig::{Workshop, manifests, paths};
use tinplate_vm::process::output;

use crate::{cargo, show};

#[derive(clap::Args)]
pub struct Options {
    /// A folder with the CRDs of Tinkerbell, Cluster API and its Tinkerbell and Talos providers
    #[arg(env = "TINPLATE_CRDS")]
    folder: PathBuf,
}

const CUSTOM: &str = "talos --as cluster --name 007 --vip 2001:db8::9 --vip-interface eth1 --workers 0 \
    --talos-version 1.9.5 --worker-selector rack=7 --worker-selector example.com/gpu=true";

pub fn run(options: &Options) -> anyhow::Result<()> {
    ensure!(options.folder.is_dir(), "{} is not a folder", options.folder.display());
    show(&mut cargo(&["build", "--locked", "--package", "tinplate"]))?;
    let shop = Workshop::new()?;
    let cluster = Cluster::start(&shop)?
        .context("the API server comes from conda-forge; install micromamba")?;
    manifests::define(&cluster, &options.folder)?;
    cluster.kubectl("create namespace tinkerbell")?;

    let mut requests = vec!["talos --as cluster".to_owned(), CUSTOM.to_owned()];
    for entry in std::fs::read_dir(paths::workspace("templates"))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let Some(system) = name.strip_suffix(".yaml") else { continue };
        requests.push(format!("{system} --as resource"));
        requests.extend(
            (!system.ends_with("-standalone")).then(|| format!("{system} --as machine-template")),
        );
    }
    let file = shop.path("manifest.yaml");
    for request in requests {
        let manifest =
            output(Command::new(paths::built("tinplate")?).arg("new").args(request.split(' ')))?;
        std::fs::write(&file, &manifest)?;
        let accepted = manifests::validate(&cluster, &file)
            .with_context(|| format!("tinplate new {request}"))?;
        // A definition that lets anything through would prove nothing.
        for document in manifest.split("\n---\n") {
            std::fs::write(&file, document.replacen("\nspec:\n", "\nspec:\n  misspelt: 1\n", 1))?;
            let refusal = manifests::validate(&cluster, &file).err().map(|error| error.to_string());
            ensure!(
                refusal.is_some_and(|it| it.contains("spec.misspelt")),
                "a misspelt field passed in {request}"
            );
        }
        println!(
            "accepted: tinplate new {request} ({} of {})",
            accepted.len(),
            manifest.split("\n---\n").count()
        );
    }
    let sample = paths::workspace("crates/tinkerbell/src/sample-hardware.yaml");
    println!("accepted: {}", manifests::validate(&cluster, &sample)?.join(", "));
    Ok(())
}
