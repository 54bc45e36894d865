# Makes root.tar.zst, which holds Debian's packages and nothing of ours.
mkdir root
# In memory, dpkg's syncs cost nothing.
mount -t tmpfs -o mode=755 tmpfs root
bootstrap root linux-image-cloud-amd64 grub2-common grub-pc-bin zstd lvm2 systemd systemd-sysv udev ifupdown
tar --create --numeric-owner --one-file-system --directory root . | zstd -q -1 -o root.tar.zst
