# What the scripts beside this one share. A command that fails ends them, and with them the workflow.
export MDADM_NO_UDEV=1 LVM_SUPPRESS_FD_WARNINGS=1 TEXT_LOGGING=true
mkdir -p /etc/lvm /run/mdadm
cat >/etc/lvm/lvm.conf <<END
activation { udev_sync = 0 udev_rules = 0 monitoring = 0 }
devices { obtain_device_list_from_udev = 0 hints = "none" }
backup { backup = 0 archive = 0 }
END

fail() { echo "FAILED: $*"; exit 1; }
# Runs a command that must succeed, and keeps its log.
run() { env "$@" >/log 2>&1 || { cat /log; fail "$*"; }; }
logged() { grep -- "$1" /log || { cat /log; fail "no '$1' in the log"; }; }
# Runs a command that must fail, and must give the cause that is its first argument.
refused() {
    cause=$1
    shift
    if env "$@" >/log 2>&1; then cat /log; fail "$* has succeeded"; fi
    logged "$cause"
}
# udev may be probing a device, which keeps it open, or may have removed a partition for a moment.
retry() {
    for attempt in $(seq 100); do "$@" 2>/errors && return; sleep 0.2; done
    cat /errors
    fail "$*"
}
blank() {
    found=$(retry wipefs "$@")
    [ -z "$found" ] || fail "$* has $found"
}
# The same, with mdadm and LVM as judges too.
unused() {
    blank "$@"
    for device; do
        if mdadm --examine $device 2>&1 | grep -i 'magic : a92b4efc'; then fail "$device is a member"; fi
    done
    found=$(lvm pvs --noheadings)
    [ -z "$found" ] || fail "pvs finds $found"
}
stopped() {
    found=$(ls /sys/block/*/holders/* /sys/block/*/*/holders/* 2>/dev/null || true)
    [ -z "$found" ] || fail "something is still running"
}
# Gives the disk $1 the partitions of the sfdisk script $2. The lock keeps udev from rereading the
# table at the same time.
partition() { printf "$2" | sfdisk -q --lock --wipe never --wipe-partitions never $1; }
array() { retry mdadm --create --run "$@"; }
# A new volume is not zeroed, so it shows whatever lay there.
volume() { lvm lvcreate -qq --zero n --wipesignatures n "$@"; }
