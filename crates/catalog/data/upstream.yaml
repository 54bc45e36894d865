# The contracts of Tinkerbell's own actions and of waitdaemon, as read from their source. They have
# the fields that our actions' --describe prints. The first entry that fits an image is used.

- name: archive2disk
  roles: [writes-into-system, mounts]
  settings:
    - {variable: ARCHIVE_URL, required: true, kind: http-url}
    - {variable: ARCHIVE_TYPE, required: true, kind: choice, choices: [tar, targz]}
    - &dest-disk {variable: DEST_DISK, required: true, kind: device-path, purpose: target}
    - &fs-type {variable: FS_TYPE, required: true}
    - {variable: DEST_PATH}
    - {variable: TARFILE_CHECKSUM, kind: oci-digest}
    - {variable: INSECURE_NO_TARFILE_CHECKSUM_VERIFICATION, kind: go-boolean}
    - {variable: HTTP_CLIENT_TIMEOUT_MINUTES, kind: integer}
    - &http-proxy {variable: HTTP_PROXY}
    - &https-proxy {variable: HTTPS_PROXY}
    - &no-proxy {variable: NO_PROXY}
    - &cert-file {variable: SSL_CERT_FILE}
    - &cert-dir {variable: SSL_CERT_DIR}

- name: cexec
  roles: [writes-into-system, mounts]
  settings:
    - {variable: BLOCK_DEVICE, flag: block-device, required: true, kind: device-path, purpose: target}
    - {variable: FS_TYPE, flag: fs-type, required: true}
    - {variable: CMD_LINE, flag: cmd-line, required: true, purpose: script}
    - {variable: CHROOT, flag: chroot}
    - {variable: DEFAULT_INTERPRETER, flag: default-interpreter}
    - {variable: UPDATE_RESOLV_CONF, flag: update-resolv-conf, kind: go-boolean}
    - {variable: JSON_OUTOUT, flag: json-outout, kind: go-boolean}

- name: grub2disk
  roles: [writes-into-system, mounts]
  settings:
    - {variable: GRUB_INSTALL_PATH, required: true}
    - {variable: GRUB_DISK, required: true, kind: device-path, purpose: target}
    - *fs-type

- name: image2disk
  roles: [erases-disk]
  settings:
    - {variable: IMG_URL, required: true, kind: http-url, purpose: image}
    - *dest-disk
    - &compressed {variable: COMPRESSED, kind: go-boolean, is_lenient: true}
    - {variable: RETRY_ENABLED, kind: go-boolean, is_lenient: true}
    - {variable: TEXT_LOGGING, kind: go-boolean, is_lenient: true}
    - {variable: RETRY_DURATION_MINUTES, kind: integer, is_lenient: true}
    - {variable: PROGRESS_INTERVAL_SECONDS, kind: integer, is_lenient: true}
    - *http-proxy
    - *https-proxy
    - *no-proxy
    - *cert-file
    - *cert-dir

- name: kexec
  roles: [mounts, leaves-by-kexec, needs-host-pid]
  settings:
    - {variable: BLOCK_DEVICE, required: true, kind: device-path, purpose: target}
    - *fs-type
    - {variable: KERNEL_PATH}
    - {variable: INITRD_PATH}
    - {variable: CMD_LINE}
    - {variable: GRUBCFG_PATH}

- name: oci2disk
  roles: [erases-disk]
  settings:
    - {variable: IMG_URL, required: true, kind: docker-reference, purpose: image}
    - *dest-disk
    - {variable: REGISTRY_USERNAME}
    - {variable: REGISTRY_PASSWORD}
    - *cert-file
    - *cert-dir
    - *compressed
    - {variable: SKIP_VERIFY, kind: go-boolean, is_lenient: true}

- name: qemuimg2disk
  roles: [erases-disk]
  settings:
    - {variable: IMG_URL, required: true, purpose: image}
    - *dest-disk
    - {variable: FORMAT}
    - {variable: EXTRA_ARGS}
    - *https-proxy
    - *no-proxy

# It only creates /worker/reboot, and HookOS then restarts the machine.
- name: reboot
  roles: [leaves-by-reboot]
  settings: []

- name: rootio
  roles: [partitions-disks]
  settings:
    - {variable: MIRROR_HOST, required: true}
    - {variable: MBR}
    - {variable: TEST}
    - {variable: JSON_FILE}
    - {variable: METADATA_SERVICE_PORT, kind: integer, default: "50061"}

- name: slurp
  settings:
    - {variable: SOURCE_DISK, required: true, kind: device-path, purpose: target}
    - {variable: IMG_NAME}
    - {variable: DEST_URL, required: true, kind: http-url}
    - *compressed
    - *http-proxy
    - *https-proxy
    - *no-proxy
    - *cert-file
    - *cert-dir

# Its target is a whole disk, which it does not mount.
- name: syslinux
  roles: [writes-into-system]
  settings:
    - *dest-disk
    - {variable: DEST_PARTITION, required: true}
    - {variable: SYSLINUX_VERSION, required: true, kind: choice, choices: ["3.86", "386"]}

- name: waitdaemon
  roles: [needs-host-pid]
  settings:
    - {variable: IMAGE, required: true, kind: docker-reference, purpose: wrapped-image}
    - {variable: WAIT_SECONDS, kind: integer, is_lenient: true, default: "10", purpose: delay}
    - {variable: WAIT_TIME, kind: integer, is_lenient: true}
    - {variable: CONTAINER_RUNTIME, kind: choice, choices: [auto, docker, nerdctl]}
    - {variable: NERDCTL_NAMESPACE}
    - {variable: NERDCTL_HOST}
    - {variable: DOCKER_HOST}
    - {variable: DOCKER_API_VERSION}
    - {variable: DOCKER_CERT_PATH}
    - {variable: DOCKER_TLS_VERIFY}

# EKS Anywhere's build, which has more sources of content.
- name: writefile
  only_in_images: [/embedded/, /hub/]
  roles: &writefile-roles [writes-into-system, mounts, delivers-config]
  settings:
    - *dest-disk
    - *fs-type
    - &contents {variable: CONTENTS}
    - &dest-path {variable: DEST_PATH, required: true, kind: absolute-path}
    - &mode {variable: MODE, required: true, kind: go-octal}
    - &dirmode {variable: DIRMODE, required: true, kind: go-octal}
    - &uid {variable: UID, required: true, kind: integer}
    - &gid {variable: GID, required: true, kind: integer}
    - {variable: HEGEL_URLS}
    - {variable: BOOTCONFIG_CONTENTS}
    - {variable: STATIC_NETPLAN}
    - {variable: STATIC_BOTTLEROCKET}
    - {variable: IFNAME}
    - {variable: DHCP_TIMEOUT}

- name: writefile
  roles: *writefile-roles
  settings: [*dest-disk, *fs-type, *contents, *dest-path, *mode, *dirmode, *uid, *gid]
