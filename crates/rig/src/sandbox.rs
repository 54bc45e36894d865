//! A stand-in for an action's container that shows it no disk but a test's own.

use std::path::Path;

use tinplate_vm::process::shell_quote;

use crate::{ActionRun, LoopDevice, WorkDir};

/// The action at `binary`, as the first process of an empty root with namespaces of its own.
///
/// Its /dev is a tmpfs with the nodes of `disks`, and a /dev/null of mode 0660, as one boot
/// environment has had it. Its sysfs is read-only and lists only `disks`. It runs in the work
/// directory, and gets the `resolv.conf` there if there is one. It keeps the caller's network.
pub fn action(work_dir: &WorkDir, binary: &Path, disks: &[LoopDevice]) -> ActionRun {
    let script = shell_quote(enter_root_script(binary, disks));
    let namespaces = "--mount --pid --uts --fork --kill-child";
    let mut run = ActionRun::new("bash");
    run.0.arg("-c").arg(format!("exec unshare {namespaces} bash -euo pipefail -c {script}"));
    run.0.current_dir(work_dir.path(""));
    // An ActionRun starts with no environment, but the script needs the work directory's tools.
    for (name, value) in work_dir.shell("").get_envs() {
        if let Some(value) = value {
            run.0.env(name, value);
        }
    }
    run
}

/// A script that builds the empty root in the directory `box`, and starts the action there.
fn enter_root_script(binary: &Path, disks: &[LoopDevice]) -> String {
    let binary = shell_quote(binary.display());
    let disks: Vec<_> = disks.iter().map(|disk| shell_quote(&disk.path)).collect();
    let disks = disks.join(" ");
    format!(
        r#"mkdir -p box; mount -t tmpfs tmpfs box; mkdir box/{{dev,etc,proc,sys,tmp,work}}
        mount -t tmpfs -o mode=755 tmpfs box/dev; mknod -m 660 box/dev/null c 1 3
        mount -t proc proc box/proc; mount -t sysfs -o ro sysfs box/sys; mount -t tmpfs tmpfs box/sys/block
        shopt -s nullglob
        for disk in {disks}; do
            cp -a "$disk" "$disk"p* box/dev; ln -s "../devices/virtual/block/${{disk#/dev/}}" box/sys/block
        done
        mount --bind . box/work; cp {binary} box/action; [ ! -e resolv.conf ] || cp resolv.conf box/etc
        exec env -u PATH -u LC_ALL -u GCONV_PATH "$(command -v unshare)" --root box --wd /work /action"#
    )
}
