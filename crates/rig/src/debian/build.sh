# Makes debian.raw.zst with the debootstrap under $BOOTSTRAP, from $MIRROR.
truncate -s 1G debian.raw
sgdisk --new 1:1M:+128M --new 2:129M:+890M debian.raw
# grub-mkconfig asks the devices what they hold, so each filesystem gets a real one.
boot=$(losetup --find --show --offset 1M --sizelimit 128M debian.raw)
root=$(losetup --find --show --offset 129M --sizelimit 890M debian.raw)
trap 'losetup --detach $boot $root' EXIT
mke2fs -q -t ext4 "$boot"
mke2fs -q -t ext4 "$root"
mkdir top
mount -o nobarrier "$root" top
mkdir top/boot
mount -o nobarrier "$boot" top/boot

# debootstrap needs wget, which here is curl.
mkdir bin
cat >bin/wget <<'END'
#!/bin/bash
[ "$1" = --version ] || exec curl -fsSL -o "${@: -2:1}" "${@: -1}"
END
chmod +x bin/wget
PATH=$PWD/bin:$PATH DEBOOTSTRAP_DIR=$BOOTSTRAP/usr/share/debootstrap "$BOOTSTRAP/usr/sbin/debootstrap" \
    --keyring "$BOOTSTRAP/usr/share/keyrings/debian-archive-keyring.gpg" --variant minbase \
    --include linux-image-cloud-amd64,grub2-common,zstd bookworm top "$MIRROR"
rm top/var/cache/apt/archives/*.deb

# Its init only says how it was started.
cat >top/usr/sbin/init <<'END'
#!/bin/sh
echo "Debian $(cat /etc/debian_version): command line: $(cat /proc/cmdline)"
exec sleep infinity
END
chmod +x top/usr/sbin/init

# The chroot gets nodes for its own two devices and no others.
mount -t tmpfs tmpfs top/dev
cp -a /dev/null top/dev
# They go by other names, because grub-mkconfig takes a root on /dev/loopN for a Wubi install.
for pair in "$boot:vdy" "$root:vdz"; do
    cp -a "${pair%:*}" "top/dev/${pair#*:}"
    ln -s "${pair#*:}" "top${pair%:*}"
done
mkdir -p top/dev/disk/by-uuid top/boot/grub
ln -s "$root" "top/dev/disk/by-uuid/$(blkid -p -o value -s UUID "$root")"
mount -t proc proc top/proc
echo 'GRUB_CMDLINE_LINUX="console=ttyS0 note=\"two words\""; GRUB_CMDLINE_LINUX_DEFAULT=quiet' >top/etc/default/grub
chroot top /usr/bin/env PATH=/usr/sbin:/usr/bin grub-mkconfig -o /boot/grub/grub.cfg
umount top/proc top/dev top/boot top
zstd -q -T0 --rm debian.raw
