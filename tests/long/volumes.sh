# Runs in the machine, with the real lvm and mdadm. A command that fails ends it.
#
# vda has the group vg, of which vdb becomes a clone. vdc and vdd are for arrays.
export DEST_PATH=/new

# Checks that the filesystem on the device $1 has the file /new with the text $2.
has() {
    mount -t ext4 -o ro "$1" /mnt
    [ "$(cat /mnt/new)" = "$2" ] || { echo "$1 lacks $2"; exit 1; }
    umount /mnt
}
# The same for the volume $2, which lvm activates on the device $1.
volume_has() {
    lvm lvchange -ay --devices "$1" "$2"
    has "/dev/$2" "$3"
    eventually lvm lvchange -an --devices "$1" "$2"
}
# Has writefile killed on entering the system call $1 for the $2nd time. strace takes the rest.
killed_at() {
    call=$1 count=$2
    shift 2
    if DEST_DISK=/dev/vda PARTITION=vg/split strace -fo /trace "$@" \
        -e "inject=$call:signal=KILL:when=$count" /writefile; then exit 1; fi
    grep -q 'killed by SIGKILL' /trace
}

modprobe -a dm_mod dm_snapshot dm_thin_pool dm_cache dm_cache_smq dm_raid raid1
lvm vgcreate -s 1M vg /dev/vda2
lvm lvcreate -L 8M -n plain vg
lvm lvcreate -L 2M -n split vg /dev/vda2:30-31
lvm lvextend -L 5M vg/split /dev/vda2:20-22
lvm lvextend -L 8M vg/split /dev/vda2:10-12
cat /plain >/dev/vg/plain
cat /split >/dev/vg/split

for name in plain split; do
    # A mounted volume can be mounted again only through the device that lvm has made.
    mount -t ext4 /dev/vg/$name /mnt
    CONTENTS=active DEST_DISK=/dev/vda PARTITION=vg/$name /writefile
    grep active /mnt/new
    umount /mnt
done
eventually lvm vgchange -an vg
echo "active passed"

for name in plain split; do
    for target in "/dev/vda PARTITION=vg/$name" /dev/vg/$name /dev/mapper/vg-$name LABEL=$name; do
        # shellcheck disable=SC2086 # The first target is two settings.
        env CONTENTS="$target" DEST_DISK=$target /writefile | grep "vg/$name"
        eventually nothing_mapped
    done
    volume_has /dev/vda2 vg/$name LABEL=$name
done
DRY_RUN=true BLOCK_DEVICE=/dev/vda PARTITION=vg/split KERNEL_PATH=/vmlinuz /kexec 2>&1 | grep vmlinuz
eventually nothing_mapped
echo "inactive passed"

refused 'lost+found' DEST_DISK=/dev/vda PARTITION=vg/split DEST_PATH=/lost+found /writefile
eventually nothing_mapped
killed_at fsync 1
eventually nothing_mapped
# The fifth request loads the table, the sixth makes it live, and the eighth defers the removal.
for count in 5 6 8; do
    killed_at ioctl $count -P /dev/mapper/control
    dmsetup ls | grep tinplate:
    CONTENTS=rerun DEST_DISK=/dev/vda PARTITION=vg/split /writefile
    eventually nothing_mapped
done
volume_has /dev/vda2 vg/split rerun
echo "kills passed"

# A file has no partition nodes, so its mapping lies on a loop device.
dd if=/dev/vda of=/image bs=1M count=40
CONTENTS=in-a-file DEST_DISK=/image PARTITION=vg/split /writefile
eventually nothing_mapped
dd if=/image of=/dev/vdb bs=1M conv=fsync
rm /image
eventually blockdev --rereadpt /dev/vdb
eventually test -b /dev/vdb2
volume_has /dev/vdb2 vg/split in-a-file
echo "file passed"

