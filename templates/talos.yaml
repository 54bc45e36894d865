# Installs Talos and starts it with the machine config from the metadata service.
#
# Set the registry, the image URL and the address of your Tinkerbell stack. There is no bootstrap
# action: under Cluster API, the control-plane provider bootstraps etcd.
# On UEFI machines, read the limits in docs/booting.md before moving to Talos 1.10 or later.
version: "0.1"
name: talos
global_timeout: 1800
tasks:
  - name: install
    worker: "{{ .device_1 }}"
    volumes:
      - /dev:/dev
    actions:
      - name: write-image
        image: registry.example.com/tinplate/image2disk:0.1.0
        timeout: 900
        environment:
          IMG_URL: https://github.com/siderolabs/talos/releases/download/v1.9.5/metal-amd64.raw.zst
          DEST_DISK: "{{ index .Hardware.Disks 0 }}"
      - name: boot
        image: registry.example.com/tinplate/kexec:0.1.0
        timeout: 120
        pid: host
        environment:
          BLOCK_DEVICE: "{{ index .Hardware.Disks 0 }}"
          CMD_LINE_APPEND: talos.config=http://192.0.2.1:7080/2009-04-04/user-data
