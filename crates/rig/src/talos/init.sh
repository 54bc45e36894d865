#!/bin/sh
# The installed system of the Talos-shaped image. udhcpc also calls it, to apply a lease.
export PATH=/bin
case $1 in
bound)
    ifconfig "$interface" "$ip" netmask "$subnet"
    echo "$ip" >/address
    exec ip route add default dev "$interface"
    ;;
deconfig | leasefail | nak | renew) exit ;;
esac

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
exec >/dev/ttyS0 2>&1
echo "installed system: command line: $(cat /proc/cmdline)"
if modprobe efivarfs 2>/dev/null && mount -t efivarfs efivarfs /tmp; then
    ls /tmp/StubInfo-* >/dev/null 2>&1 && echo "installed system: started by its UKI"
fi

modprobe -a virtio_pci virtio_net
ip link set eth0 up
udhcpc -q -i eth0 -s /init >/dev/null 2>&1
url=$(tr ' ' '\n' </proc/cmdline | sed -n 's/^talos\.config=//p' | head -n 1)
if [ -n "$url" ]; then
    wget -q -O /config "$url" && echo "installed system: fetched its config: $(md5sum </config)"
fi
/sim/ld-linux* --library-path /sim /sim/talos-sim run --address "$(cat /address)" \
    --mac "$(cat /sys/class/net/eth0/address)" ${url:+--config /config}
while :; do
    sleep 86400
done