refused 'is ambiguous' DEST_DISK=/dev/vg/split /writefile
refused 'is ambiguous' DEST_DISK=LABEL=plain /writefile
lvm vgchange -ay --devices /dev/vda2 vg
for name in plain split; do
    CONTENTS=original DEST_DISK=/dev/vda PARTITION=vg/$name /writefile
    CONTENTS=clone DEST_DISK=/dev/vdb PARTITION=vg/$name /writefile
    has /dev/vg/$name original
done
eventually lvm vgchange -an --devices /dev/vda2 vg
volume_has /dev/vdb2 vg/plain clone
volume_has /dev/vdb2 vg/split clone
eventually nothing_mapped
dd if=/dev/zero of=/dev/vdb2 bs=1M count=1 conv=fsync
echo "clone passed"

lvm vgextend vg /dev/vda3 /dev/vdb2
lvm lvcreate -L 2M -n far vg /dev/vdb2
lvm lvcreate -L 2M -n stripes -i 2 vg /dev/vda2 /dev/vda3
lvm lvcreate -L 2M -n mirror --type raid1 --nosync vg /dev/vda2 /dev/vda3
lvm lvcreate -L 4M -V 8M -T vg/pool -n thin /dev/vda2
lvm lvcreate -L 2M -n cached vg /dev/vda2
lvm lvcreate -y -L 8M -n fast --type cache vg/cached /dev/vda3
lvm lvcreate -L 1M -s -n copy vg/plain /dev/vda2
lvm lvcreate -L 2M -n secret vg /dev/vda2
cat /luks >/dev/vg/secret
# This one goes on in another partition of the same disk.
lvm lvextend -L 9M vg/split /dev/vda3
eventually lvm vgchange -an vg
for case in 'far:incomplete' 'stripes:a striped' 'mirror:a RAID' 'thin:a thin' 'cached:a cached' \
    'copy:a snapshot' 'plain:a snapshot origin' 'secret:encrypted'; do
    name=${case%:*}
    refused "vg/$name on /dev/vda is ${case#*:}" DEST_DISK=/dev/vda PARTITION="vg/$name" /writefile
done
refused 'is a thin volume' DEST_DISK=/dev/vg/thin /writefile
CONTENTS=two-partitions DEST_DISK=/dev/vg/split /writefile
eventually nothing_mapped
volume_has /dev/vda2,/dev/vda3,/dev/vdb2 vg/split two-partitions
echo "refusals passed"

# LVM on an array of partitions, and then in a partition of an array of whole disks.
for case in '1.2 1 /dev/md0' '1.0 "" /dev/md0p1'; do
    eval "set -- $case"
    mdadm --create /dev/md0 --run --assume-clean --level 1 --raid-devices 2 --metadata "$1" \
        "/dev/vdc$2" "/dev/vdd$2"
    if [ "$3" != /dev/md0 ]; then
        dd if=/dev/zero of=/dev/md0 bs=1M count=4 conv=fsync
        cat /table >/dev/md0
        eventually blockdev --rereadpt /dev/md0
    fi
    # lvm could take a partition that the kernel sees on a member for a second copy.
    eventually lvm vgcreate --devices "$3" -y -s 1M raid "$3"
    lvm lvcreate --devices "$3" -y -L 4M -n root raid "$3:10-13"
    lvm lvextend --devices "$3" -L 8M raid/root "$3:0-3"
    cat /plain >/dev/raid/root
    eventually lvm vgchange --devices "$3" -an raid
    CONTENTS=by-name DEST_DISK=/dev/raid/root /writefile
    CONTENTS=mirrored-$1 DEST_DISK=/dev/vdc PARTITION=raid/root /writefile
    eventually nothing_mapped
    volume_has "$3" raid/root "mirrored-$1"
    eventually mdadm --stop /dev/md0
    grep -q "mirrored-$1" /dev/vdd
    refused 'array that is not running' DEST_DISK=/dev/vdc PARTITION=raid/root /writefile
    mdadm --zero-superblock "/dev/vdc$2" "/dev/vdd$2"
done
sync
echo "arrays passed"
