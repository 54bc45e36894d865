//! Pushing every action's image to a registry, with oras and the credentials of `docker login`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use tinplate_rig::{Tools, paths};
use tinplate_vm::process::output;

use crate::dist;
use crate::version::VERSION;

#[derive(clap::Args)]
#[group(id = "push")]
#[command(mut_arg("arch", |arch| arch.default_value("amd64,arm64")))]
pub struct Options {
    /// What goes before each action's name, such as registry.example.com/tinplate
    #[arg(value_name = "REGISTRY/PREFIX", value_parser = parse_prefix)]
    prefix: String,
    /// The tag to give the images
    #[arg(long, default_value = VERSION)]
    tag: String,
    #[command(flatten)]
    dist: dist::Options,
    /// Build nothing, and push the archives in this directory
    #[arg(long, value_name = "DIR", conflicts_with_all = ["arch", "label"])]
    from: Option<PathBuf>,
    /// The certificate of the registry's own CA
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// The registry speaks HTTP and not HTTPS
    #[arg(long)]
    plain_http: bool,
}

/// Refuses at once what the registry would refuse only after a long build.
fn parse_prefix(text: &str) -> anyhow::Result<String> {
    ensure!(!text.contains("://"), "leave out the scheme; --plain-http stands for http://");
    let text = text.trim().trim_end_matches('/');
    let (host, path) = text.split_once('/').unwrap_or((text, ""));
    ensure!(
        host.contains(['.', ':']) || host == "localhost",
        "start with the registry's host name, as in registry.example.com/tinplate"
    );
    ensure!(
        path.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '_' | '-' | '/')),
        "after the host come only small letters, digits and . _ - /; a tag goes in --tag"
    );
    Ok(text.to_owned())
}

/// Pushes each action's image, and prints its name and digest.
pub fn run(options: &Options) -> anyhow::Result<()> {
    let oras = find_oras()?;
    let directory = match &options.from {
        Some(directory) => directory.clone(),
        None => dist::build_shipped(&options.dist)?,
    };
    let actions = paths::actions()?;
    // A missing archive is found before anything is pushed.
    for action in &actions {
        let archive = directory.join(format!("{action}.tar"));
        ensure!(archive.is_file(), "there is no {}; run `cargo xtask dist`", archive.display());
    }
    for (done, action) in actions.iter().enumerate() {
        let name = format!("{}/{action}:{}", options.prefix, options.tag);
        let digest = push(&oras, &directory, action, &name, options).with_context(|| {
            format!(
                "cannot push {name} ({done} of {} are pushed); a registry may need `docker login`, \
                 --ca-file or --plain-http",
                actions.len()
            )
        })?;
        println!("{name}@{digest}");
    }
    if !options.prefix.ends_with("/tinplate") {
        eprintln!(
            "warning: `tinplate new`, `lint` and `run` expect a prefix that ends in /tinplate"
        );
    }
    Ok(())
}

/// The host's oras, or else Debian's from the cache.
fn find_oras() -> anyhow::Result<PathBuf> {
    if output(Command::new("oras").arg("version")).is_ok() {
        return Ok("oras".into());
    }
    let fetched = Tools::for_registries().and_then(|tools| tools.program("oras"));
    fetched.context("pushing needs oras; install it")
}

/// Copies one archive to `name`, and gives the digest that the registry then has for it.
fn push(
    oras: &Path,
    directory: &Path,
    action: &str,
    name: &str,
    options: &Options,
) -> anyhow::Result<String> {
    let source = format!("{action}.tar:{VERSION}");
    let mut copy = Command::new(oras);
    copy.current_dir(directory).args(["copy", "--from-oci-layout", &source, name]);
    // `oras copy` has a source and a destination, so its flags say which they are for.
    copy.args(connection_flags(options, "to-")?);
    output(&mut copy)?;

    let mut resolve = Command::new(oras);
    resolve.current_dir(directory).args(["resolve", name]);
    resolve.args(connection_flags(options, "")?);
    Ok(output(&mut resolve)?.trim().to_owned())
}

/// The flags that tell oras how to reach the registry, each with `flag_prefix` before its name.
fn connection_flags(options: &Options, flag_prefix: &str) -> anyhow::Result<Vec<String>> {
    let mut flags = Vec::new();
    if let Some(ca_file) = &options.ca_file {
        // oras runs in the archives' directory.
        let ca_file = std::path::absolute(ca_file)?;
        flags.push(format!("--{flag_prefix}ca-file={}", ca_file.display()));
    }
    if options.plain_http {
        flags.push(format!("--{flag_prefix}plain-http"));
    }
    Ok(flags)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_is_a_host_and_perhaps_a_path() {
        for good in ["localhost", "localhost:5000/a/b", "[::1]:5000", "Registry.example.com/a-b"] {
            assert_eq!(parse_prefix(&format!("{good}/")).unwrap(), good);
        }
        for (bad, advice) in [
            ("https://example.com/a", "scheme"),
            ("me/tinplate", "host name"),
            ("example.com/Me", "small letters"),
            ("example.com/a:1", "--tag"),
        ] {
            assert!(parse_prefix(bad).unwrap_err().to_string().contains(advice), "{bad}");
        }
    }
}
