# Makes disk.raw from the archive $PACKAGES, and copies out its kernel and initrd. The host may have
# no device mapper, so each filesystem is made in a file and then copied to its volume's extents.
put() {
    install -D -m 644 /dev/stdin "root$1"
}

mkdir root
mount -t tmpfs -o mode=755 tmpfs root
zstd -q -d -c "$PACKAGES" | tar --extract --numeric-owner --directory root
cp root/boot/vmlinuz-* kernel
cp root/boot/initrd.img-* initrd
install finish.sh root/finish

echo localhost | put /etc/hostname
: >root/etc/machine-id
: >root/etc/resolv.conf
put /etc/fstab <<'END'
/dev/mapper/debian--vg-root / ext4 errors=remount-ro 0 0
/dev/debian-vg/var /var ext4 x-systemd.device-timeout=15min 0 0
END
put /etc/default/grub <<END
GRUB_TIMEOUT=0
GRUB_TERMINAL=console
GRUB_CMDLINE_LINUX="$KERNEL_ARGUMENTS"
END
# As in RHEL 9, lvm looks only at the disks in /etc/lvm/devices/system.devices, if that exists.
echo 'devices { use_devicesfile = 1 }' | put /etc/lvm/lvmlocal.conf
# An emulated machine takes its time over each of cloud-init's modules.
echo 'cloud_init_modules: [set_hostname, bootcmd]' | put /etc/cloud/cloud.cfg.d/01_image.cfg

truncate -s 800M disk.raw
sgdisk --new 1:1M:+1M --typecode 1:ef02 --new 2:2M:+797M --typecode 2:8e00 disk.raw
device=$(losetup --find --show --offset 2M --sizelimit 797M disk.raw)
trap 'losetup --detach $device' EXIT
# Keeps lvm to this device, and away from the host's settings and device mapper.
on_device() {
    LVM_SYSTEM_DIR=$PWD lvm "$@" --devices "$device" --driverloaded n --nolocking \
        --config 'backup {backup=0 archive=0} global {activation=0}'
}
on_device vgcreate --physicalextentsize 4M debian-vg "$device"
# The root's two segments have /var between them, and the first is too small for its files.
on_device lvcreate --activate n --zero n --size 64M --name root debian-vg
on_device lvcreate --activate n --zero n --size 96M --name var debian-vg
on_device lvextend --size 688M debian-vg/root

mke2fs -q -t ext4 -b 4096 -d root/var var.fs 96M
rm -r root/var/*
mke2fs -q -t ext4 -b 4096 -d root root.fs 688M
on_device pvs --segments --select 'segtype=linear' --noheadings --nosuffix --units m \
    --options lv_name,seg_start_pe,pvseg_start,pvseg_size,pe_start |
    while read -r name volume_extent disk_extent count data_start; do
        dd if="$name.fs" of="$device" bs=1M conv=sparse,fsync status=none count=$((count * 4)) \
            skip=$((volume_extent * 4)) seek=$((${data_start%.*} + disk_extent * 4))
    done
rm root.fs var.fs
