# A machine whose old array and volumes are running, with NVMe namespaces beside them.
modprobe -a dm-mod raid1
export IMG_URL=/raw
mirror=/dev/vda,/dev/vdb
both="/dev/vda /dev/vdb"
build() {
    for disk in $both; do partition $disk 'label: gpt\n16MiB,24MiB\n'; done
    array /dev/md0 --level 1 --assume-clean --raid-devices 2 /dev/vda1 /dev/vdb1
    retry lvm vgcreate -qq old /dev/md0
    volume -n root -L 8m old
    volume -n swap -L 4m old
}
intact() { [ -n "$(wipefs /dev/old/root)" ] && [ -n "$(wipefs /dev/old/swap)" ] || fail 'a volume is damaged'; }
build
mke2fs -F /dev/old/root >/dev/null
mkswap /dev/old/swap >/dev/null

mkdir /mnt
mount -t ext4 /dev/old/root /mnt
refused 'old-root.* is mounted at /mnt' DISKS=$mirror /wipedisk
refused 'is mounted at /mnt' DEST_DISK=/dev/vda WIPE_DISKS=/dev/vdb RELEASE_DISK=true /image2disk
umount /mnt
swapon /dev/old/swap
refused 'old-swap.* is active swap' DISKS=$mirror /wipedisk
swapoff /dev/old/swap
refused 'md0 reaches onto a disk that was not chosen: /dev/vdb1' DISKS=/dev/vda /wipedisk
refused 'not chosen: /dev/vdb1' DISKS=all KEEP_DISKS=serial=disk1 /wipedisk
refused 'not chosen: /dev/vdb1' DEST_DISK=/dev/vda RELEASE_DISK=true /image2disk
refused 'RELEASE_DISK=true.*wipedisk' DEST_DISK=/dev/vda /image2disk
# No volume lies on vdc, but its group is active.
retry lvm vgextend -qq old /dev/vdc
refused 'volume group old reaches onto a disk that was not chosen: /dev/md0' DISKS=/dev/vdc /wipedisk
refused 'volume group old reaches onto a disk that was not chosen: /dev/vdc' DISKS=$mirror /wipedisk
refused 'volume group old reaches onto' DEST_DISK=/dev/old/root WIPE_DISKS=/dev/vdc /image2disk
run DISKS=$mirror,/dev/vdc DRY_RUN=true /wipedisk
logged 'would stop the volume old-root'
logged 'would stop the array /dev/md0'
logged 'would erase /dev/vdc (serial disk2) by signatures'
intact
echo 'passed: refusals'

run DEST_DISK=/dev/vda WIPE_DISKS=/dev/vdb,/dev/vdc RELEASE_DISK=true /image2disk
logged 'stopped the array /dev/md0'
stopped
unused /dev/vdb /dev/vdc
run DEST_DISK=/dev/vda PARTITION=1 DEST_PATH=/new CONTENTS=again /writefile
retry mount -t ext4 -o ro /dev/vda1 /mnt
grep again /mnt/new
grep image /mnt/old
umount /mnt
partition /dev/vdb 'label: gpt\n16MiB,24MiB\n'
unused /dev/vdb1
echo 'passed: provisioned again'

fill() { for disk; do dd if=/dev/urandom of=$disk bs=1M count=2 seek=3 conv=fsync 2>/dev/null; done; }
zeros() { cmp -n $(blockdev --getsize64 $1) $1 /dev/zero; }
has_data() { for disk; do if zeros $disk >/dev/null; then fail "$disk is erased"; fi; done; }
# The first namespace does not have its drive's first format.
nvme format --force --lbaf 4 /dev/nvme0n1
[ $(blockdev --getss /dev/nvme0n1) = 4096 ]
partition /dev/nvme0n1 'label: gpt\n1MiB,8MiB\n'
fill /dev/nvme0n1 /dev/nvme0n2 /dev/vdc
refused 'vdc is not an NVMe disk' DISKS=/dev/nvme0n1,/dev/vdc METHOD=nvme-format /wipedisk
refused 'is a partition' DISKS=/dev/nvme0n1p1 METHOD=nvme-format /wipedisk
has_data /dev/nvme0n1 /dev/vdc
run DISKS=/dev/nvme0n1 METHOD=nvme-format /wipedisk
logged 'erased /dev/nvme0n1 (serial disk3) by nvme-format (user data erase); read back .* have changed'
zeros /dev/nvme0n1
[ $(blockdev --getss /dev/nvme0n1) = 4096 ] || fail 'the sector size has changed'
[ ! -e /sys/class/block/nvme0n1p1 ] || fail 'the kernel still has the partition'
has_data /dev/nvme0n2
run DISKS=type=nvme METHOD=nvme-format /wipedisk
zeros /dev/nvme0n2
echo 'passed: nvme-format'

fill /dev/vda /dev/vdb /dev/nvme0n2
refused 'KEEP_DISKS.*serial=disk9' DISKS=all KEEP_DISKS=serial=disk2,serial=disk9 /wipedisk
has_data /dev/vda
before=$(md5sum /dev/vdc)
run DISKS=all KEEP_DISKS=serial=disk2 METHOD=zero /wipedisk
logged 'keeping /dev/vdc'
logged 'erased /dev/vdb (serial disk1) by zero .*all zeros'
for disk in $both /dev/nvme0n1 /dev/nvme0n2; do zeros $disk; done
[ "$(md5sum /dev/vdc)" = "$before" ] || fail 'the kept disk has changed'
echo 'passed: all'

# `all` leaves out the disk that has just been written.
mkswap /dev/vdc >/dev/null
run DEST_DISK=/dev/vda WIPE_DISKS=all /image2disk
blank /dev/vdc
[ -n "$(retry wipefs /dev/vda1)" ] || fail 'the image is gone'
# The shipped template meets this running.
build
mke2fs -F /dev/old/root >/dev/null
sync
echo 'passed: WIPE_DISKS'
