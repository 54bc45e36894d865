//! The host's apt, with a state of its own: it needs no root, and believes nothing is installed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;

use super::HOST_ARCHITECTURE;
use crate::process::output;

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
        // The host's hooks would act on the host's own package state.
        let hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success", "Post-Invoke-Stats"];
        let mut config = hooks.map(|hook| format!("#clear APT::Update::{hook};\n")).concat();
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
        self.run(&["update", "--error-on=any"]).map(drop)
    }

    pub fn run(&self, arguments: &[&str]) -> anyhow::Result<String> {
        let mut paths = vec![
            ("Dir::State::lists", "lists"),
            ("Dir::State::status", "status"),
            ("Dir::State::extended_states", "extended"),
            ("Dir::Cache", ""),
            ("Dir::Cache::archives", "archives"),
            ("Dir::Etc::preferences", "none"),
            ("Dir::Etc::preferencesparts", "empty"),
        ];
        if self.state.join("sources.list").exists() {
            paths.extend([
                ("Dir::Etc::sourcelist", "sources.list"),
                ("Dir::Etc::sourceparts", "empty"),
            ]);
        }
        let paths =
            paths.iter().map(|(key, name)| format!("{key}={}", self.state.join(name).display()));
        let architecture = format!("APT::Architecture={}", self.architecture);
        let settings = [
            &architecture,
            "APT::Install-Recommends=false",
            "APT::Sandbox::User=root",
            "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false",
            "Acquire::Languages=none",
            "Acquire::Retries=3",
            "Debug::NoLocking=true",
        ];
        let mut command = Command::new("apt-get");
        command
            .current_dir(self.state.join("archives"))
            .args(["-q", "-y", "-c"])
            .arg(self.state.join("apt.conf"));
        for option in paths.chain(settings.map(Into::into)) {
            command.arg("-o").arg(option);
        }
        output(command.args(arguments))
    }

    /// Downloads `packages` with all that they depend on, and returns the files.
    pub fn fetch_with_dependencies(&self, packages: &[&str]) -> anyhow::Result<Vec<PathBuf>> {
        self.run(&[&["install", "--download-only"], packages].concat())?;
        self.archives()
    }

    /// One file out of `package`. Nothing else of it touches the disk.
    pub fn fetch_file(&self, package: &str, ending: &str) -> anyhow::Result<Vec<u8>> {
        self.run(&["download", package])?;
        let archive = self.archives()?.pop().context("apt downloaded nothing")?;
        let content = Command::new("dpkg-deb").arg("--fsys-tarfile").arg(&archive).output()?.stdout;
        fs::remove_file(archive)?;
        for entry in tar::Archive::new(&content[..]).entries()? {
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

    fn archives(&self) -> anyhow::Result<Vec<PathBuf>> {
        let entries =
            fs::read_dir(self.state.join("archives"))?.flatten().map(|entry| entry.path());
        let mut archives: Vec<_> =
            entries.filter(|path| path.extension() == Some("deb".as_ref())).collect();
        archives.sort();
        Ok(archives)
    }
}
