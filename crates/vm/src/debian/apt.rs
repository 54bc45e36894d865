//! The host's apt, with a state of its own: it needs no root, and believes nothing is installed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;

use crate::process::output;

/// Debian's name for the only architecture of host that is supported.
pub const HOST_ARCHITECTURE: &str = "amd64";

/// The host's hooks around `apt-get update`, which would act on the host's own package state.
const UPDATE_HOOKS: [&str; 4] =
    ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success", "Post-Invoke-Stats"];

/// Options for every run of apt-get.
const FIXED_OPTIONS: [&str; 6] = [
    "APT::Install-Recommends=false",
    // Run as root, apt would download as the user `_apt`, who cannot reach the state.
    "APT::Sandbox::User=root",
    // Neither the catalogue of applications nor translations are needed.
    "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false",
    "Acquire::Languages=none",
    "Acquire::Retries=3",
    // The state is private, so there is nobody to lock out.
    "Debug::NoLocking=true",
];

/// Runs apt-get on one private state.
pub struct Apt {
    state: PathBuf,
    /// Whose packages it fetches, by Debian's name for it.
    architecture: &'static str,
}

impl Apt {
    /// Keeps its state in the new directory `state`. It has the host's sources, proxies and keys.
    pub fn new(state: &Path) -> anyhow::Result<Self> {
        for directory in ["lists/partial", "archives/partial", "empty"] {
            fs::create_dir_all(state.join(directory))?;
        }
        fs::write(state.join("status"), "")?;
        // In apt's configuration, `#clear` is a command and not a comment.
        let mut config = String::new();
        for hook in UPDATE_HOOKS {
            config += &format!("#clear APT::Update::{hook};\n");
        }
        config += "#clear APT::Architectures;\n#clear APT::Default-Release;\n";
        fs::write(state.join("apt.conf"), config)?;
        Ok(Self { state: state.to_owned(), architecture: HOST_ARCHITECTURE })
    }

    /// The same, for the packages of `architecture`.
    pub fn for_architecture(self, architecture: &'static str) -> Self {
        Self { architecture, ..self }
    }

    /// Replaces the host's sources with one line, and reads its index.
    pub fn use_source(&self, line: &str) -> anyhow::Result<()> {
        fs::write(self.state.join("sources.list"), format!("{line}\n"))?;
        self.run(&["update", "--error-on=any"])?;
        Ok(())
    }

    /// Runs apt-get with `arguments`, and returns what it printed.
    pub fn run(&self, arguments: &[&str]) -> anyhow::Result<String> {
        let mut command = Command::new("apt-get");
        // `apt-get download` writes into the working directory.
        command.current_dir(self.state.join("archives"));
        command.args(["-q", "-y", "-c"]).arg(self.state.join("apt.conf"));
        for option in self.options() {
            command.arg("-o").arg(option);
        }
        output(command.args(arguments))
    }

    /// The options that point apt-get at the private state, and all the others.
    fn options(&self) -> Vec<String> {
        let in_state = |key: &str, name: &str| format!("{key}={}", self.state.join(name).display());
        let mut options = vec![
            in_state("Dir::State::lists", "lists"),
            in_state("Dir::State::status", "status"),
            in_state("Dir::State::extended_states", "extended"),
            in_state("Dir::Cache", ""),
            in_state("Dir::Cache::archives", "archives"),
            // A file that does not exist and an empty directory hide the host's pinning.
            in_state("Dir::Etc::preferences", "none"),
            in_state("Dir::Etc::preferencesparts", "empty"),
        ];
        let has_own_source = self.state.join("sources.list").exists();
        if has_own_source {
            options.push(in_state("Dir::Etc::sourcelist", "sources.list"));
            options.push(in_state("Dir::Etc::sourceparts", "empty"));
        }
        options.push(format!("APT::Architecture={}", self.architecture));
        options.extend(FIXED_OPTIONS.map(String::from));
        options
    }

    /// Downloads `packages` with all that they depend on, and returns the files.
    pub fn fetch_with_dependencies(&self, packages: &[&str]) -> anyhow::Result<Vec<PathBuf>> {
        self.run(&[&["install", "--download-only"], packages].concat())?;
        self.archives()
    }

    /// The content of the file in `package` whose path, without its extension, ends in `ending`.
    /// Nothing is unpacked onto the disk.
    pub fn fetch_file(&self, package: &str, ending: &str) -> anyhow::Result<Vec<u8>> {
        self.run(&["download", package])?;
        let archive = self.archives()?.pop().context("apt downloaded nothing")?;
        let dpkg = Command::new("dpkg-deb").arg("--fsys-tarfile").arg(&archive).output()?;
        fs::remove_file(archive)?;
        for entry in tar::Archive::new(dpkg.stdout.as_slice()).entries()? {
            let mut entry = entry?;
            let is_file = entry.header().entry_type().is_file();
            if is_file && entry.path()?.with_extension("").ends_with(ending) {
                let mut bytes = Vec::new();
                std::io::copy(&mut entry, &mut bytes)?;
                return Ok(bytes);
            }
        }
        anyhow::bail!("the package {package} holds no {ending}")
    }

    /// The packages that have been downloaded.
    fn archives(&self) -> anyhow::Result<Vec<PathBuf>> {
        let mut archives = Vec::new();
        for entry in fs::read_dir(self.state.join("archives"))?.flatten() {
            let path = entry.path();
            if path.extension().is_some_and(|extension| extension == "deb") {
                archives.push(path);
            }
        }
        archives.sort();
        Ok(archives)
    }
}
