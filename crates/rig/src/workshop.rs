//! Where a test or a benchmark works.

use std::path::PathBuf;
use std::process::Command;

use nix::sched::CloneFlags;
use tinplate_vm::cache;

use crate::Tools;

/// A scratch directory, and all the tools to work in it.
#[derive(Debug)]
pub struct Workshop {
    /// The tools.
    pub tools: Tools,
    directory: tempfile::TempDir,
}

impl Workshop {
    /// An empty one. It is beside the cache, since /tmp may lack room or direct I/O.
    pub fn new() -> anyhow::Result<Self> {
        let tools = Tools::all()?;
        Ok(Self {
            tools,
            directory: tempfile::Builder::new().prefix("work-").tempdir_in(cache::root()?)?,
        })
    }

    /// `name` in the directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Moves the calling thread, and all that it starts from now on, to a network of its own. There
    /// `images.test` is 127.0.0.1, and 192.0.2.7 is a second address of the loopback. Needs root.
    pub fn isolate(&self) -> anyhow::Result<()> {
        nix::sched::unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS)?;
        let script = "mount --make-rprivate /; echo 127.0.0.1 localhost images.test >hosts
            mount --bind hosts /etc/hosts; ip link set lo up; ip address add 192.0.2.7 dev lo";
        self.run(script).map(drop)
    }

    /// See [`Tools::shell`].
    pub fn shell(&self, script: &str) -> Command {
        self.tools.shell(self.directory.path(), script)
    }

    /// See [`Tools::run`].
    pub fn run(&self, script: &str) -> anyhow::Result<String> {
        self.tools.run(self.directory.path(), script)
    }
}
