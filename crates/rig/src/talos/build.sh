# Makes metal-amd64.raw.zst from vmlinuz, initramfs and grub.cfg, with Talos 1.9's partitions.
disk=metal-amd64.raw
truncate -s 1246M $disk
sgdisk --new 1:1M:+100M --typecode 1:ef00 --change-name 1:EFI \
    --new 2:101M:+1M --typecode 2:ef02 --change-name 2:BIOS \
    --new 3:102M:+1000M --change-name 3:BOOT \
    --new 4:1102M:+1M --change-name 4:META $disk

truncate -s 100M efi.img
mkfs.fat -F 32 -n EFI efi.img

# As in Talos, the file called .xz is zstd.
zstd -q initramfs -o initramfs.xz
cat >boot.proto <<'END'
/dev/null
0 0
d--755 0 0
A d--755 0 0
    vmlinuz ---644 0 0 vmlinuz
    initramfs.xz ---644 0 0 initramfs.xz
    $
grub d--755 0 0
    grub.cfg ---644 0 0 grub.cfg
    $
$
END
truncate -s 1000M boot.img
mkfs.xfs -q -L BOOT -p boot.proto boot.img

dd if=efi.img of=$disk bs=1M seek=1 conv=notrunc,sparse status=none
dd if=boot.img of=$disk bs=1M seek=102 conv=notrunc,sparse status=none
zstd -q -T0 -9 --zstd=wlog=23 --rm $disk
rm efi.img boot.img
