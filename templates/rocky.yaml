# Installs Rocky Linux's cloud image with its root on LVM, and gives cloud-init the user data from
# the metadata service. It suits other images of the RHEL family too, with or without LVM.
#
# Set the registry, the image URL and the address of your Tinkerbell stack. The published image has
# no linux-firmware, which some network cards need.
version: "0.1"
name: rocky
global_timeout: 1800
tasks:
  - name: install
    worker: "{{ .device_1 }}"
    volumes:
      - /dev:/dev
    actions:
      - name: write-image
        image: registry.example.com/tinplate/image2disk:0.1.0
        timeout: 1200
        environment:
          IMG_URL: https://dl.rockylinux.org/pub/rocky/9/images/{{ if eq (index .Hardware.Interfaces 0).DHCP.Arch "aarch64" "arm64" }}aarch64/Rocky-9-GenericCloud-LVM.latest.aarch64{{ else }}x86_64/Rocky-9-GenericCloud-LVM.latest.x86_64{{ end }}.qcow2
          DEST_DISK: "{{ index .Hardware.Disks 0 }}"
      # Where this file exists, lvm sees only the disk that the image was built on.
      - name: forget-build-disk
        image: registry.example.com/tinplate/cexec:0.1.0
        timeout: 120
        environment:
          BLOCK_DEVICE: "{{ index .Hardware.Disks 0 }}"
          CHROOT: "true"
          MOUNT_FSTAB: "false"
          UPDATE_RESOLV_CONF: "false"
          CMD_LINE: rm -f /etc/lvm/devices/system.devices
      # New files take the SELinux label of their directory, so no relabelling follows.
      - name: write-user-data
        image: registry.example.com/tinplate/userdata2disk:0.1.0
        timeout: 300
        environment:
          DEST_DISK: "{{ index .Hardware.Disks 0 }}"
          USER_DATA_URL: http://192.0.2.1:7080/2009-04-04/user-data
          NODE_HOSTNAME: "{{ (index .Hardware.Interfaces 0).DHCP.Hostname }}"
          NODE_MAC: "{{ (index .Hardware.Interfaces 0).DHCP.MAC }}"
      # By kexec, or through the firmware if the kernel refuses that.
      - name: boot
        image: registry.example.com/tinplate/kexec:0.1.0
        timeout: 120
        pid: host
        environment:
          BLOCK_DEVICE: "{{ index .Hardware.Disks 0 }}"
          FALLBACK: reboot
