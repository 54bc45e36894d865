//! The main job from end to end: a blank machine, the Talos template, a booted system.

use std::path::PathBuf;
use std::process::Command;

use tinplate_rig::{Tools, paths, talos};
use tinplate_vm::cache;

use crate::{cargo, dist, show};

#[derive(Default, clap::Args)]
pub struct Options {
    /// Another disk image, such as a real Talos one; a path works too
    #[arg(long, value_name = "URL")]
    image: Option<String>,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    dist::build(&dist::Options::default())?;
    show(&mut cargo(&["build", "--locked", "--package", "tinplate"]))?;
    provision(options)
}

/// The demo, with what has been built already.
pub fn provision(options: &Options) -> anyhow::Result<()> {
    let image = match &options.image {
        Some(url) if url.contains("://") => download(url)?,
        Some(path) => std::path::absolute(path)?,
        None => talos::image()?,
    };
    let mut tinplate = Command::new(paths::built("tinplate")?);
    tinplate.args(["run", "--vm"]).arg(paths::workspace("templates/talos.yaml"));
    tinplate.arg("--image").arg(image).arg("--images").arg(paths::dist("amd64"));
    // Talos's own images use only the screen as their console.
    tinplate.args(["--kernel-arg", "console=ttyS0", "--expect", "talos.config=http://"]);
    if options.image.is_none() {
        tinplate.args(["--expect", talos::COMMAND_LINE, "--expect", "fetched its config"]);
    }
    show(&mut tinplate)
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
