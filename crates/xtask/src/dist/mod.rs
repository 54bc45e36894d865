//! Static binaries, and image archives of them.

mod archive;
mod toolchain;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use tinplate_rig::paths;

use self::archive::Image;
pub use self::archive::VERSION;
pub use self::toolchain::Arch;
use crate::show;

/// The most that these may weigh on amd64. Every machine pulls them into its memory.
const MAX_MEGABYTES: [(&str, f64); 3] = [("image2disk", 6.0), ("kexec", 3.0), ("reboot", 2.0)];

#[derive(clap::Args)]
pub struct Options {
    /// The architectures to build for; several also give archives that hold them all
    #[arg(long, default_value = "amd64", value_delimiter = ',')]
    arch: Vec<Arch>,
    /// One more label for each image, such as org.opencontainers.image.source=URL
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
}

fn label(text: &str) -> anyhow::Result<(String, String)> {
    let (key, value) =
        text.split_once('=').filter(|(key, _)| !key.is_empty()).context("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// What the binaries are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Build {
    Shipped,
    /// For tests and the demo: the same static binaries, but quick to compile.
    Quick,
}

impl Build {
    /// The build that tests and the demo use.
    pub fn tested() -> Self {
        if paths::tests_shipped() { Self::Shipped } else { Self::Quick }
    }

    fn directory(self, name: &str) -> PathBuf {
        if self == Self::Shipped { paths::dist(name) } else { paths::tested_for(name) }
    }

    /// Builds every action for each of `arches`. Gives the directory whose archives hold them all.
    pub fn make(self, arches: &[Arch], labels: &[(String, String)]) -> anyhow::Result<PathBuf> {
        let actions = paths::actions()?;
        // A missing compiler shows before the first long build.
        let builds: anyhow::Result<Vec<_>> = arches.iter().map(|it| it.static_build()).collect();
        for (arch, build) in arches.iter().zip(builds?) {
            self.compile(*arch, build, &actions)?;
        }
        let joined = self.directory(if let [only] = arches { only.name() } else { paths::MULTI });
        fs::create_dir_all(&joined)?;
        for action in &actions {
            let (file, mut images) = (format!("{action}.tar"), Vec::new());
            for arch in arches {
                let directory = self.directory(arch.name());
                let image = Image::new(action, *arch, &fs::read(directory.join(action))?, labels)?;
                fs::write(directory.join(&file), image.archive()?)?;
                images.push(image);
            }
            if images.len() > 1 {
                fs::write(joined.join(file), archive::of_all(&images)?)?;
            }
        }
        Ok(joined)
    }

    fn compile(self, arch: Arch, mut build: Command, actions: &[String]) -> anyhow::Result<()> {
        let profile = match (self, arch) {
            (Self::Shipped, _) => "release",
            (Self::Quick, Arch::Amd64) => "quick",
            (Self::Quick, Arch::Arm64) => "quickest",
        };
        build.args(["--profile", profile]);
        show(build.args(actions.iter().flat_map(|action| ["--package", action])))?;

        let built = paths::debug_directory()?.with_file_name(arch.target()).join(profile);
        let directory = self.directory(arch.name());
        fs::create_dir_all(&directory)?;
        for action in actions {
            // Replaced and not overwritten, since the old one may be running.
            let _ = fs::remove_file(directory.join(action));
            fs::copy(built.join(action), directory.join(action))?;
        }
        if self == Self::Shipped && arch == Arch::Amd64 { check_sizes(&directory) } else { Ok(()) }
    }
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let archives = build(options)?;
    for action in paths::actions()? {
        let mut line = format!("{action:18}");
        for arch in options.arches() {
            let size = megabytes(&paths::dist(arch.name()).join(&action))?;
            line += &format!("  {} {size:.2} MB", arch.name());
        }
        println!("{line}");
    }
    println!("The image archives are in {}", archives.display());
    Ok(())
}

/// Builds what is shipped, and prints no more than cargo does. Gives the archives' directory.
pub fn build(options: &Options) -> anyhow::Result<PathBuf> {
    Build::Shipped.make(&options.arches(), &options.label)
}

/// Builds the amd64 actions that tests and the demo use.
pub fn build_for_tests() -> anyhow::Result<()> {
    Build::tested().make(&[Arch::Amd64], &[]).map(drop)
}

impl Options {
    /// Each once and in one order, which the digest of an index depends on.
    fn arches(&self) -> Vec<Arch> {
        Arch::ALL.into_iter().filter(|arch| self.arch.contains(arch)).collect()
    }
}

fn megabytes(file: &Path) -> anyhow::Result<f64> {
    Ok(file.metadata()?.len() as f64 / 1e6)
}

fn check_sizes(directory: &Path) -> anyhow::Result<()> {
    for (action, most) in MAX_MEGABYTES {
        let size = megabytes(&directory.join(action))?;
        ensure!(size <= most, "{action} has grown to {size:.2} MB, over its limit of {most} MB");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_over_its_limit_fails_the_build() {
        let directory = tempfile::tempdir().unwrap();
        let resize = |name, len| fs::File::create(directory.path().join(name))?.set_len(len);
        for (name, len) in [("image2disk", 6_000_000), ("kexec", 1), ("reboot", 2_000_000)] {
            resize(name, len).unwrap();
        }
        check_sizes(directory.path()).unwrap();
        resize("reboot", 2_000_001).unwrap();
        assert!(check_sizes(directory.path()).unwrap_err().to_string().starts_with("reboot"));
    }
}
