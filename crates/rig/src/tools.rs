//! Debian's own builds of the programs that tests compare against.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use tinplate_vm::cache;
use tinplate_vm::debian::{SUITE, Sysroot};
use tinplate_vm::process::{output, shell_quote};

/// Packages, each with the programs that are put on the path.
pub type Contents = &'static [(&'static str, &'static [&'static str])];

/// For building disk images, which is all that the demo needs.
const IMAGE_TOOLS: Contents = &[
    ("binutils", &["objcopy", "objdump"]),
    ("curl", &["curl"]),
    ("dosfstools", &["fsck.fat", "mkfs.fat"]),
    ("gdisk", &["sgdisk"]),
    ("mtools", &["mcopy", "mmd"]),
    ("xfsprogs", &["mkfs.xfs"]),
    ("zstd", &["zstd", "pzstd"]),
];

/// The servers, packers and disk tools of the tests and the benchmark.
const TEST_TOOLS: Contents = &[
    ("apache2-utils", &["htpasswd"]),
    ("bzip2", &["bzip2"]),
    ("docker-registry", &["docker-registry"]),
    ("e2fsprogs", &["mke2fs", "debugfs"]),
    ("fdisk", &["fdisk", "sfdisk"]),
    ("gzip", &["gzip"]),
    ("iproute2", &["ip", "tc"]),
    ("isal", &["igzip"]),
    ("lbzip2", &["lbzip2"]),
    ("libarchive-tools", &["bsdtar"]),
    ("lz4", &["lz4"]),
    ("mount", &["losetup", "mount", "umount"]),
    ("nginx-light", &["nginx"]),
    ("openssl", &["openssl"]),
    ("pbzip2", &["pbzip2"]),
    ("pigz", &["pigz"]),
    ("qemu-user", &["qemu-aarch64"]),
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
    ("btrfs-progs", &["btrfs", "mkfs.btrfs"]),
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

    /// Just oras.
    pub fn for_registries() -> anyhow::Result<Self> {
        Self::default().with("newer-tools", "trixie", NEWER_TOOLS)
    }

    /// The tools that every work directory has.
    pub fn all() -> anyhow::Result<Self> {
        Self::for_images()?
            .with("test-tools", SUITE, TEST_TOOLS)?
            .with("newer-tools", "trixie", NEWER_TOOLS)?
            .with("system-tools", SUITE, SYSTEM_TOOLS)
    }

    /// These tools and `contents`, which come from Debian's release `suite`. `name` stands in
    /// messages and in the name of the cache's directory.
    pub fn with(mut self, name: &str, suite: &str, contents: Contents) -> anyhow::Result<Self> {
        let packages: Vec<_> = contents.iter().map(|(package, _)| *package).collect();
        let sysroot = Sysroot::of(name, suite, &packages)?;
        let recipe = format!("{sysroot:?} {contents:?}");
        let scripts = cache::entry("launchers", &recipe, |directory| {
            for (_, programs) in contents {
                for program in *programs {
                    let script = launcher_script(&sysroot.command(program)?);
                    write_script(&directory.join(program), &script)?;
                }
            }
            Ok(())
        })?;
        self.sysroots.push(sysroot);
        self.directories.push(scripts);
        Ok(self)
    }

    /// The script that starts the tool `name`.
    pub fn program(&self, name: &str) -> anyhow::Result<PathBuf> {
        let mut places = self.directories.iter().map(|directory| directory.join(name));
        places.find(|path| path.is_file()).with_context(|| format!("{name} is not among the tools"))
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

/// A script that runs `command`, with its variables, and passes its own arguments on.
fn launcher_script(command: &Command) -> String {
    let mut script = String::new();
    for (name, value) in command.get_envs() {
        if let Some(value) = value {
            script += &format!("export {}={}\n", name.display(), shell_quote(value.display()));
        }
    }
    script += &format!("exec {}", shell_quote(command.get_program().display()));
    for argument in command.get_args() {
        script += &format!(" {}", shell_quote(argument.display()));
    }
    script + " \"$@\""
}

/// Makes `path` a shell script that can be run.
pub fn write_script(path: &Path, script: &str) -> std::io::Result<()> {
    std::fs::write(path, format!("#!/bin/sh\n{script}\n"))?;
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755))
}
