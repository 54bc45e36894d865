//! A stand-in for an action's container that shows it no disk but a test's own.

use std::path::Path;

use tinplate_vm::process::shell_quote;

use crate::{ActionRun, LoopDevice, Workshop};

/// The action at `binary`, as the first process of an empty root with namespaces of its own.
///
/// Its /dev is a tmpfs with the nodes of `disks`, and a /dev/null of mode 0660, as one boot
/// environment has had it. Its sysfs is read-only and lists only `disks`. It works in the workshop's
/// directory, whose `resolv.conf` is its own if there is one. It keeps the caller's network.
pub fn action(shop: &Workshop, binary: &Path, disks: &[LoopDevice]) -> ActionRun {
    let disks: Vec<_> = disks.iter().map(|disk| shell_quote(&disk.path)).collect();
    let (binary, disks) = (shell_quote(binary.display()), disks.join(" "));
    let script = format!(
        r#"mkdir -p box; mount -t tmpfs tmpfs box; mkdir box/{{dev,etc,proc,sys,tmp,work}}
        mount -t tmpfs -o mode=755 tmpfs box/dev; mknod -m 660 box/dev/null c 1 3
        mount -t proc proc box/proc; mount -t sysfs -o ro sysfs box/sys; mount -t tmpfs tmpfs box/sys/block
        shopt -s nullglob
        for disk in {disks}; do
            cp -a "$disk" "$disk"p* box/dev; ln -s "../devices/virtual/block/${{disk#/dev/}}" box/sys/block
        done
        mount --bind . box/work; cp {binary} box/action; [ ! -e resolv.conf ] || cp resolv.conf box/etc
        exec env -u PATH -u LC_ALL -u GCONV_PATH "$(command -v unshare)" --root box --wd /work /action"#
    );
    let namespaces = "--mount --pid --uts --fork --kill-child";
    let shell = shop.shell("");
    let mut run = ActionRun::new("bash");
    let inner = shell_quote(script);
    run.0.arg("-c").arg(format!("exec unshare {namespaces} bash -euo pipefail -c {inner}"));
    run.0.current_dir(shop.path(""));
    run.0.envs(shell.get_envs().filter_map(|(name, value)| Some((name, value?))));
    run
}
