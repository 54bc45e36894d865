# Makes debian.raw.zst and cloud.raw.zst.
truncate -s 1G debian.raw
sgdisk --new 1:1M:+128M --new 2:129M:+890M debian.raw
truncate -s 449M cloud.raw
sgdisk --new 14:1M:+3M --typecode 14:ef02 --new 15:4M:+60M --typecode 15:ef00 \
    --new 1:64M:+384M --typecode 1:8304 cloud.raw
mkfs.fat -F 16 --offset 8192 cloud.raw 61440
# grub-mkconfig asks the devices what they hold, so each filesystem gets a real one.
boot=$(losetup --find --show --offset 1M --sizelimit 128M debian.raw)
root=$(losetup --find --show --offset 129M --sizelimit 890M debian.raw)
cloud=$(losetup --find --show --offset 64M --sizelimit 384M cloud.raw)
trap 'losetup --detach $boot $root $cloud' EXIT
mke2fs -q -t ext4 -b 4096 "$cloud"
mke2fs -q -t ext4 "$boot"
mke2fs -q -t ext4 "$root"
mkdir top cloud
mount -o nobarrier "$cloud" cloud
mount -o nobarrier,discard "$root" top
mkdir top/boot
mount -o nobarrier "$boot" top/boot

bootstrap top linux-image-cloud-amd64 grub2-common zstd ifupdown
rm -r top/usr/lib/modules/*
install init.sh top/usr/sbin/init
echo 'GRUB_CMDLINE_LINUX="console=ttyS0 note=\"two words\""; GRUB_CMDLINE_LINUX_DEFAULT=quiet' >top/etc/default/grub
cp -a top/. cloud
printf 'UUID=%s / ext4 rw 0 1\nPARTUUID=%s /boot/efi vfat defaults 0 0\n' "$(blkid -p -o value -s UUID "$cloud")" \
    "$(sfdisk --part-uuid cloud.raw 15)" >cloud/etc/fstab
mkdir cloud/boot/efi

make_grub_config top "$root" "$boot"
make_grub_config cloud "$cloud"
umount top/boot top cloud
zstd -q -T0 --rm debian.raw cloud.raw
