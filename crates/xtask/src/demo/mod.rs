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
use crate::dist;
use crate::process::{cargo, run_in_terminal};

/// What the simulated Talos node prints on a good boot. A user's own image prints other things.
const SIMULATED_BOOT_LINES: [&str; 4] =
    [talos::COMMAND_LINE, "fetched its config", "took its config", "phase Preparing"];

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

/// Builds what the chosen demo needs, and runs it.
pub fn run(options: &Options) -> anyhow::Result<()> {
    match options.other {
        None => {
            build()?;
            run_in_terminal(&mut tinplate_run(options)?)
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
    output(&mut tinplate_run(&Options::default())?).context("the demo")?;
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
    let mut build = cargo(&["build", "--locked", "--workspace"]);
    run_in_terminal(build.args(["--bin", "tinplate", "--bin", "talos-sim"]))
}

/// The `tinplate run` that provisions the machine and checks what its system prints.
fn tinplate_run(options: &Options) -> anyhow::Result<Command> {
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
        for line in SIMULATED_BOOT_LINES {
            tinplate.args(["--expect", line]);
        }
        tinplate.arg("--hardware").arg(write_hardware()?);
    }
    Ok(tinplate)
}

/// Writes the machine's Hardware, whose user data is a config that the simulated node takes.
fn write_hardware() -> anyhow::Result<PathBuf> {
    let config = output(Command::new(paths::built("talos-sim")?).arg("config"))?;
    let hardware = json!({
        "kind": "Hardware",
        "spec": {
            "disks": [{"device": "/dev/vda"}],
            "interfaces": [{"dhcp": {
                "mac": "52:54:00:12:34:56",
                "ip": {"address": "192.0.2.10", "netmask": "255.255.255.0"},
            }}],
            "userData": config,
        },
    });
    let path = paths::debug_directory()?.join("demo-hardware.json");
    std::fs::write(&path, hardware.to_string())?;
    Ok(path)
}

/// The machine can reach no network, so the host fetches the image for it.
fn download(url: &str) -> anyhow::Result<PathBuf> {
    let tools = Tools::for_images()?;
    let directory = cache::root()?.join("demo-download");
    std::fs::create_dir_all(&directory)?;
    let mut curl =
        tools.shell(&directory, "curl --fail --location --globoff --output image \"$URL\"");
    run_in_terminal(curl.env("URL", url))?;
    Ok(directory.join("image"))
}
