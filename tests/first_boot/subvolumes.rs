//! Systems in btrfs subvolumes. btrfs-progs makes each layout, and the kernel's own mounts show
//! what the booted system would see.

use super::host::Host;
use super::layouts::{self, Partition};
use crate::fixture::Fixture;

/// A disk with /boot on partition 1, and a system in a btrfs on partition 2.
struct BtrfsSystem {
    disk: String,
    partition: String,
    /// The mounts of the booted system, for [`Host::sh_as_booted`].
    mounts: Vec<String>,
}

/// How a distribution lays out its btrfs.
struct Distribution {
    /// Makes the subvolumes, at the top level.
    create: &'static str,
    /// The subvolume that gets the system's files.
    root: &'static str,
    /// Runs at the top level once the files are there.
    finish: &'static str,
    /// The options of `/`, `/home` and `/var` in fstab.
    options: [&'static str; 3],
}

const FEDORA: Distribution = Distribution {
    create: "for name in root home var; do btrfs subvolume create $name; done",
    root: "root",
    // A container, and what a write to the top level leaves there.
    finish: "btrfs subvolume create var/container; mkdir -p var/container/etc etc/cloud
             touch var/container/etc/os-release etc/cloud/cloud.cfg",
    options: ["compress=zstd:1,subvol=root", "subvol=home", "subvol=var"],
};

const OPENSUSE: Distribution = Distribution {
    create: "for name in @ @/home @/var @/.snapshots; do btrfs subvolume create $name; done
             mkdir @/.snapshots/1; btrfs subvolume create @/.snapshots/1/snapshot",
    root: "@/.snapshots/1/snapshot",
    // More snapshots than one search of the kernel's returns, and a rollback to one of them.
    finish: "cd @/.snapshots
             for number in $(seq 2 12); do
                 mkdir $number; btrfs subvolume snapshot 1/snapshot $number/snapshot
             done
             btrfs subvolume set-default 11/snapshot",
    options: ["defaults", "subvol=/@/home", "subvol=@/var"],
};

const UBUNTU: Distribution = Distribution {
    create: "for name in @ @home @var; do btrfs subvolume create $name; done",
    root: "@",
    finish: "btrfs subvolume snapshot @ @before-upgrade",
    options: ["defaults,subvol=@", "defaults,subvol=@home", "subvolid=258"],
};

impl Host<'_> {
    fn btrfs_system(&mut self, distribution: &Distribution) -> BtrfsSystem {
        let Distribution { create, root, finish, options } = distribution;
        layouts::write_disk(
            self,
            "disk",
            &[
                Partition::new(1, 8).named("boot").filled_by("mke2fs -q -t ext4 part"),
                Partition::new(2, 128).filled_by("mkfs.btrfs -q -L system part"),
            ],
        );
        let disk = self.attach("disk");
        let partition = format!("{disk}p2");
        let uuid = self.sh(&format!("blkid -p -o value -s UUID {partition}"));

        let mut fstab = String::from("PARTLABEL=boot /boot ext4 defaults 0 2\n");
        let mut mounts = Vec::new();
        for (point, options) in ["/", "/home", "/var"].into_iter().zip(options) {
            fstab += &format!("UUID={uuid} {point} btrfs {options} 0 0\n");
            mounts.push(format!("-o {options} {partition} {point}"));
        }
        mounts.push(format!("{disk}p1 /boot"));

        self.busybox_system();
        self.put("files/etc/fstab", fstab);
        self.put("files/etc/os-release", "");
        self.put("files/etc/cloud/cloud.cfg", "");
        self.sh("cd files; mkdir boot home root var; ln -s /var/lib/data etc/data");
        self.sh_on(&partition, &format!("{create}\ncp -a ../files/. {root}\n{finish}"));
        BtrfsSystem { disk, partition, mounts }
    }

    /// Has the four actions write into each subvolume, and reads the files as the system would.
    fn assert_actions_reach(&self, system: &BtrfsSystem, device: &str, name: &str) {
        let paths_of = |action: &str| {
            ["/etc", "/home/me", "/var/lib", "/etc/data"]
                .map(|path| format!("{path}/{name}-{action}"))
        };
        for path in paths_of("writefile") {
            self.write_own_path(device, &path).succeeds();
        }
        self.sh("rm -rf archive");
        for path in &paths_of("archive")[..3] {
            self.put(&format!("archive{path}"), path);
        }
        self.unpack_archive(device).succeeds();
        let commands = paths_of("cexec").map(|path| format!("printf {path} >{path}"));
        self.in_chroot(device, &commands.join(";")).succeeds();
        self.userdata2disk(device, &format!("#!/bin/{name}")).succeeds();
        self.assert_unmounted(&system.partition);

        let mut paths = [paths_of("writefile"), paths_of("cexec")].concat();
        paths.extend_from_slice(&paths_of("archive")[..3]);
        let script = format!(
            "/usr/sbin/chroot . /bin/cat {} /var/lib/cloud/seed/nocloud/user-data
             test -e etc/cloud/cloud.cfg.d/99_tinplate.cfg",
            paths.join(" ")
        );
        let expected = format!("{}#!/bin/{name}", paths.concat());
        assert_eq!(self.sh_as_booted(&system.mounts, &script), expected);
    }

