# Installing Talos from a second worker with talosctl, with every mistake that has been seen in it.
apiVersion: tinkerbell.org/v1alpha1
kind: Template
metadata:
  name: two-tasks
spec:
  data: |
    name: two-tasks
    global_timeout: 3600
    tasks:
      - name: image
        worker: "{{ .device_1 }}"
        volumes: [/dev:/dev]
        actions:
          - name: write
            image: quay.io/tinkerbell/actions/image2disk:latest #= warning unpinned-image
            timeout: 600
            environment:
              IMG_URL: https://your-server/talos.raw.xz #= warning placeholder, warning no-checksum
              DEST_DISK: /dev/sda
              COMPRESSED: true
      - name: configure
        worker: talos-worker #= warning second-worker
        volumes: [/talos:/talos]
        environment:
          NODE: "{{ (index .Hardware.Interfaces 0).DHCP.IP.Address }}"
          NAME: "{{ (index .Hardware.Interfaces 0).DHCP.IP.Hostname }}" #= error unknown-field
          HOST: "{{ (index .Hardware.Interfaces 0).DHCP.IP.Hostname }}" #= error unknown-field
        actions:
          - name: wait
            image: busybox:1.36
            timeout: 300
            command: [sh, -c, "until ping -c1 ${NODE}; do sleep 5; done"] #= warning ping-wait, warning clusterctl-variable
          - name: apply #= warning never-boots
            image: ghcr.io/siderolabs/talosctl:v1.12.6
            timeout: 300
            command: [ #= error shell-in-command, error talosctl, error talosctl, warning talosctl
              "sh", "-c", "talosctl apply $NODE /talos/config --talosconfig /talos/config"
            ]
          - name: bootstrap
            image: ghcr.io/siderolabs/talos:v1.12.6 #= error talosctl
            timeout: 300
            command: [talos, bootstrap, --talosconfig, /talos/other] #= warning talos-bootstrap, warning talosctl
