# Erases every local disk of a machine that is re-used or returned, and switches the machine off.
#
# Set the registry. To see what would go, first run it with DRY_RUN: true beside DISKS, and
# without the power-off step. To spare a disk, add KEEP_DISKS, such as "model=*BOSS*".
#
# signatures takes seconds, and leaves the data for anyone who looks for it. For a machine that leaves
# your hands, use zero or nvme-format, and raise both timeouts: zero takes about 2 hours for each TB
# of the largest hard disk.
version: "0.1"
name: wipe
global_timeout: 1200
tasks:
  - name: wipe
    worker: "{{ .device_1 }}"
    volumes:
      - /dev:/dev
    actions:
      - name: wipe-disks
        image: registry.example.com/tinplate/wipedisk:0.1.0
        timeout: 900
        environment:
          DISKS: all
          METHOD: signatures
      - name: power-off
        image: registry.example.com/tinplate/reboot:0.1.0
        timeout: 120
        pid: host
        environment:
          POWER_ACTION: poweroff
