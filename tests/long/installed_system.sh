# Runs in the machine, with the real lvm, mdadm and btrfs. A command that fails ends it.
#
# vda and vdb are mirrored, apart from the EFI system partition vda1 and the physical volume vda5.
export DEST_DISK=/dev/vda BLOCK_DEVICE=/dev/vda
POINTS='/etc /home /var /boot /srv /boot/efi'

# Makes the array number $1, called $2, of partition $3 of both disks.
mirror() {
    mdadm --create "/dev/md$1" --name "$2" --run --assume-clean --level 1 --raid-devices 2 \
        --metadata 1.2 "/dev/vda$3" "/dev/vdb$3"
}
no_mapping_is_left() {
    dmsetup ls | grep -q 'No devices' && ! ls /sys/block/loop*/loop >/dev/null 2>&1
}

modprobe -a dm-mod raid1
# No array has the number that the system knows it by.
mirror 127 other 2
mirror 126 data 3
mirror 0 group 4
cat /ext4 >/dev/md127
cat /ext4 >/dev/md126
lvm vgcreate -s 1M my-vg /dev/md0 /dev/vda5
lvm lvcreate -L 16M -n root my-vg /dev/md0:20-35
lvm lvextend -L 32M my-vg/root /dev/md0:0-15
lvm lvcreate -L 4M -n var my-vg /dev/md0
lvm lvcreate -L 2M -n stripes -i 2 my-vg
zcat /btrfs.gz >/dev/my-vg/root
cat /ext4 >/dev/my-vg/var

mount -t btrfs /dev/my-vg/root /mnt
btrfs subvolume create /mnt/@
btrfs subvolume create /mnt/@home
cd /mnt/@
mkdir -p bin boot etc/cloud etc/mdadm home opt srv var
cp /bin/busybox bin/sh
cp /fstab etc
touch etc/os-release etc/cloud/cloud.cfg
mdadm --detail --brief /dev/md127 | sed 's|^ARRAY [^ ]*|ARRAY /dev/md/0|' >etc/mdadm/mdadm.conf
cd /
umount /mnt
eventually lvm vgchange -an my-vg

for point in $POINTS; do
    CONTENTS=$point DEST_PATH=$point/by-writefile /writefile
    mkdir -p "/archive$point"
    echo "$point" >"/archive$point/by-archive"
done
tar -C /archive -cf /archive.tar .
ARCHIVE_URL=/archive.tar TARFILE_CHECKSUM=$(sha256sum /archive.tar | cut -d' ' -f1) /archive2disk
CHROOT=y DEFAULT_INTERPRETER='/bin/sh -ec' \
    CMD_LINE="for point in $POINTS; do echo \$point >\$point/by-cexec; done" /cexec
echo '#!/bin/sh' >/user-data
USER_DATA_URL=/user-data NODE_HOSTNAME=node /userdata2disk
if DEST_PATH=/opt/a /writefile >/log 2>&1; then exit 1; fi
grep 'fstab mounts /opt.*striped' /log
eventually no_mapping_is_left

lvm vgchange -ay my-vg
# The other half of the mirror is a way to the same system, here with its volumes active.
CONTENTS=active DEST_DISK=/dev/vdb DEST_PATH=/home/active /writefile
mount -t btrfs -o subvol=@ /dev/my-vg/root /mnt
mount -t btrfs -o subvol=@home /dev/my-vg/root /mnt/home
mount -t ext4 /dev/my-vg/var /mnt/var
mount -t ext4 /dev/md127 /mnt/boot
mount -t ext4 /dev/md126 /mnt/srv
mkdir -p /mnt/boot/efi
mount -t vfat /dev/vda1 /mnt/boot/efi
for point in $POINTS; do
    for name in by-writefile by-archive by-cexec; do
        grep -x "$point" "/mnt$point/$name"
    done
done
grep active /mnt/home/active
cmp /user-data /mnt/var/lib/cloud/seed/nocloud/user-data
echo "the booted system has every file"
