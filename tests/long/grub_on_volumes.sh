# Runs in the machine. vda and vdb have three mirrors: /boot, one with the kernel, and one with LVM.
# All of vdc is a member of an array that has a table. vdd gets volumes that are refused.
export DRY_RUN=true

# Takes the array's number and metadata version, and then mdadm's other arguments.
mirror() {
    array=/dev/md$1 version=$2
    shift 2
    mdadm --create "$array" --run --assume-clean --level 1 --raid-devices 2 --metadata "$version" "$@"
}
mduuid() {
    echo "mduuid/$(mdadm --detail --export "$1" | sed -n 's/^MD_UUID=//p' | tr -d :)"
}
# Writes stdin to the file $2 on the device $1.
put() {
    mount -t ext2 "$1" /mnt
    cat >"/mnt/$2"
    umount /mnt
}
# Prints the command line that kexec finds with these settings, after the word $1.
report() {
    word=$1
    shift
    env "$@" /kexec >/log 2>&1 || { cat /log; exit 1; }
    tail -n 1 /log | sed "s/.*\"cmdline\":\"\([^\"]*\)\".*/$word boots with <\1>/"
}

modprobe -a dm-mod dm-thin-pool dm-cache dm-cache-smq raid1
mirror 1 1.0 --homehost host --name boot /dev/vda1 /dev/vdb1
mirror 2 0.90 /dev/vda2 /dev/vdb2
mirror 3 1.2 --homehost host --name pv --data-offset 1M /dev/vda3 /dev/vdb3
cat /boot.fs >/dev/md1
cat /kernels.fs >/dev/md2
eventually lvm vgcreate -s 1M vg /dev/md3
lvm lvcreate -L 1M -n split vg /dev/md3:4-4
lvm lvextend -L 2M vg/split /dev/md3:1-1
cat /logical.fs >/dev/vg/split
lvmid=lvmid/$(lvm lvs --noheadings --separator / -o vg_uuid,lv_uuid vg/split | tr -d ' ')
put /dev/vg/split more.cfg <<END
menuentry Linux {
    search --set=by_label --label logical
    search --set=hinted --hint=$(mduuid /dev/md2) --label kernels
    probe --set=label --label ($(mduuid /dev/md1))
    if [ -f (md/boot)/grub/grub.cfg -a ! -e (md/gone)/grub ]; then named=yes; fi
    set root=$(mduuid /dev/md2)
    linux /vmlinuz \$by_label \$hinted \$label named=\$named
    initrd /initrd
}
submenu More {
    source (md/boot)/grub/other.cfg
}
END
echo "source ($lvmid)/more.cfg" | put /dev/md1 grub/grub.cfg
printf 'menuentry Other {\nlinux (hd0,gpt2)/vmlinuz on-member\n}\n' | put /dev/md1 grub/other.cfg
eventually lvm vgchange -an vg

DEST_DISK=/dev/vda CMD_LINE_APPEND=added=1 /bootargs >/log 2>&1 || { cat /log; exit 1; }
grep 'edited /more.cfg on .*vg/split' /log
grep 'edited /grub/other.cfg on /dev/md1' /log
report vda BLOCK_DEVICE=/dev/vda
report vdb BLOCK_DEVICE=/dev/vdb
report md1 BLOCK_DEVICE=/dev/md1
report other BLOCK_DEVICE=/dev/vdb BOOT_ENTRY='1>0'
eventually nothing_mapped
eventually mdadm --stop /dev/md3
refused 'not running' BLOCK_DEVICE=/dev/vda /kexec

mirror 4 1.2 --homehost host --name whole --data-offset 1M /dev/vdc missing
cat /disk >/dev/md4
eventually blockdev --rereadpt /dev/md4
eventually test -b /dev/md4p1
put /dev/md4p1 grub/grub.cfg <<END
menuentry Linux {
    set root=$(mduuid /dev/md4),1
    linux /vmlinuz \$prefix
    initrd /initrd
}
END
DEST_DISK=/dev/vdc CMD_LINE_APPEND=added=1 /bootargs
report vdc BLOCK_DEVICE=/dev/vdc

lvm vgcreate -s 1M other /dev/vdd
lvm lvcreate -L 4M -V 2M -T other/pool -n thin
lvm lvcreate -L 2M -n cached other
lvm lvcreate -y -L 8M -n fast --type cache other/cached
cat /kernels.fs >/dev/other/thin
printf 'menuentry Linux {\nset root=lvm/other-thin\nlinux /vmlinuz thin\n}\n' | put /dev/other/thin grub/grub.cfg
for kind in thin cached; do
    refused "other/$kind on /dev/vdd is a $kind volume" BLOCK_DEVICE=/dev/vdd /kexec
    refused "other/$kind on /dev/vdd is a $kind volume" DEST_DISK=/dev/vdd CMD_LINE_APPEND=a /bootargs
done
# This is what the refusal advises.
report activated BLOCK_DEVICE=/dev/other/thin
sync