    /// [`Host::assert_actions_reach`], by the disk and by the partition. No action may leave
    /// anything at the top level.
    fn assert_seen_as_booted(&self, system: &BtrfsSystem) {
        let top_level = [format!("-o subvolid=5 {} /", system.partition)];
        let list = "ls -A; [ ! -d etc ] || find etc";
        let before = self.sh_as_booted(&top_level, list);
        self.assert_actions_reach(system, &system.disk, "disk");
        self.assert_actions_reach(system, &system.partition, "partition");
        assert_eq!(self.sh_as_booted(&top_level, list), before);
        self.sh(&format!("btrfs check {}", system.partition));
    }

    /// Asserts that writing `path` on the partition makes the booted system's file `expected`.
    #[track_caller]
    fn assert_lands_at(&self, system: &BtrfsSystem, path: &str, expected: &str) {
        self.write_own_path(&system.partition, path).succeeds();
        assert_eq!(self.sh_as_booted(&system.mounts, &format!("cat .{expected}")), path);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn fedora_has_no_default_subvolume() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    let system = host.btrfs_system(&FEDORA);
    host.assert_seen_as_booted(&system);

    host.assert_lands_at(&system, "/root/etc/a", "/etc/a");
    host.assert_lands_at(&system, "/root/var/b", "/var/b");
    host.assert_lands_at(&system, "/root/root/c", "/root/c");
    host.assert_lands_at(&system, "/root/.ssh/d", "/root/.ssh/d");
    let unclear = host.write_own_path(&system.partition, "/root/e").succeeds();
    unclear.assert_logged(&["taken to be in root's home"]);

    host.sh("rm -r archive");
    host.put("archive/etc/f", "f");
    host.unpack_archive(&system.partition).set("DEST_PATH", "/root").succeeds();
    // On a whole disk there is no top level to count from.
    host.write_own_path(&system.disk, "/root/etc/g").succeeds();
    assert_eq!(host.sh_as_booted(&system.mounts, "cat etc/f root/etc/g"), "f/root/etc/g");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn opensuse_has_a_snapshot_as_its_default() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    let system = host.btrfs_system(&OPENSUSE);
    host.assert_seen_as_booted(&system);
    host.assert_lands_at(&system, "/@/var/a", "/var/a");
    host.assert_lands_at(&system, "/@/.snapshots/11/snapshot/etc/b", "/etc/b");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn ubuntu_has_its_root_in_at_with_or_without_a_default() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    let system = host.btrfs_system(&UBUNTU);
    host.assert_seen_as_booted(&system);
    host.assert_lands_at(&system, "/@/etc/a", "/etc/a");
    host.assert_lands_at(&system, "/@home/b", "/home/b");

    // The sandbox has no programs, but the work directory has the system's BusyBox.
    let outside = |device: &str, path: &str| {
        let command = format!("/work/files/bin/busybox touch /mountAction{path}");
        host.action("cexec").set("BLOCK_DEVICE", device).set("CMD_LINE", command).succeeds();
    };
    outside(&system.partition, "/@/etc/c");
    outside(&system.partition, "/var/d");
    outside(&system.disk, "/boot/e");
    let relative = host.action("cexec").set("BLOCK_DEVICE", &system.partition);
    relative
        .set("DEFAULT_INTERPRETER", "/work/files/bin/busybox sh -c")
        .set("CMD_LINE", "cd /mountAction && echo >@/etc/relative")
        .succeeds();
    host.sh_as_booted(&system.mounts, "ls etc/c var/d boot/e etc/relative");

    host.sh_on(&system.partition, "btrfs subvolume set-default @");
    host.assert_actions_reach(&system, &system.disk, "default");
    host.assert_lands_at(&system, "/etc/f", "/etc/f");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_missing_subvolume_and_a_second_system_are_named() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    let BtrfsSystem { disk, partition, .. } = &host.btrfs_system(&UBUNTU);
    host.sh_on(partition, "btrfs subvolume delete @home");
    for device in [disk, partition] {
        host.write_own_path(device, "/home/a").fails_with(&["/home", "subvol=@home", "/@var"]);
        host.write_own_path(device, "/var/a").succeeds();
    }

    host.put("archive/etc/a", "");
    host.sh("mkdir archive/var; ln archive/etc/a archive/var/link");
    host.unpack_archive(disk).fails_with(&["var/link", "different filesystems or subvolumes"]);

    host.sh_on(partition, "sed -i 's/subvol=@ /subvol=@before-upgrade /' @before*/etc/fstab");
    host.write_own_path(disk, "/a").fails_with(&["several", "subvolume /@,", "/@before-upgrade"]);
    host.write_own_path(partition, "/@/b").succeeds();
    assert_eq!(host.sh_on(partition, "cat @/b"), "/@/b");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_data_partition_with_a_backup_of_a_system_is_only_a_filesystem() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.sh("truncate -s 128M disk; mkfs.btrfs -q disk");
    let disk = host.attach("disk");
    host.sh_on(
        &disk,
        "btrfs subvolume create root; mkdir root/etc; touch root/etc/os-release
         echo UUID=1234 / btrfs subvol=root >root/etc/fstab",
    );
    host.write_own_path(&disk, "/notes").succeeds();
    assert_eq!(host.sh_on(&disk, "cat notes"), "/notes");
}
