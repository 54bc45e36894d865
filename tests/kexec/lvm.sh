# Functions with which the real lvm2 fills the file `part`. They need no device mapper.
export LVM_SYSTEM_DIR=$PWD LVM_SUPPRESS_FD_WARNINGS=1

# Runs an lvm command on `part` alone, or also on the files in $more_parts.
on_part() (
    devices=()
    trap 'losetup --detach "${devices[@]}"' EXIT
    for file in part ${more_parts-}; do devices+=("$(losetup --find --show "$file")"); done
    if [ "$1" = vgcreate ]; then set -- "$@" "${devices[@]}"; fi
    IFS=,
    lvm "$@" --devices "${devices[*]}" --driverloaded n \
        --config "backup {backup=0 archive=0} global {activation=0 locking_dir='$PWD'}"
)

# Takes the group's name.
make_group() {
    group=$1
    on_part vgcreate --physicalextentsize 1M "$group"
}

# Takes the volume's name, and a file of whole MiB that has its content.
add_volume() {
    on_part lvcreate --activate n --zero n --size "$(stat -c %s "$2")B" --name "$1" "$group"
    extent=$(on_part pvs --segments --select "lv_name=$1" --noheadings --options pvseg_start)
    # The first extent starts at 1 MiB.
    dd if="$2" of=part bs=1M seek=$((extent + 1)) conv=notrunc,sparse status=none
}
