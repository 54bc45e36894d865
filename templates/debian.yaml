# Installs Debian's cloud image, and gives cloud-init the user data from the metadata service.
#
# Set the registry, the image URL and the address of your Tinkerbell stack. Take a "generic" image:
# "genericcloud" lacks drivers for real machines, and "nocloud" lacks cloud-init.
version: "0.1"
name: debian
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
          IMG_URL: https://cloud.debian.org/images/cloud/bookworm/latest/debian-12-generic-{{ if eq (index .Hardware.Interfaces 0).DHCP.Arch "aarch64" "arm64" }}arm64{{ else }}amd64{{ end }}.qcow2
          DEST_DISK: "{{ index .Hardware.Disks 0 }}"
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
