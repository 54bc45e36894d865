//! Debian's own builds of the programs that tests compare against.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sched::CloneFlags;
use tinplate_vm::cache;
use tinplate_vm::debian::{SUITE, Sysroot};
use tinplate_vm::process::{output, shell_quote};

/// Packages, each with the programs that are put on the path.
type Contents = &'static [(&'static str, &'static [&'static str])];

const IMAGE_TOOLS: Contents = &[
    ("binutils", &["objcopy", "objdump"]),
    ("curl", &["curl"]),
    ("dosfstools", &["fsck.fat", "mkfs.fat"]),
    ("gdisk", &["sgdisk"]),
    ("mtools", &["mcopy", "mmd"]),
    ("xfsprogs", &["mkfs.xfs"]),
    ("zstd", &["zstd", "pzstd"]),
];

const TEST_TOOLS: Contents = &[
    ("apache2-utils", &["htpasswd"]),
    ("bzip2", &["bzip2"]),
    ("docker-registry", &["docker-registry"]),
    ("e2fsprogs", &["mke2fs", "debugfs"]),
    ("fdisk", &["fdisk", "sfdisk"]),
    ("gzip", &["gzip"]),
    ("iproute2", &["ip"]),
    ("isal", &["igzip"]),
    ("lbzip2", &["lbzip2"]),
    ("libarchive-tools", &["bsdtar"]),
    ("lz4", &["lz4"]),
    ("mount", &["losetup", "mount", "umount"]),
    ("nginx-light", &["nginx"]),
    ("openssl", &["openssl"]),
    ("pbzip2", &["pbzip2"]),
    ("pigz", &["pigz"]),
    ("qemu-utils", &["qemu-img", "qemu-io"]),
    ("strace", &["strace"]),
    ("tar", &["tar"]),
    ("time", &["time"]),
    ("tinyproxy-bin", &["tinyproxy"]),
    ("util-linux", &["blkid", "partx", "unshare", "wipefs"]),
    ("xz-utils", &["xz"]),
];

/// For the insides of installed systems.
const SYSTEM_TOOLS: Contents = &[
    ("acl", &["getfacl", "setfacl"]),
    ("attr", &["getfattr", "setfattr"]),
    ("btrfs-progs", &["mkfs.btrfs"]),
    ("busybox-static", &[]),
    ("dnsmasq-base", &["dnsmasq"]),
    ("ignition", &["ignition-validate"]),
    ("libcap2-bin", &["getcap", "setcap"]),
    ("lvm2", &["lvm"]),
];

/// What Debian 12 lacks.
const NEWER_TOOLS: Contents = &[("oras", &["oras"])];

/// Programs that work whatever the host has installed.
#[derive(Clone, Debug, Default)]
pub struct Tools {
    /// The packages that they come from.
    pub sysroots: Vec<Sysroot>,
    /// Directories of scripts that start them.
    directories: Vec<PathBuf>,
}

impl Tools {
    /// Just what it takes to build disk images.
    pub fn for_images() -> anyhow::Result<Self> {
        Self::default().with("image-tools", SUITE, IMAGE_TOOLS)
    }

    /// Everything.
    pub fn all() -> anyhow::Result<Self> {
        Self::for_images()?
            .with("test-tools", SUITE, TEST_TOOLS)?
            .with("newer-tools", "trixie", NEWER_TOOLS)?
            .with("system-tools", SUITE, SYSTEM_TOOLS)
    }

    fn with(mut self, name: &str, suite: &str, contents: Contents) -> anyhow::Result<Self> {
        let packages: Vec<_> = contents.iter().map(|(package, _)| *package).collect();
        let sysroot = Sysroot::of(name, suite, &packages)?;
        let scripts =
            cache::entry("launchers", &format!("{sysroot:?} {contents:?}"), |directory| {
                for program in contents.iter().flat_map(|(_, programs)| *programs) {
                    let path = directory.join(program);
                    std::fs::write(&path, launcher(&sysroot.command(program)?))?;
                    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755))?;
                }
                Ok(())
            })?;
        self.sysroots.push(sysroot);
        self.directories.push(scripts);
        Ok(self)
    }

    /// A command that runs `script` in `directory` with the tools first on its path. Any failure
    /// in it, also in a pipeline, fails the command.
    pub fn shell(&self, directory: &Path, script: &str) -> Command {
        let mut path: Vec<OsString> = self.directories.iter().map(Into::into).collect();
        path.extend(std::env::var_os("PATH"));
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", script]).current_dir(directory);
        bash.env("PATH", path.join(&OsString::from(":")));
        without_proxies(&mut bash);
        bash
    }

    /// Runs [`Tools::shell`] and returns its trimmed output.
    pub fn run(&self, directory: &Path, script: &str) -> anyhow::Result<String> {
        output(&mut self.shell(directory, script)).map(|text| text.trim().to_owned())
    }
}

/// Keeps the host's proxies from taking traffic that is meant for loopback.
fn without_proxies(command: &mut Command) {
    command.env("no_proxy", "localhost,127.0.0.1").env("NO_PROXY", "localhost,127.0.0.1");
}

fn launcher(command: &Command) -> String {
    let variables = command.get_envs().filter_map(|(name, value)| {
        Some(format!("export {}={}\n", name.display(), shell_quote(value?.display())))
    });
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words: Vec<_> = words.map(|word| shell_quote(word.display())).collect();
    format!("#!/bin/sh\n{}exec {} \"$@\"\n", variables.collect::<String>(), words.join(" "))
}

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
