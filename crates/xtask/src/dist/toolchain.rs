//! The compilers and flags that give one static binary for one source, wherever it is built.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use tinplate_rig::{conda, paths};
use tinplate_vm::cache;
use tinplate_vm::debian::{SUITE, Sysroot};
use tinplate_vm::process::{output, shell_quote};

use crate::cargo;

/// A compiler takes only its own release's standard library. This is the oldest supported release.
const CONDA_RUST: [&str; 3] = [
    "rust=1.94.0",
    "rust-std-x86_64-unknown-linux-gnu=1.94.0",
    "rust-std-aarch64-unknown-linux-gnu=1.94.0",
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Arch {
    Amd64,
    Arm64,
}

impl Arch {
    pub const ALL: [Self; 2] = [Self::Amd64, Self::Arm64];

    /// As images name it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }

    /// As compilers name it.
    fn processor(self) -> &'static str {
        match self {
            Self::Amd64 => "x86_64",
            Self::Arm64 => "aarch64",
        }
    }

    pub fn target(self) -> String {
        format!("{}-unknown-linux-gnu", self.processor())
    }

    /// Whether a Rust compiler for it is installed or can be fetched.
    pub fn has_rust(self) -> bool {
        self.has_installed_rust() || cfg!(target_arch = "x86_64") && conda::is_available()
    }

    fn has_installed_rust(self) -> bool {
        let asked = ["--print", "target-libdir", "--target", &self.target()];
        output(Command::new(installed_rustc()).args(asked))
            .is_ok_and(|path| Path::new(path.trim()).is_dir())
    }

    /// `cargo build` for static binaries. Cross-compilers that the host lacks go into the cache.
    pub fn static_build(self) -> anyhow::Result<Command> {
        ensure_resolver_is_built_in()?;
        let target = self.target();
        let mut build = cargo(&["build", "--locked", "--target", &target]);
        ensure!(self.has_rust(), "Rust cannot build for it yet; run `rustup target add {target}`");
        let rustc = match self.has_installed_rust() {
            true => installed_rustc(),
            false => conda::bare_programs(&CONDA_RUST)?.join("rustc"),
        };
        build.env("RUSTC", &rustc);
        let suffix = target.replace('-', "_");
        if self.processor() != std::env::consts::ARCH {
            let prefix = self.cross_prefix()?;
            build.env(format!("CC_{suffix}"), format!("{prefix}gcc"));
            build.env(format!("AR_{suffix}"), format!("{prefix}ar"));
            build.env(
                format!("CARGO_TARGET_{}_LINKER", suffix.to_uppercase()),
                format!("{prefix}gcc"),
            );
        }

        // With --target, these flags stay away from build scripts and macros, which cannot be static.
        let mut flags = vec!["-Ctarget-feature=+crt-static".to_owned()];
        let mut c_flags = Vec::new();
        for (path, name) in local_paths(&rustc)? {
            flags.push(format!("--remap-path-prefix={}={name}", path.display()));
            c_flags.push(shell_quote(format!("-ffile-prefix-map={}={name}", path.display())));
        }
        build.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        build.env(format!("CFLAGS_{suffix}"), c_flags.join(" ")).env("CC_SHELL_ESCAPED_FLAGS", "1");
        Ok(build)
    }

    /// What the names of the C cross-compiler and its tools start with.
    fn cross_prefix(self) -> anyhow::Result<String> {
        let prefix = format!("{}-linux-gnu-", self.processor());
        if output(Command::new(format!("{prefix}gcc")).arg("--version")).is_ok() {
            return Ok(prefix);
        }
        ensure!(self == Self::Arm64, "install {prefix}gcc and its C library");
        let fetched = debian_cross_tools(&prefix);
        let directory = fetched.with_context(|| format!("{prefix}gcc is not installed"))?;
        Ok(directory.join(prefix).display().to_string())
    }
}

fn installed_rustc() -> PathBuf {
    std::env::var_os("RUSTC").unwrap_or("rustc".into()).into()
}

/// The paths that panic messages would carry into a binary, each with what stands in for it. The
/// workspace's own sources are named relatively anyway.
fn local_paths(rustc: &Path) -> anyhow::Result<Vec<(PathBuf, String)>> {
    let target = paths::debug_directory()?.parent().context("no target directory")?.to_owned();
    let mut paths = vec![(paths::cargo_home()?, "/cargo".into()), (target, "/target".into())];
    // Where the standard library's source is installed, rustc names it in place of its usual name.
    let sysroot = output(Command::new(rustc).args(["--print", "sysroot"]))?;
    let source = Path::new(sysroot.trim()).join("lib/rustlib/src/rust");
    if source.exists() {
        let version = output(Command::new(rustc).arg("-vV"))?;
        let commit = version.lines().find_map(|line| line.strip_prefix("commit-hash: "));
        paths.push((source, format!("/rustc/{}", commit.unwrap_or_default())));
    }
    Ok(paths)
}

fn ensure_resolver_is_built_in() -> anyhow::Result<()> {
    let glibc = output(Command::new("getconf").arg("GNU_LIBC_VERSION"))
        .context("the actions are built on Linux with glibc; see Dockerfile.actions elsewhere")?;
    let minor = glibc.trim().split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
    ensure!(
        minor.is_none_or(|minor| minor >= 34),
        "a static binary with {} cannot resolve names in an empty image; build on Debian 12, \
         Ubuntu 22.04 or later",
        glibc.trim()
    );
    Ok(())
}

/// A directory of scripts that start Debian's compiler for arm64, unpacked and not installed.
///
/// gcc starts further programs with the host's loader. They get the unpacked libraries by a search
/// path, which must leave out glibc's own, since those work only with their own loader.
fn debian_cross_tools(prefix: &str) -> anyhow::Result<PathBuf> {
    let packages = ["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"];
    let sysroot = Sysroot::of("arm64-compiler", SUITE, &packages)?;
    let libraries = shell_quote(sysroot.path("usr/lib/x86_64-linux-gnu").display());
    cache::entry("launchers", &format!("{sysroot:?} {prefix}"), |directory| {
        // Debian 12 keeps glibc in /lib, and the compiler's other libraries in /usr/lib.
        for tool in ["gcc", "ar"].map(|tool| format!("{prefix}{tool}")) {
            let program = shell_quote(sysroot.program(&tool)?.display());
            let script = format!("LD_LIBRARY_PATH={libraries} exec {program} \"$@\"");
            tinplate_rig::write_script(&directory.join(tool), &script)?;
        }
        Ok(())
    })
}
