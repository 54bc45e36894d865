## template: jinja
#cloud-config

write_files:
-   path: /etc/cni/net.d/10-pods.conflist
    content: |
      {
        "cniVersion": "1.0.0",
        "name": "pods",
        "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]
      }
-   path: /usr/local/bin/report-join
    permissions: '0755'
    content: |
      #!/bin/sh
      if [ -e /run/cluster-api/bootstrap-success.complete ]; then
          echo "@JOINED@"
      else
          journalctl --no-pager --lines 15 --unit containerd --unit kubelet
      fi
-   path: /run/kubeadm/kubeadm-join-config.yaml
    owner: root:root
    permissions: '0640'
    content: |
      ---
      apiVersion: kubeadm.k8s.io/v1beta4
      discovery:
        bootstrapToken:
          apiServerEndpoint: @API_SERVER@
          caCertHashes:
          - @CA_HASH@
          token: @TOKEN@
      kind: JoinConfiguration
      nodeRegistration:
        kubeletExtraArgs:
        - name: node-ip
          value: @ADDRESS@
        - name: provider-id
          value: PROVIDER_ID
        name: '{{ ds.meta_data.local_hostname }}'
        taints:
        - effect: NoSchedule
          key: node.cluster.x-k8s.io/uninitialized
      timeouts:
        kubeletHealthCheck: 10m0s
        kubernetesAPICall: 5m0s
        tlsBootstrap: 10m0s
-   path: /run/cluster-api/placeholder
    owner: root:root
    permissions: '0640'
    content: "Makes the directory for the sentinel file."
runcmd:
  - kubeadm join --config /run/kubeadm/kubeadm-join-config.yaml  && echo success > /run/cluster-api/bootstrap-success.complete
  - "report-join"
