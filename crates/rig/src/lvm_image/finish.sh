#!/bin/sh -e
# The first process of the image's only boot before it is used. GRUB's tools need the device mapper.
export PATH=/usr/sbin:/usr/bin
mount -o remount,rw /
grub-install --target i386-pc /dev/nvme0n1
grub-mkconfig -o /boot/grub/grub.cfg
# This ties lvm to the disk that the image was built on, as RHEL's installer does.
lvm vgimportdevices --all
mount -o remount,ro /
echo "the image is finished"
# When the first process ends, the kernel panics, and that ends QEMU.
