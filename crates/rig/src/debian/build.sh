# Makes debian.raw.zst and cloud.raw.zst with the debootstrap under $BOOTSTRAP, from $MIRROR.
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

# debootstrap needs wget, which here is curl.
mkdir bin
cat >bin/wget <<'END'
#!/bin/bash
[ "$1" = --version ] || exec curl -fsSL -o "${@: -2:1}" "${@: -1}"
END
chmod +x bin/wget
# It cannot follow cloud-init's dependency on a virtual package, which python3-cffi-backend provides.
PATH=$PWD/bin:$PATH DEBOOTSTRAP_DIR=$BOOTSTRAP/usr/share/debootstrap "$BOOTSTRAP/usr/sbin/debootstrap" \
    --keyring "$BOOTSTRAP/usr/share/keyrings/debian-archive-keyring.gpg" --variant minbase \
    --include linux-image-cloud-amd64,grub2-common,zstd,cloud-init,python3-cffi-backend,ifupdown bookworm top "$MIRROR"
# An emulated machine takes its time over every megabyte.
rm -r top/var/cache/apt/archives/*.deb top/var/lib/apt/lists/* top/usr/share/{doc,i18n,info,locale,man}/* \
    top/usr/lib/modules/*
install init.sh top/usr/sbin/init
echo 'GRUB_CMDLINE_LINUX="console=ttyS0 note=\"two words\""; GRUB_CMDLINE_LINUX_DEFAULT=quiet' >top/etc/default/grub
cp -a top/. cloud
printf 'UUID=%s / ext4 rw 0 1\nPARTUUID=%s /boot/efi vfat defaults 0 0\n' "$(blkid -p -o value -s UUID "$cloud")" \
    "$(sfdisk --part-uuid cloud.raw 15)" >cloud/etc/fstab
mkdir cloud/boot/efi

# Takes the directory, its root device and the device of its /boot, if that is another.
make_grub_config() {
    # The chroot gets nodes for its own devices and no others.
    mount -t tmpfs tmpfs "$1/dev"
    cp -a /dev/null "$1/dev"
    # They go by other names, because grub-mkconfig takes a root on /dev/loopN for a Wubi install.
    for pair in "$2:vdz" ${3:+"$3:vdy"}; do
        cp -a "${pair%:*}" "$1/dev/${pair#*:}"
        ln -s "${pair#*:}" "$1${pair%:*}"
    done
    mkdir -p "$1/dev/disk/by-uuid" "$1/boot/grub"
    ln -s "$2" "$1/dev/disk/by-uuid/$(blkid -p -o value -s UUID "$2")"
    mount -t proc proc "$1/proc"
    chroot "$1" /usr/bin/env PATH=/usr/sbin:/usr/bin grub-mkconfig -o /boot/grub/grub.cfg
    umount "$1/proc" "$1/dev"
}
make_grub_config top "$root" "$boot"
make_grub_config cloud "$cloud"
umount top/boot top cloud
zstd -q -T0 --rm debian.raw cloud.raw
