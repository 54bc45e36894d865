# Installs Flatcar, and gives it the Ignition config from the metadata service.
#
# Set the registry, the image URL and the address of your Tinkerbell stack. Under Cluster API, set
# "format: ignition" in the kubeadm config.
version: "0.1"
name: flatcar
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
          IMG_URL: https://stable.release.flatcar-linux.net/{{ if eq (index .Hardware.Interfaces 0).DHCP.Arch "aarch64" "arm64" }}arm64{{ else }}amd64{{ end }}-usr/current/flatcar_production_image.bin.bz2
          DEST_DISK: "{{ index .Hardware.Disks 0 }}"
      - name: write-user-data
        image: registry.example.com/tinplate/userdata2disk:0.1.0
        timeout: 300
        environment:
          DEST_DISK: "{{ index .Hardware.Disks 0 }}"
          USER_DATA_URL: http://192.0.2.1:7080/2009-04-04/user-data
          NODE_HOSTNAME: "{{ (index .Hardware.Interfaces 0).DHCP.Hostname }}"
          NODE_MAC: "{{ (index .Hardware.Interfaces 0).DHCP.MAC }}"
      # Through the firmware, because only Flatcar's own GRUB can put its command line together.
      - name: boot
        image: registry.example.com/tinplate/reboot:0.1.0
        timeout: 120
        pid: host
        environment:
          BOOT_DISK: "{{ index .Hardware.Disks 0 }}"
