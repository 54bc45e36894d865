//! Debian's packages, unpacked into the cache and run from there.
//!
//! A program is started through the unpacked dynamic loader with the unpacked libraries, so it
//! does not depend on what the host has installed.

mod apt;
mod mirror;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

pub use self::mirror::{SUITE, mirror};
use crate::cache;
use crate::process::output;

const HOST_ARCHITECTURE: &str = "amd64";
const LOADER: &str = "ld-linux-x86-64.so.2";
const LIBRARIES: [&str; 2] = ["lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu"];
const PROGRAMS: [&str; 4] = ["usr/bin", "usr/sbin", "bin", "sbin"];

/// A set of packages with their dependencies, unpacked and not configured.
#[derive(Clone, Debug)]
pub struct Sysroot {
    root: PathBuf,
}

impl Sysroot {
    /// The cached sysroot of `packages`, fetched first if there is none. `name` is for people.
    pub fn of(name: &str, suite: &str, packages: &[&str]) -> anyhow::Result<Self> {
        Self::of_architecture(name, suite, HOST_ARCHITECTURE, packages)
    }

    /// The same for another `architecture`, such as `arm64`. Its programs are only for a guest.
    pub fn of_architecture(
        name: &str,
        suite: &str,
        architecture: &'static str,
        packages: &[&str],
    ) -> anyhow::Result<Self> {
        ensure!(
            cfg!(target_arch = "x86_64")
                && Command::new("apt-get").arg("--version").output().is_ok(),
            "this needs an amd64 host with apt, such as Debian or Ubuntu"
        );
        let recipe = match architecture {
            HOST_ARCHITECTURE => format!("{suite} {packages:?}"),
            foreign => format!("{suite} {packages:?} {foreign}"),
        };
        let root = cache::entry(name, &recipe, |root| {
            eprintln!("Fetching Debian's packages for the {name} into {}", root.display());
            let state = tempfile::tempdir_in(root)?;
            let apt = mirror::open(state.path(), suite, architecture)?;
            for archive in apt.fetch_with_dependencies(packages)? {
                output(Command::new("dpkg-deb").arg("--extract").arg(archive).arg(root))?;
            }
            state.close()?;
            Ok(confine_links(root, root)?)
        });
        Ok(Self {
            root: root.with_context(|| format!("cannot fetch the packages for the {name}"))?,
        })
    }

    /// Where `path` of the packages is on the host.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    /// Where the program `name` is.
    pub fn program(&self, name: &str) -> anyhow::Result<PathBuf> {
        let mut places = PROGRAMS.iter().map(|directory| self.path(directory).join(name));
        places
            .find(|path| path.is_file())
            .with_context(|| format!("{} has no {name}", self.root.display()))
    }

    fn loader(&self) -> Command {
        let directories = LIBRARIES.map(|directory| self.path(directory).into_os_string());
        let [old, merged] = LIBRARIES.map(|directory| self.path(directory).join(LOADER));
        let mut command = Command::new(if old.exists() { old } else { merged });
        command
            .arg("--inhibit-cache")
            .arg("--library-path")
            .arg(directories.join(&OsString::from(":")));
        command.env("GCONV_PATH", self.path(LIBRARIES[1]).join("gconv")).env("LC_ALL", "C");
        command
    }

    /// A command that runs the dynamically linked program `name`.
    pub fn command(&self, name: &str) -> anyhow::Result<Command> {
        let mut command = self.loader();
        command.args(["--argv0", name]).arg(self.program(name)?);
        Ok(command)
    }

    /// The shared libraries that `program` needs, by the names that it asks for.
    pub fn libraries(&self, program: &Path) -> anyhow::Result<Vec<PathBuf>> {
        let listing = output(self.loader().arg("--list").arg(program))?;
        let found =
            listing.lines().filter_map(|line| line.split_once(" => ")?.1.rsplit_once(" (0x"));
        Ok(found.map(|(path, _)| path.into()).collect())
    }

    /// The version of the kernel among the packages.
    pub fn kernel_version(&self) -> anyhow::Result<String> {
        let first =
            fs::read_dir(self.path("lib/modules"))?.next().context("there is no kernel")??;
        Ok(first.file_name().to_string_lossy().into_owned())
    }
}

/// Makes absolute links lead into `root` instead of out to the host.
fn confine_links(root: &Path, directory: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let (kind, path) = entry.and_then(|entry| Ok((entry.file_type()?, entry.path())))?;
        if kind.is_dir() {
            confine_links(root, &path)?;
        } else if kind.is_symlink()
            && let Ok(target) = fs::read_link(&path)?.strip_prefix("/")
        {
            let depth = directory.components().count() - root.components().count();
            fs::remove_file(&path)?;
            std::os::unix::fs::symlink(Path::new(&"../".repeat(depth)).join(target), &path)?;
        }
    }
    Ok(())
}
