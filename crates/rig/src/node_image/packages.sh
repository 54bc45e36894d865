# Makes root.tar.zst, which holds Debian's packages and nothing of ours.
mkdir root
# In memory, dpkg's syncs cost nothing.
mount -t tmpfs -o mode=755 tmpfs root
bootstrap root \
    linux-image-cloud-amd64 grub2-common zstd \
    systemd systemd-sysv systemd-resolved udev dbus netplan.io iproute2 \
    cloud-guest-utils openssh-server sudo \
    containerd runc containernetworking-plugins iptables
tar --create --numeric-owner --one-file-system --directory root . | zstd -q -1 -o root.tar.zst
