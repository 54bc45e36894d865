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
        let go_root = sysroot.path("usr/lib/go-1.24");
        let build_cache = tempfile::tempdir_in(directory)?;
        let mut go = Command::new(go_root.join("bin/go"));
        go.env_clear().current_dir(directory);
        go.env("GOROOT", go_root);
        go.env("GOCACHE", build_cache.path());
        // Debian's Go libraries are a GOPATH tree, which Go reads only with modules turned off.
        go.env("GOPATH", sysroot.path("usr/share/gocode"));
        go.env("GO111MODULE", "off");
        go.env("CGO_ENABLED", "0");
        // The standard library is compiled too. That goes faster with fewer garbage collections,
        // and without optimisation or debug information.
        go.env("GOGC", "400");
        go.args(["build", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s", "judge.go"]);
        output(&mut go)?;
        Ok(())
    })?;
    Ok(directory.join("judge"))
}
