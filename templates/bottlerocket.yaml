# Installs Bottlerocket. The user data is its TOML settings, or a worker's kubeadm join data from
# Cluster API, which is converted.
#
# Set the registry, the image URL and the address of your Tinkerbell stack. Current metal images are
# not published, so the image must be your own build.
#
# If your build made a data image too, put its URL between these quotes. It erases the second disk.
# {{ $dataImage := "" }}
version: "0.1"
name: bottlerocket
global_timeout: 3600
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
          IMG_URL: https://images.example.com/bottlerocket-metal-k8s.img.lz4
          DEST_DISK: "{{ index .Hardware.Disks 0 }}"
      # {{ if $dataImage }}
      - name: write-data-image
        image: registry.example.com/tinplate/image2disk:0.1.0
        timeout: 1200
        environment:
          "IMG_URL": "{{ $dataImage }}"
          DEST_DISK: "{{ index .Hardware.Disks 1 }}"
      # {{ end }}
      - name: write-user-data
        image: registry.example.com/tinplate/userdata2disk:0.1.0
        timeout: 900
        environment:
          DEST_DISK: "{{ index .Hardware.Disks 0 }}"
          USER_DATA_URL: http://192.0.2.1:7080/2009-04-04/user-data
          NODE_HOSTNAME: "{{ (index .Hardware.Interfaces 0).DHCP.Hostname }}"
          NODE_MAC: "{{ (index .Hardware.Interfaces 0).DHCP.MAC }}"
          PROVIDER_ID: tinkerbell://{{ .hardware.metadata.namespace }}/{{ .hardware.metadata.name }}
          BOOTCONFIG_CONTENTS: |
            kernel.console = "tty0", "ttyS0,115200n8"
      # Through the firmware, because only Bottlerocket's own GRUB can put its command line together.
      - name: boot
        image: registry.example.com/tinplate/reboot:0.1.0
        timeout: 120
        pid: host
        environment:
          BOOT_DISK: "{{ index .Hardware.Disks 0 }}"
