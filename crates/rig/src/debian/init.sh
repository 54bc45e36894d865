#!/bin/sh
# Says how it was started. In place of systemd's units, it then runs cloud-init's first two stages.
export PATH=/usr/sbin:/usr/bin
echo "Debian $(cat /etc/debian_version): command line: $(cat /proc/cmdline)"
if [ -e /etc/cloud/ds-identify.cfg ] && /usr/lib/cloud-init/ds-identify; then
    mount -o remount,rw /
    cloud-init init --local
    ifup --all
    cloud-init init
fi
exec sleep infinity
