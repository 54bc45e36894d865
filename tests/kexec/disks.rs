//! Disks whose boot files are on LVM or in btrfs subvolumes, made by the real tools.

use tinplate_vm::process::shell_quote;

use crate::fixture::Fixture;

/// Defines the shell functions `make_group`, `add_volume` and `on_part`.
pub const LVM: &str = include_str!("lvm.sh");

/// Makes the file `disk` from the files `partitions`, which are of whole MiB. It has GRUB's name in
/// its boot code.
pub fn join_partitions(fixture: &Fixture, partitions: &[&str]) {
    let mut script = String::new();
    let mut start_mib = 1;
    for name in partitions {
        let mib = fixture.path(name).metadata().unwrap().len() >> 20;
        script += &format!(
            "sgdisk -n 0:{start_mib}M:+{mib}M disk
             dd if={name} of=disk bs=1M seek={start_mib} conv=notrunc,sparse status=none\n"
        );
        start_mib += mib;
    }
    // The last MiB holds the backup GPT.
    fixture.sh(&format!(
        "rm -f disk; truncate -s {}M disk\n{script}printf '%-440s' GRUB | dd of=disk conv=notrunc",
        start_mib + 1
    ));
}

/// Makes the file `part` a btrfs with the files of the directory `top`. The directories in
/// `subvolumes` become subvolumes, and `default` the default one.
pub fn make_btrfs(fixture: &Fixture, subvolumes: &[&str], default: &str) {
    let mut script = "mount -o loop part mounted; cd mounted\n".to_owned();
    for path in subvolumes {
        script += &format!("mkdir -p $(dirname {path}); btrfs -q subvolume create {path}\n");
    }
    script += &format!(
        "cp -a ../top/. .; btrfs subvolume set-default ./{default}; cd ..; umount mounted"
    );
    fixture.sh(&format!(
        "rm -f part; truncate -s 16M part; mkfs.btrfs -q --mixed -L system part; mkdir -p mounted
         unshare --mount bash -euc {}",
        shell_quote(script)
    ));
}

/// Puts what makes a system into the directory `root`, with `fstab`, a kernel and an initrd.
pub fn put_system(fixture: &Fixture, root: &str, fstab: &str) {
    fixture.put(&format!("{root}/etc/os-release"), "ID=linux\n");
    fixture.put(&format!("{root}/etc/fstab"), fstab);
    fixture.put(&format!("{root}/boot/vmlinuz"), "kernel");
    fixture.put(&format!("{root}/boot/initrd"), "initrd");
}

/// A GRUB entry that runs `commands`, and boots the kernel and initrd in `directory`.
pub fn entry(commands: &str, directory: &str, arguments: &str) -> String {
    format!(
        "menuentry Linux {{\n{commands}\nlinux {directory}/vmlinuz {arguments}\n\
         initrd {directory}/initrd\n}}\n"
    )
}
