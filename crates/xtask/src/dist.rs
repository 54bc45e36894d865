//! Static binaries, and an image archive of each.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::ensure;
use tinplate_rig::paths;
use tinplate_vm::process::output;

use crate::{cargo, image_archive, show};

#[derive(Default, clap::Args)]
pub struct Options {
    /// The architecture to build for
    #[arg(long, default_value = "amd64")]
    arch: Arch,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Arch {
    #[default]
    Amd64,
}

impl Arch {
    /// Its OCI name and its Rust target.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Amd64 => ("amd64", "x86_64-unknown-linux-gnu"),
        }
    }
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    build(options)?;
    for action in paths::actions()? {
        let binary = paths::dist(options.arch.names().0).join(&action);
        println!(
            "{} ({:.1} MB) and {action}.tar",
            binary.display(),
            binary.metadata()?.len() as f64 / 1e6
        );
    }
    Ok(())
}

/// Builds what is shipped, and prints no more than cargo does.
pub fn build(options: &Options) -> anyhow::Result<()> {
    build_into(options.arch, "release", &paths::dist(options.arch.names().0))
}

/// Builds what tests and the demo use.
pub fn build_for_tests() -> anyhow::Result<()> {
    build_into(
        Arch::Amd64,
        if paths::tests_shipped() { "release" } else { "quick" },
        &paths::tested(),
    )
}

fn build_into(arch: Arch, profile: &str, dist: &Path) -> anyhow::Result<()> {
    let (arch, target) = arch.names();
    let glibc = output(Command::new("getconf").arg("GNU_LIBC_VERSION"))?;
    let minor = glibc.trim().split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
    ensure!(
        minor.is_none_or(|minor| minor >= 34),
        "a static binary with {} cannot resolve names in an empty image; build on Debian 12, \
         Ubuntu 22.04 or later",
        glibc.trim()
    );
    let actions = paths::actions()?;
    let mut build = cargo(&["build", "--locked", "--profile", profile, "--target", target]);
    // With --target, these flags stay away from build scripts and macros, which cannot be static.
    build.env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+crt-static");
    show(build.args(actions.iter().flat_map(|action| ["--package", action])))?;

    let built = paths::debug_directory()?.with_file_name(target).join(profile);
    fs::create_dir_all(dist)?;
    for action in &actions {
        // Replaced and not overwritten, since the old one may be running.
        let _ = fs::remove_file(dist.join(action));
        fs::copy(built.join(action), dist.join(action))?;
        let archive = image_archive::build(action, arch, &fs::read(dist.join(action))?)?;
        fs::write(dist.join(format!("{action}.tar")), archive)?;
    }
    Ok(())
}
