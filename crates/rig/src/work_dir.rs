//! The scratch directory in which a test or a benchmark runs its shell scripts.

use std::path::PathBuf;
use std::process::Command;

use nix::sched::CloneFlags;
use tinplate_vm::cache;

use crate::Tools;

/// A scratch directory, and all the tools to work in it.
#[derive(Debug)]
pub struct WorkDir {
    /// The programs that its scripts find first on their path.
    pub tools: Tools,
    directory: tempfile::TempDir,
}

impl WorkDir {
    /// Makes an empty one, which is deleted when this is dropped. It is in the cache directory,
    /// since /tmp may lack room or direct I/O.
    pub fn new() -> anyhow::Result<Self> {
        let tools = Tools::all()?;
        let directory = tempfile::Builder::new().prefix("work-").tempdir_in(cache::root()?)?;
        Ok(Self { tools, directory })
    }

    /// The path of `name` in the directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Moves the calling thread, and all that it starts from now on, to a network of its own. There
    /// `images.test` is 127.0.0.1, and 192.0.2.7 is a second address of the loopback. Needs root.
    pub fn isolate(&self) -> anyhow::Result<()> {
        nix::sched::unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWNS)?;
        // The mounts are made private first, or the new /etc/hosts could show on the host too.
        let script = "mount --make-rprivate /; echo 127.0.0.1 localhost images.test >hosts
            mount --bind hosts /etc/hosts; ip link set lo up; ip address add 192.0.2.7 dev lo";
        self.run(script)?;
        Ok(())
    }

    /// Makes `<name>.crt` and `<name>.key` for 127.0.0.1 and images.test, signed by a new CA in
    /// `<name>-ca.crt`.
    pub fn certificate(&self, name: &str) -> anyhow::Result<()> {
        let request = "openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        self.run(&format!(
            "{request} -subj /CN={name}-ca -addext basicConstraints=critical,CA:TRUE \
                 -keyout {name}-ca.key -out {name}-ca.crt
             {request} -subj /CN={name} -addext subjectAltName=IP:127.0.0.1,DNS:images.test \
                 -CA {name}-ca.crt -CAkey {name}-ca.key -keyout {name}.key -out {name}.crt"
        ))?;
        Ok(())
    }

    /// A command that runs `script` in the directory, as [`Tools::shell`] describes.
    pub fn shell(&self, script: &str) -> Command {
        self.tools.shell(self.directory.path(), script)
    }

    /// Runs `script` in the directory, and returns its trimmed output.
    pub fn run(&self, script: &str) -> anyhow::Result<String> {
        self.tools.run(self.directory.path(), script)
    }
}
