# Makes node.raw.zst from the archive $PACKAGES. As in Debian's cloud images, the root is partition
# 1 and comes last, so that cloud-init can grow it.
truncate -s 1217M node.raw
sgdisk --new 14:1M:+3M --typecode 14:ef02 --new 15:4M:+60M --typecode 15:ef00 \
    --new 1:64M:+1152M --typecode 1:8304 node.raw
mkfs.fat -F 16 --offset 8192 node.raw 61440
mke2fs -q -t ext4 -b 4096 -E offset=$((64 << 20)) node.raw 1152M
mkdir root
# A loop device that mount makes goes away with the mount, however this script ends.
mount -o loop,offset=64M,sizelimit=1152M,nobarrier node.raw root
device=$(losetup --noheadings --output NAME --associated node.raw)

zstd -q -d -c "$PACKAGES" | tar --extract --numeric-owner --directory root
configure_cloud_image
configure_kubernetes
mkdir root/boot/efi
# sfdisk prints capitals, and udev's links have none.
partition_uuid() {
    sfdisk --part-uuid node.raw "$1" | tr A-F a-f
}
put /etc/fstab <<END
PARTUUID=$(partition_uuid 1) / ext4 rw,errors=remount-ro 0 1
PARTUUID=$(partition_uuid 15) /boot/efi vfat defaults 0 0
END
make_grub_config root "$device"
umount root
zstd -q -T0 --rm node.raw
