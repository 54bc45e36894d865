//! Go's own `text/template` with Debian's Sprig and go-yaml, as a judge of our renderer.

use std::path::PathBuf;
use std::process::Command;

use tinplate_vm::cache;
use tinplate_vm::debian::Sysroot;
use tinplate_vm::process::output;

const SOURCE: &str = include_str!("judge.go");
/// Debian 12's Go cannot range over a number.
const SUITE: &str = "trixie";
const PACKAGES: [&str; 4] = [
    "golang-1.24-go",
    "golang-github-masterminds-sprig-dev",
    "golang-gopkg-yaml.v3-dev",
    "golang-k8s-sigs-yaml-dev",
];

/// The program of judge.go, built into the cache.
pub fn judge() -> anyhow::Result<PathBuf> {
    let sysroot = Sysroot::of("go", SUITE, &PACKAGES)?;
    let directory = cache::entry("go-judge", &format!("{sysroot:?} {SOURCE}"), |directory| {
        std::fs::write(directory.join("judge.go"), SOURCE)?;
        let (root, scratch) = (sysroot.path("usr/lib/go-1.24"), tempfile::tempdir_in(directory)?);
        let mut go = Command::new(root.join("bin/go"));
        go.env_clear().current_dir(directory).env("GOROOT", root).env("GOCACHE", scratch.path());
        go.env("GOPATH", sysroot.path("usr/share/gocode"))
            .env("GO111MODULE", "off")
            .env("CGO_ENABLED", "0");
        // The standard library is compiled too, which goes faster without optimising or collecting.
        go.env("GOGC", "400").args([
            "build",
            "-gcflags=all=-N -l -dwarf=false",
            "-ldflags=-s",
            "judge.go",
        ]);
        output(&mut go).map(drop)
    })?;
    Ok(directory.join("judge"))
}
