# Arrays of each level, with a table, LVM and swap areas inside.
modprobe -a dm-mod linear raid0 raid1 raid10 raid456
export DISKS=/dev/vda,/dev/vdb,/dev/vdc,/dev/vdd
disks="/dev/vda /dev/vdb /dev/vdc /dev/vdd"

# Makes the layout from mdadm's arguments. Each layer must be blank before it is made.
build() {
    array /dev/md0 "$@"
    mdadm --wait /dev/md0 || true
    blank /dev/md0
    # The odd offsets put the signatures into other members than the first.
    partition /dev/md0 'label: gpt\n4224,4096\n10496,24576\n'
    blank /dev/md0p1 /dev/md0p2
    retry mkswap /dev/md0p1 >/dev/null
    retry lvm vgcreate -qq --physicalextentsize 64k old /dev/md0p2
    volume -n first -L 3264k old
    volume -n second -L 4m old
    blank /dev/old/first /dev/old/second
    mkswap /dev/old/first >/dev/null
    mkswap /dev/old/second >/dev/null
}
stop() {
    retry lvm vgchange -qq -an old
    retry mdadm --quiet --stop /dev/md0
}
# Wipes the layout while it is stopped, makes it again, and wipes it while it runs.
check() {
    build "$@"
    stop
    run /wipedisk
    logged 'swap in partition 1 of the array'
    logged 'swap in the volume old/first'
    logged 'swap in the volume old/second'
    blank $disks
    build "$@"
    run /wipedisk
    logged 'stopped the array /dev/md0'
    stopped
    unused $disks
    echo "passed: $*"
}
check --level 1 --metadata 1.0 --raid-devices 2 /dev/vda /dev/vdb
check --level 0 --chunk 64 --raid-devices 3 /dev/vda /dev/vdb /dev/vdc
check --level linear --metadata 1.1 --raid-devices 2 /dev/vdc /dev/vda
check --level 5 --metadata 0.90 --chunk 64 --raid-devices 3 /dev/vda /dev/vdb /dev/vdc
check --level 6 --chunk 64 --raid-devices 4 $disks
check --level 10 --chunk 64 --layout f2 --raid-devices 3 /dev/vda /dev/vdb /dev/vdc

# A RAID 5 that has lost a member is read through its parity.
build --level 5 --chunk 64 --raid-devices 3 missing /dev/vdb /dev/vdc
stop
refused 'array .* not chosen: /dev/vdc' DISKS=/dev/vdb /wipedisk
refused 'array .* not chosen: /dev/vdb' KEEP_DISKS=/dev/vdb METHOD=zero DRY_RUN=true /wipedisk
run METHOD=zero DRY_RUN=true /wipedisk
logged 'has members that are not among these disks'
run /wipedisk
logged 'swap in the volume old/second'
logged 'has members that are not among these disks'

# RAID 0 over members of two sizes, a mirror under it, and a volume that is striped over two arrays.
# It stays for the host, which kills wipedisk on it.
nest() {
    partition /dev/vda 'label: dos\n2048,10240\n'
    partition /dev/vdb 'label: gpt\n2048,10240\n'
    blank /dev/vda1 /dev/vdb1
    array /dev/md1 --level 1 --metadata 0.90 --assume-clean --raid-devices 2 /dev/vda1 /dev/vdb1
    partition /dev/vdc 'label: gpt\n2048,24576\n26624,12288\n'
    partition /dev/vdd 'label: gpt\n2048,12288\n14336,12288\n'
    blank /dev/md1 /dev/vdc1 /dev/vdc2 /dev/vdd1 /dev/vdd2
    array /dev/md2 --level 0 --metadata 1.0 --chunk 256 --raid-devices 2 /dev/md1 /dev/vdc1
    array /dev/md3 --level 5 --metadata 1.0 --chunk 256 --raid-devices 3 /dev/vdc2 /dev/vdd1 /dev/vdd2
    mdadm --wait /dev/md3 || true
    blank /dev/md2 /dev/md3
    retry lvm vgcreate -qq --physicalextentsize 256k nested /dev/md2 /dev/md3
    volume -n striped --stripes 2 -L 8m nested
    volume -n spacer -L 7m nested /dev/md2
    volume -n last -L 3m nested /dev/md2
    blank /dev/nested/striped /dev/nested/last
    mkswap /dev/nested/last >/dev/null
    printf 'label: gpt\n' | sfdisk -q --no-reread --no-tell-kernel /dev/nested/striped
}
nest
run /wipedisk
logged 'gpt in the volume nested/striped'
logged 'swap in the volume nested/last'
nest
sync
echo "passed: nested"
