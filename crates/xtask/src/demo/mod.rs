//! The main job from end to end: a blank machine, the Talos template, a booted system.

mod kubernetes;

use std::path::PathBuf;
use std::process::Command;

use anyhow::Context;
use serde_json::json;
use tinplate_rig::{Tools, conda, needs, paths, talos};
use tinplate_vm::cache;
use tinplate_vm::process::output;

use self::kubernetes::Verbosity;
use crate::{cargo, dist, show};

#[derive(Default, clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    /// Another disk image, such as a real Talos one; a path works too
    #[arg(long, value_name = "URL")]
    image: Option<String>,
    #[command(subcommand)]
    other: Option<OtherDemo>,
}

#[derive(clap::Subcommand)]
enum OtherDemo {
    /// Take a blank virtual machine to a Ready Kubernetes node with the Debian template (needs
    /// root and micromamba)
    Kubernetes,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    match options.other {
        None => {
            build()?;
            show(&mut command(options)?)
        }
        Some(OtherDemo::Kubernetes) => {
            kubernetes::check_host()?;
            build()?;
            kubernetes::run(Verbosity::Everything)
        }
    }
}

/// The demo as a test, with what has been built already.
pub fn check() -> anyhow::Result<()> {
    output(&mut command(&Options::default())?).context("the demo")?;
    println!("the demo ... ok");
    Ok(())
}

/// The Kubernetes demo as a test, with what has been built already.
pub fn check_kubernetes() -> anyhow::Result<()> {
    if needs::root() && needs::have("micromamba", conda::is_available()) {
        kubernetes::run(Verbosity::Quiet).context("the Kubernetes demo")?;
        println!("the Kubernetes demo ... ok");
    }
    Ok(())
}

fn build() -> anyhow::Result<()> {
    dist::build_for_tests()?;
    build_programs()
}

/// Builds the command and the simulated node.
pub fn build_programs() -> anyhow::Result<()> {
    // With the whole workspace selected, dependencies are built once for this and the tests.
    show(&mut cargo(&[
        "build",
        "--locked",
        "--workspace",
        "--bin",
        "tinplate",
        "--bin",
        "talos-sim",
    ]))
}

fn command(options: &Options) -> anyhow::Result<Command> {
    let image = match &options.image {
        Some(url) if url.contains("://") => download(url)?,
        Some(path) => std::path::absolute(path)?,
        None => talos::image()?,
    };
    let mut tinplate = Command::new(paths::built("tinplate")?);
    tinplate.args(["run", "--vm"]).arg(paths::workspace("templates/talos.yaml"));
    tinplate.arg("--image").arg(image).arg("--images").arg(paths::tested());
    // Talos's own images use only the screen as their console.
    tinplate.args(["--kernel-arg", "console=ttyS0", "--expect", "talos.config=http://"]);
    if options.image.is_none() {
        for line in
            [talos::COMMAND_LINE, "fetched its config", "took its config", "phase Preparing"]
        {
            tinplate.args(["--expect", line]);
        }
        tinplate.arg("--hardware").arg(hardware()?);
    }
    Ok(tinplate)
}

/// A machine whose user data is a config that the simulated node takes.
fn hardware() -> anyhow::Result<PathBuf> {
    let config = output(Command::new(paths::built("talos-sim")?).arg("config"))?;
    let ip = json!({"address": "192.0.2.10", "netmask": "255.255.255.0"});
    let dhcp = json!({"mac": "52:54:00:12:34:56", "ip": ip});
    let spec = json!({"disks": [{"device": "/dev/vda"}], "interfaces": [{"dhcp": dhcp}], "userData": config});
    let path = paths::debug_directory()?.join("demo-hardware.json");
    std::fs::write(&path, json!({"kind": "Hardware", "spec": spec}).to_string())?;
    Ok(path)
}

/// The machine can reach no network, so the host fetches the image for it.
fn download(url: &str) -> anyhow::Result<PathBuf> {
    let tools = Tools::for_images()?;
    let directory = cache::root()?.join("demo-download");
    std::fs::create_dir_all(&directory)?;
    let mut curl =
        tools.shell(&directory, "curl --fail --location --globoff --output image \"$URL\"");
    show(curl.env("URL", url))?;
    Ok(directory.join("image"))
}
