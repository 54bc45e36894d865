# The machine that templates are rendered for when no Hardware is given.
apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata:
  name: sample
  namespace: tinkerbell
spec:
  disks:
    - device: /dev/vda
  interfaces:
    - dhcp:
        arch: x86_64
        hostname: sample
        ip:
          address: 192.0.2.10
          family: 4
          gateway: 192.0.2.254
          netmask: 255.255.255.0
        lease_time: 86400
        mac: "52:54:00:12:34:56"
        name_servers:
          - 192.0.2.254
      netboot:
        allowPXE: true
        allowWorkflow: true
  metadata:
    instance:
      hostname: sample
      id: "52:54:00:12:34:56"
  userData: |
    version: v1alpha1
    machine:
      type: worker
