# Templates in the styles that are in use, all of which work. None may get an error.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: TinkerbellMachine
metadata: {name: provider-default}
spec:
  templateOverride: |
    version: "0.1"
    name: provider-default
    global_timeout: 6000
    tasks:
      - name: a
        worker: "{{.device_1}}"
        volumes: [/dev:/dev, /dev/console:/dev/console, /lib/firmware:/lib/firmware:ro]
        actions:
          - name: stream
            image: ${REGISTRY}/oci2disk
            timeout: ${TIMEOUT}
          - name: stream again
            image: quay.io/tinkerbell/actions/oci2disk
            timeout: 600
            environment:
              IMG_URL: registry.example.com/os/ubuntu-2204:v1.31.0.gz
              DEST_DISK: {{ index .Hardware.Disks 0 }}
              COMPRESSED: true
          - name: datasource
            image: quay.io/tinkerbell/actions/writefile
            timeout: 90
            environment:
              DEST_DISK: {{ formatPartition ( index .Hardware.Disks 0 ) 1 }}
              FS_TYPE: ext4
              DEST_PATH: /etc/cloud/cloud.cfg.d/10.cfg
              UID: 0
              GID: 0
              MODE: 0600
              DIRMODE: 0700
              CONTENTS: |
                metadata_urls: ["http://192.0.2.1:50061"]
                runcmd: [reboot]
          - name: kexec
            image: ghcr.io/example/waitdaemon:0.2.1
            timeout: 90
            pid: host
            volumes: [/var/run/docker.sock:/var/run/docker.sock]
            environment:
              BLOCK_DEVICE: {{ formatPartition ( index .Hardware.Disks 0 ) 1 }}
              FS_TYPE: ext4
              IMAGE: quay.io/tinkerbell/actions/kexec
              WAIT_SECONDS: 5
---
global_timeout: 6000
id: ""
name: eks-anywhere
tasks:
- actions:
  - environment:
      COMPRESSED: "true"
      DEST_DISK: '{{ index .Hardware.Disks 0 }}'
      HTTP_PROXY: ""
      IMG_URL: https://images.example.com/bottlerocket.img.gz
    image: 127.0.0.1/embedded/image2disk
    name: stream
    timeout: 600
  - environment:
      DEST_DISK: '{{ formatPartition ( index .Hardware.Disks 0 ) 12 }}'
      DEST_PATH: /user-data.toml
      DIRMODE: "0700"
      FS_TYPE: ext4
      GID: "0"
      HEGEL_URLS: http://192.0.2.1:50061,http://192.0.2.2:50061
      MODE: "0644"
      UID: "0"
    image: 127.0.0.1/embedded/writefile
    name: user data
    pid: host
    timeout: 90
  - {image: 127.0.0.1/embedded/reboot, name: reboot, pid: host, timeout: 90, volumes: [/worker:/worker]}
  name: a
  volumes: [/dev:/dev]
  worker: '{{.device_1}}'
---
# What only the real machine, its Workflow or all of Sprig can give.
name: data-driven
global_timeout: 9000
defaults: &cexec
  image: quay.io/tinkerbell/actions/cexec:ae3e51d
  timeout: 300
tasks:
  - name: a
    worker: {{ .machine_id }}
    volumes: [/dev:/dev]
    actions:
      - name: write
        image: {{ .registry }}/image2disk:{{ index .hardware.metadata.labels "tag" }}
        timeout: {{ .references.settings.data.timeout }}
      - name: write again
        image: quay.io/tinkerbell/actions/image2disk:ae3e51d
        timeout: 900
        environment:
          IMG_URL: "{{ .Hardware.VendorData }}"
          DEST_DISK: {{ index .Hardware.Disks 1 }}
          COMPRESSED: {{ semverCompare ">1.0" .Hardware.Metadata.Instance.OperatingSystem.Version }}
      - name: raid
        image: quay.io/tinkerbell/actions/rootio:ae3e51d
        timeout: 90
        command: [format]
        environment: {MIRROR_HOST: 192.0.2.1}
      - <<: *cexec
        name: by flags
        command: [-block-device, /dev/sdb, --fs-type=ext4, --cmd-line, "systemctl enable reboot.target"]
      - name: reboot
        image: ghcr.io/example/waitdaemon:latest
        timeout: 90
        pid: host
        command: [sh, -c, "sync; reboot"]
        environment: {IMAGE: alpine}
---
name: settings-from-a-reference
global_timeout: 90
tasks:
  - name: a
    worker: {{ .device_1 }}
    actions:
      - name: a
        image: quay.io/tinkerbell/actions/cexec:ae3e51d
        timeout: 90
        environment:
          {{- toYaml .references.settings.data | nindent 10 }}
