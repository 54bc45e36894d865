//! A whole disk stands for the system on it, with the mounts of its fstab.

use super::host::Host;
use super::layouts::{self, Partition};
use crate::fixture::Fixture;
use crate::poll::wait_until;
use crate::process::Running;

const ROOT: &str = "mke2fs -q -t ext4 -L root -d files part";
const EMPTY: &str = "mke2fs -q -t ext4 part";

/// Names partitions 2 to 5 in four ways.
const FSTAB: &str = "/dev/vda1 / ext4 defaults 0 1
    /dev/disk/by-partlabel/efi /boot/efi auto defaults
    PARTLABEL=boot /boot ext4 defaults
    LABEL=\"var\" /var ext4 defaults
    /dev/vda5 /home ext4 defaults
    /var/www /srv none bind
    /var/motd /etc/motd none bind
    /dev/vdb2 /data ext4 nofail
    LABEL=elsewhere /opt ext4 defaults
    nas:/export /mnt nfs defaults
    tmpfs /tmp tmpfs defaults
    /dev/sr0 /media auto noauto";

impl Host<'_> {
    /// Makes the file `name` a disk whose system has [`FSTAB`].
    fn write_system_disk(&self, name: &str) {
        self.busybox_system();
        self.put("files/etc/fstab", FSTAB);
        self.put("var/motd", "");
        self.sh("mkdir var/www; cd files; mkdir boot home opt srv tmp var; touch etc/motd
            ln -s ../usr/lib/os-release etc/os-release; ln -s /boot/efi efi
            ln -s /home/me ../var/me; ln -s ../opt/a etc/away");
        layouts::write_disk(
            self,
            name,
            &[
                Partition::new(1, 16).filled_by(ROOT),
                Partition::new(2, 8).named("boot").filled_by(EMPTY),
                Partition::new(3, 8).named("efi").filled_by(EMPTY),
                Partition::new(4, 8).filled_by("mke2fs -q -t ext4 -L var -d var part"),
                Partition::new(5, 8).filled_by(EMPTY),
            ],
        );
    }

    fn assert_all_released(&self, disk: &str) {
        for number in 1..=5 {
            self.assert_released(&format!("{disk}p{number}"));
        }
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn files_land_where_the_booted_system_has_them_and_not_on_a_clone() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.write_system_disk("disk");
    host.sh("cp disk clone");
    let before = host.sha256("clone");
    host.attach("clone");
    let disk = &host.attach("disk");
    let read = |number, path| host.sh_on(&format!("{disk}p{number}"), &format!("cat {path}"));

    for (path, partition, stored_as) in [
        ("/etc/a", 1, "etc/a"),
        ("/media/a", 1, "media/a"),
        ("/boot/a", 2, "a"),
        ("/boot/efi/EFI/a", 3, "EFI/a"),
        ("/efi/b", 3, "b"),
        ("/var/lib/a", 4, "lib/a"),
        ("/srv/a", 4, "www/a"),
        ("/etc/motd", 4, "motd"),
        ("/var/me/a", 5, "me/a"),
    ] {
        host.write_own_path(disk, path).succeeds();
        assert_eq!(read(partition, stored_as), path);
    }

    for path in ["boot/efi/c", "home/c", "var/c"] {
        host.put(&format!("archive/{path}"), path);
    }
    host.sh("mkdir archive/{opt,tmp}; chmod 750 archive/home; ln archive/var/{c,link}");
    host.unpack_archive(disk).succeeds();
    assert_eq!([read(3, "c"), read(4, "link"), read(5, "c")], ["boot/efi/c", "var/c", "home/c"]);
    assert_eq!(host.sh_on(&format!("{disk}p5"), "stat -c %a ."), "750");

    host.in_chroot(disk, "echo d | tee /efi/d /srv/d /home/d /tmp/d").succeeds();
    assert_eq!([read(3, "d"), read(4, "www/d"), read(5, "d")], ["d"; 3]);

    assert_eq!(host.sh_on(&format!("{disk}p1"), "find boot home srv var -mindepth 1"), "");
    host.assert_all_released(disk);
    host.sh("sync");
    assert_eq!(host.sha256("clone"), before);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn nothing_is_written_where_a_mount_that_cannot_be_had_would_hide_it() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.write_system_disk("disk");
    host.sh("mke2fs -q -t ext4 -L elsewhere other 8M");
    host.attach("other");
    let disk = &host.attach("disk");
    let root = &format!("{disk}p1");
    let before = host.sh_on(root, "find | sort");

    for (path, reason) in [
        ("/opt/a", "LABEL=elsewhere is not on this disk"),
        ("/etc/away", "LABEL=elsewhere is not on this disk"),
        ("/data/a/b", "/dev/vdb2 is not on this disk"),
        ("/mnt/a", "nas:/export (nfs)"),
        ("/tmp/a", "tmpfs"),
    ] {
        host.write_own_path(disk, path).fails_with(&["fstab mounts", reason]);
    }
    host.put("archive/etc/first", "");
    host.put("archive/opt/second", "");
    host.unpack_archive(disk).fails_with(&["nothing was unpacked", "opt/second", "elsewhere"]);
    for point in ["/opt", "/data", "/mnt"] {
        host.in_chroot(disk, &format!("touch {point}/a")).fails_with(&["Read-only file system"]);
    }
    assert_eq!(host.sh_on(root, "find | sort"), before);

    let unchecked = host.unpack_archive(disk).set("INSECURE_NO_TARFILE_CHECKSUM_VERIFICATION", "1");
    unchecked.fails_with(&["opt/second", "elsewhere"]);
    host.sh("rm -r archive/opt; ln -s /etc archive/home");
    host.unpack_archive(disk).fails_with(&["home", "mounts a directory there"]);

    // One partition is still only that filesystem.
    host.write_own_path(root, "/boot/a").succeeds().assert_logged(&["will hide /boot/a"]);
    assert_eq!(host.sh_on(root, "cat boot/a"), "/boot/a");
    host.assert_all_released(disk);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_disk_with_no_system_or_several_is_listed() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.put("files/etc/os-release", "");
    let data = || Partition::new(3, 8).named("data").filled_by(EMPTY);
    layouts::write_disk(host, "none", &[data()]);
    let [first, second] = [1, 2].map(|number| Partition::new(number, 8).filled_by(ROOT));
    layouts::write_disk(host, "two", &[first, second, data()]);
    layouts::flatcar(host, "flatcar");
    let [none, two, flatcar] = ["none", "two", "flatcar"].map(|name| host.attach(name));

    host.write_own_path(&none, "/a").fails_with(&["no installed system", "3 (data, ext4)"]);
    host.write_own_path(&two, "/a").fails_with(&["several", "partition 1", "partition 2"]);
    host.write_own_path(&two, "/a").set("PARTITION", "2").succeeds();
    host.write_own_path(&flatcar, "/a").fails_with(&["Flatcar", "PARTITION", "(OEM, btrfs)"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_kill_in_the_middle_of_an_archive_leaves_nothing_mounted() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.write_system_disk("disk");
    let disk = &host.attach("disk");
    host.put("archive/boot/efi/a", "");
    host.put("archive/home/last", "");
    // The padding is read to its end, which keeps the action at work after the last file.
    host.sh("tar -C archive -cf archive.tar boot home; truncate -s 1T archive.tar");
    // No sandbox, whose own mount namespace would take any mount along when it ends.
    let run = host
        .fixture
        .action("archive2disk")
        .set("DEST_DISK", disk)
        .set("ARCHIVE_URL", "archive.tar")
        .set("INSECURE_NO_TARFILE_CHECKSUM_VERIFICATION", "1");
    let running = Running::start(run);
    let look = format!("ls /proc/{}/fd/*/last", running.pid());
    wait_until("the last file is in a mount that it holds", || host.run(&look).is_ok());
    running.kill();
    host.assert_all_released(disk);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_root_and_a_var_on_logical_volumes_that_are_not_active() {
    let fixture = &Fixture::new();
    let Some(host) = &mut Host::new(fixture) else { return };
    host.put("files/etc/cloud/cloud.cfg", "");
    host.put(
        "files/etc/fstab",
        "/dev/mapper/my--vg-root / ext4\n/dev/my-vg/var /var ext4\n/dev/my-vg/gone /opt ext4",
    );
    layouts::write_disk(host, "disk", &[Partition::new(1, 40).of_type(layouts::LVM)]);
    let member = host.attach("disk") + "p1";
    // These keep lvm to the test's own device, and away from the kernel's device mapper.
    let isolation = format!(
        "--devices {member} --driverloaded n --nolocking --config 'backup {{backup=0 archive=0}} global {{activation=0}}'"
    );
    host.sh(&format!(
        "export LVM_SYSTEM_DIR=$PWD; lvm vgcreate {isolation} my-vg {member}
         for name in root var; do lvm lvcreate {isolation} -an -Zn -L 16M -n $name my-vg; done"
    ));
    host.disks.clear();
    // The partition starts at 1 MiB, and the first extent 1 MiB further on.
    let [root, var] = [2 << 20, 18 << 20];
    host.sh(&format!(
        "mke2fs -qF -t ext4 -d files -E offset={root},nodiscard disk 16M
         mke2fs -qF -t ext4 -E offset={var},nodiscard disk 16M"
    ));

    // These need loop devices, which the sandbox lacks. They are given only the file.
    let action = |name| host.fixture.action(name).set("DEST_DISK", "disk");
    action("writefile").set("DEST_PATH", "/var/a").set("CONTENTS", "a").succeeds();
    action("writefile").set("DEST_PATH", "/opt/a").fails_with(&["my-vg/gone is not on this disk"]);
    let one_volume = action("writefile").set("PARTITION", "my-vg/var").set("DEST_PATH", "/b");
    one_volume.set("CONTENTS", "b").succeeds();
    action("writefile").set("PARTITION", "1").set("DEST_PATH", "/a").fails_with(&["LVM2_member"]);
    host.put("user-data", "#!c");
    let user_data = action("userdata2disk").set("USER_DATA_URL", "user-data");
    user_data.set("NODE_HOSTNAME", "node").succeeds();

    let mounts = [format!("-o loop,offset={var} disk /")];
    assert_eq!(host.sh_as_booted(&mounts, "cat a b lib/cloud/seed/nocloud/user-data"), "ab#!c");
    assert_eq!(host.sh("losetup --associated disk"), "");
}
