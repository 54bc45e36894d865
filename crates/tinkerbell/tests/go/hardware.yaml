apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata: {name: n1, namespace: racks, labels: {example.com/rack: "7"}}
spec:
  disks: [{device: /dev/nvme0n1}, {device: /dev/sdb}]
  interfaces:
    - dhcp:
        mac: 52:54:00:aa:bb:cc
        hostname: n1
        lease_time: 4294967
        uefi: false
        name_servers: [192.0.2.53, 192.0.2.54]
        ip: {address: 192.0.2.10, netmask: 255.255.240.0, family: 4}
      netboot: {allowPXE: false}
    - {}
  metadata:
    instance: {id: n1}
  userData: "machine:\n  type: worker\n  port: 6443\n"
