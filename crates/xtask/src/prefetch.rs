//! Filling the cache for the end-to-end tests while the compiler is busy.
//!
//! A test fetches what it lacks by itself. But that is mostly waiting for the network, and the
//! tests that run beside it tend to wait for the same download, so the cores would idle.

use std::sync::atomic::{AtomicBool, Ordering};

use tinplate_rig::{conda, debian, go, judges, kubernetes, needs};
use tinplate_vm::Installer;

use crate::dist::{Arch, CompilerFlags};

/// The downloads, with those that are needed soonest at the start.
const STEPS: [fn() -> anyhow::Result<()>; 6] = [
    fetch_installer,
    fetch_arm64_compilers,
    build_debian_images,
    build_go_judge,
    judges::fetch,
    fetch_kubernetes,
];

/// Runs `build`, and meanwhile as many of the downloads as there is time for.
pub fn during(build: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
    let is_built = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for step in STEPS {
                if is_built.load(Ordering::Relaxed) {
                    break;
                }
                // Whatever needs this download tries it again, and then reports the error.
                let _ = step();
            }
        });
        let result = build();
        is_built.store(true, Ordering::Relaxed);
        result
    })
}

fn fetch_installer() -> anyhow::Result<()> {
    Installer::prepare()?;
    Ok(())
}

fn fetch_arm64_compilers() -> anyhow::Result<()> {
    // Making the command fetches the compilers that it names. It is not run.
    Arch::Arm64.static_build(CompilerFlags::default())?;
    Ok(())
}

fn build_debian_images() -> anyhow::Result<()> {
    if needs::can_use_loop_devices() {
        debian::image()?;
    }
    Ok(())
}

fn build_go_judge() -> anyhow::Result<()> {
    go::judge()?;
    Ok(())
}

fn fetch_kubernetes() -> anyhow::Result<()> {
    if conda::is_available() {
        kubernetes::fetch()?;
    }
    Ok(())
}
