//! The template for RHEL's family, on a disk that is laid out as Rocky 9's GenericCloud-LVM.

use super::host::Host;
use super::workflow::shipped;
use crate::fixture::Fixture;
use crate::kexec::disks::{LVM, join_partitions};

const FSTAB: &str = "/dev/mapper/rocky-root / xfs defaults 0 0
LABEL=boot /boot xfs defaults 0 0
LABEL=EFI /boot/efi vfat umask=0077,shortname=winnt 0 2
";
const OPTIONS: &str = "root=/dev/mapper/rocky-root ro rd.lvm.lv=rocky/root";

/// Makes the file `disk`, with an EFI partition, /boot and the group `rocky`.
fn write_image(fixture: &Fixture) {
    fixture.put("root/etc/os-release", "ID=rocky\n");
    fixture.put("root/etc/fstab", FSTAB);
    fixture.put("root/etc/cloud/cloud.cfg", "");
    fixture.put("boot/grub2/grub.cfg", "load_env\nblscfg\n");
    fixture.put(
        "boot/loader/entries/rocky.conf",
        format!("linux /vmlinuz\ninitrd /initramfs.img $tuned_initrd\noptions {OPTIONS}\n"),
    );
    fixture.sh(&format!(
        "{LVM}touch boot/vmlinuz boot/initramfs.img
        mkdir -p mounted boot/efi root/{{boot,var/lib/cloud,etc/cloud/cloud.cfg.d}}
        find root -exec setfattr -n security.selinux -v etc_t {{}} +
        setfattr -n security.selinux -v cloud_var_lib_t root/var/lib/cloud
        for name in boot root; do
            truncate -s 300M $name.fs; mkfs.xfs -q -L $name $name.fs
            unshare --mount sh -ec \"mount -o loop $name.fs mounted
                tar -c --xattrs --xattrs-include='*' -C $name . | tar -x --xattrs --xattrs-include='*' -C mounted
                umount mounted\"
        done
        mkfs.fat -n EFI -C esp.fs 1024
        truncate -s 302M part; make_group rocky; add_volume root root.fs"
    ));
    join_partitions(fixture, &["esp.fs", "boot.fs", "part"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_rocky_template_leaves_labelled_files_in_the_root_volume() {
    let fixture = &Fixture::new();
    let Some(host) = &Host::new(fixture) else { return };
    let _service = host.metadata_service("#cloud-config\npassword: hunter2\n");
    write_image(host);
    host.sh("qemu-img convert -O qcow2 disk rocky.qcow2; truncate -s 640M target");
    // The sandbox cannot make loop devices, and cexec must not run outside it. So the disk is a
    // file, and cexec's step is left to the test in a virtual machine.
    let template = shipped("rocky", "rocky.qcow2");
    let (before, from_cexec) = template.split_once("      - name: forget-build-disk").unwrap();
    let after = &from_cexec[from_cexec.find("      - name: write-user-data").unwrap()..];
    let target = host.path("target");
    let disks = [target.to_str().unwrap()];
    let steps =
        host.run_template_by(&format!("{before}{after}"), &disks, |name| fixture.action(name));
    assert_eq!(steps[2].last_record()["cmdline"], OPTIONS);

    // The volume starts 1 MiB into its partition.
    let root = "-o loop,offset=303M target";
    let report = "tail -n 1 var/lib/cloud/seed/nocloud/user-data
        for top in etc var/lib/cloud; do
            find $top -exec getfattr --only-values -n security.selinux {} \\; -printf '\\n' | sort -u
        done";
    assert_eq!(host.sh_on(root, report), "password: hunter2\netc_t\ncloud_var_lib_t");
}
