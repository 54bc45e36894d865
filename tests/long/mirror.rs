//! Arrays that the real mdadm makes, in a virtual machine.

use tinplate_rig::paths;
use tinplate_vm::debian::{SUITE, Sysroot};
use tinplate_vm::{Initramfs, Installer};

use crate::fixture::Fixture;
use crate::run_in_vm;
use crate::workflow::{Step, template, write_hardware, write_image_archive};

/// Runs in the machine. A command that fails ends it, and with it the workflow.
const SCRIPT: &str = r#"
export MDADM_NO_UDEV=1 IMSM_NO_PLATFORM=1 IMSM_DEVNAME_AS_SERIAL=1
export IMG_URL=/raw DEST_PATH=/new CONTENTS=mirrored CMD_LINE_APPEND=quiet USER_DATA_URL=/user-data
# Runs a command that must fail, and must give the cause that is its first argument.
refused() {
    cause=$1
    shift
    if env "$@" >/log 2>&1; then cat /log; exit 1; fi
    grep -- "$cause" /log || { cat /log; exit 1; }
}
# udev may be probing the array, which keeps it open.
stop() {
    for attempt in $(seq 100); do mdadm --stop /dev/md0 && return; sleep 0.2; done
    exit 1
}
modprobe raid1
for metadata in 1.0 0.90; do
    mdadm --create /dev/md0 --run --assume-clean --level 1 --raid-devices 2 --metadata $metadata /dev/vda /dev/vdb
    refused 'shares its storage' DEST_DISK=/dev/md0 WIPE_DISKS=/dev/vdb /image2disk
    DEST_DISK=/dev/md0 /image2disk >/log
    grep wrote /log
    if grep WIPE_DISKS /log; then exit 1; fi
    DEST_DISK=LABEL=system /writefile | grep /dev/md0
    refused linux_raid_member DEST_DISK=/dev/vda PARTITION=2 /writefile
    stop

    refused 'not running' DEST_DISK=LABEL=system /writefile
    refused linux_raid_member DEST_DISK=/dev/vda PARTITION=2 FS_TYPE=ext4 /writefile
    refused linux_raid_member DEST_DISK=/dev/vda /bootargs
    refused linux_raid_member DEST_DISK=/dev/vda /userdata2disk
    blockdev --rereadpt /dev/vda
    refused linux_raid_member DEST_DISK=/dev/vda2 /writefile
    refused linux_raid_member DEST_DISK=/dev/vda2 /image2disk
    BLOCK_DEVICE=/dev/vda DRY_RUN=true /kexec 2>&1 | grep vmlinuz
    cmp -n $(stat -c %s /raw) /dev/vda /dev/vdb
    grep -q mirrored /dev/vdb
    mdadm --zero-superblock /dev/vda /dev/vdb
    echo "metadata $metadata passed"
done
for format in imsm:isw ddf:ddf; do
    mdadm --create /dev/md0 --run --level container --raid-devices 2 --metadata ${format%:*} /dev/vda /dev/vdb
    stop
    refused ${format#*:}_raid_member DEST_DISK=/dev/vda PARTITION=2 /writefile
    mdadm --zero-superblock /dev/vda /dev/vdb
    echo "metadata ${format%:*} passed"
done
DEST_DISK=/dev/vda PARTITION=2 /writefile
"#;

/// Makes the file `raw`: a GPT disk with GRUB's menu on FAT, and a system with cloud-init.
fn make_disk_image(fixture: &Fixture) {
    fixture.put("boot/grub/grub.cfg", "menuentry Linux {\n linux /vmlinuz ro\n}\n");
    fixture.put("boot/vmlinuz", "kernel");
    fixture.put("system/etc/cloud/cloud.cfg", "");
    fixture.sh("truncate -s 12M raw; sgdisk -n 1:1M:+2M -n 2:3M:+8M raw
        mkfs.fat -C fat 2048; mcopy -s -i fat boot/* ::; dd if=fat of=raw bs=1M seek=1 conv=notrunc
        mke2fs -qF -t ext4 -L system -d system -E offset=3145728,nodiscard raw 8M");
}

/// Makes `mdadm.tar`: the image `mdadm`, with the actions and the installer kernel's md modules.
fn make_container_image(fixture: &Fixture) {
    let kernel = Installer::prepare().unwrap().packages;
    let mut modules = Initramfs::new(&kernel, "").unwrap();
    modules.modules(&["raid1"]).unwrap();
    modules.write(&fixture.path("modules.cpio")).unwrap();
    let packages = Sysroot::of("raid-tools", SUITE, &["busybox-static", "mdadm"]).unwrap();
    let mut programs = Initramfs::new(&packages, "").unwrap();
    programs.program("mdadm").unwrap();
    programs.write(&fixture.path("programs.cpio")).unwrap();
    fixture.put("user-data", "#!/bin/sh\n");
    fixture.put("script", SCRIPT);
    let dist = paths::tested();
    fixture.sh(&format!(
        "mkdir -p root/run/mdadm; bsdtar -xf modules.cpio -C root; bsdtar -xf programs.cpio -C root
         cp raw script user-data {dist:?}/{{bootargs,image2disk,kexec,userdata2disk,writefile}} root
         tar -cf layer.tar -C root ."
    ));
    write_image_archive(fixture, "mdadm.tar", &["mdadm:latest"], &["/bin/sh", "-e", "/script"]);
}

#[test]
#[ignore = "slow; run `cargo xtask test --long`"]
fn a_mirror_is_written_through_its_array_and_never_through_one_member() {
    let fixture = &Fixture::new();
    make_disk_image(fixture);
    make_container_image(fixture);
    write_hardware(fixture, &["/dev/vda", "/dev/vdb"], "");
    fixture.sh("truncate -s 64M first second");
    let options = "--hardware hardware.json --load mdadm.tar --disk first --disk second";
    let finished =
        run_in_vm::run(fixture, &template(&[Step::new("mdadm", "timeout: 900")]), options);
    finished.assert_succeeded();
    finished.assert_logged(&["1.0 passed", "0.90 passed", "imsm passed", "ddf passed"]);
}
