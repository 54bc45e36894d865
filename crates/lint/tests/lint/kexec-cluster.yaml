# A Talos cluster that boots by upstream's kexec under waitdaemon, with every fault seen in one.
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: c}
spec:
  controlPlaneEndpoint:
    host: 192.0.2.10 #= warning control-plane-endpoint
  infrastructureRef:
    apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1 #= warning api-version
    kind: TinkerbellCluster
---
apiVersion: controlplane.cluster.x-k8s.io/v1alpha3
kind: TalosControlPlane
metadata: {name: c}
spec:
  controlPlaneConfig:
    controlplane: #= warning provider-id, warning talos-version
      generateType: controlplane
      strategicPatches:
        - | #= warning json-patch, warning json-patch, warning install-disk
          - op: replace
            path: /machine/install
            value: {disk: /dev/vda}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1alpha3
kind: TalosConfigTemplate
metadata: {name: workers}
spec:
  template:
    spec: #= warning provider-id, error install-disk
      generateType: worker
      talosVersion: v1.12
      configPatches: #= error json-patch
        - {op: add, path: /machine/install/wipe, value: false}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: TinkerbellMachineTemplate
metadata: {name: c}
spec:
  template:
    spec:
      templateOverride: |
        name: c
        global_timeout: 1800
        tasks:
          - name: install
            worker: "{{ .device_1 }}"
            volumes: [/dev:/dev]
            actions:
              - name: write
                image: quay.io/tinkerbell/actions/image2disk:latest #= warning unpinned-image
                timeout: 900
                environment:
                  IMG_URL: https://factory.talos.dev/image/0/v1.12.6/metal-amd64.raw.zst #= warning no-checksum
                  DEST_DISK: {{ index .Hardware.Disks 0 }}
                  COMPRESSED: true
              - name: boot
                image: ghcr.io/example/waitdaemon:0.4.3 #= warning waitdaemon
                timeout: 90
                pid: host
                volumes: [/var/run/docker.sock:/var/run/docker.sock]
                environment:
                  IMAGE: quay.io/tinkerbell-actions/kexec:v1.0.0 #= warning image-name
                  BLOCK_DEVICE: {{ formatPartition (index .Hardware.Disks 0) 3 }}
                  FS_TYPE: xfs
                  KERNEL_PATH: /A/vmlinuz #= warning talos-boot-path
                  INITRD_PATH: /A/initramfs.xz
                  CMD_LINE: talos.config=http://192.0.2.1:7172/2009-04-04/user-data #= warning metadata-port, warning talos-config-source
                  WAIT_SECONDS: 5
