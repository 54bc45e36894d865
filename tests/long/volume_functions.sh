# What the scripts about volumes and arrays start with.
export MDADM_NO_UDEV=1 LVM_SUPPRESS_FD_WARNINGS=1

# Runs a command that must fail, and must give the cause that is its first argument.
refused() {
    cause=$1
    shift
    if env "$@" >/log 2>&1; then cat /log; exit 1; fi
    grep -- "$cause" /log || { cat /log; exit 1; }
}
# Repeats a command until it succeeds, for what the kernel or udev does a moment later.
eventually() {
    for _ in $(seq 200); do "$@" && return; sleep 0.2; done
    echo "never true: $*"
    exit 1
}
# Whether no mapping or loop device is there. dmsetup also shows a mapping without a table.
nothing_mapped() {
    dmsetup ls | grep -q 'No devices' && ! ls /sys/block/loop*/loop >/dev/null 2>&1
}
