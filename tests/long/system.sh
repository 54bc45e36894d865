#!/bin/sh
# The first process of a small installed system. It says how it was started.
export PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
# A variable's value, in hexadecimal, follows four bytes of attributes. efivarfs cannot seek.
variable() { cat /tmp/"$1"-* | tail -c +5 | od -An -tx"$2" | tr -d ' '; }
echo "installed system on $(uname -m): command line: $(cat /proc/cmdline)"
echo "installed system: lockdown: $(mount -t securityfs none /tmp && cat /tmp/lockdown)"
if modprobe efivarfs && mount -t efivarfs efivarfs /tmp; then
    echo "installed system: Secure Boot: $(variable SecureBoot 1)"
    # The entry's name follows ten bytes of attributes and lengths, which may look like letters.
    number=$(variable BootCurrent 2 | tr a-f A-F)
    echo "installed system: firmware entry: $(tail -c +11 /tmp/Boot"$number"-* | tr -d '\0' | strings | head -n 1)"
fi
echo "installed system: started"
exec sleep 86400
