#!/bin/sh
# The arm64 installer's first process. It runs the actions that a template would, with no container.
export PATH=/bin
trap 'echo "the installer failed"; poweroff -f' EXIT
set -e
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
modprobe -a virtio_pci virtio_net virtio_blk
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
echo "installer on $(uname -m)"

export TEXT_LOGGING=true CMD_LINE_APPEND=added=by-bootargs
disk=serial=target
IMG_URL=http://10.0.2.100/image.zst VERIFY_WRITE=true DEST_DISK=$disk /image2disk
DEST_DISK=$disk /bootargs
BLOCK_DEVICE=$disk FALLBACK=reboot WAIT_SECONDS=1 /kexec
exec sleep 86400
