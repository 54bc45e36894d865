# Runs a system's own grub-mkconfig.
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
