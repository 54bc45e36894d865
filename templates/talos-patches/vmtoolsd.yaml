# Gives talos-vmtoolsd its Talos API credentials. Apply it to control planes, on Talos 1.8 to 1.13.
#
# Talos keeps the Secret talos-vmtoolsd-config in kube-system, and renews it. Its talosconfig is
# under the key `config`. Whoever can create objects in that namespace can get the same role.
machine:
  features:
    kubernetesTalosAPIAccess:
      enabled: true
      allowedRoles:
        - os:admin
      allowedKubernetesNamespaces:
        - kube-system
cluster:
  inlineManifests:
    - name: talos-vmtoolsd
      contents: |
        apiVersion: talos.dev/v1alpha1
        kind: ServiceAccount
        metadata:
          name: talos-vmtoolsd-config
          namespace: kube-system
        spec:
          roles:
            - os:admin
        ---
        # The agent's own manifest looks for another key, so this one takes its place.
        apiVersion: apps/v1
        kind: DaemonSet
        metadata:
          name: talos-vmtoolsd
          namespace: kube-system
        spec:
          selector:
            matchLabels: {app: talos-vmtoolsd}
          template:
            metadata:
              labels: {app: talos-vmtoolsd}
            spec:
              tolerations:
                - operator: Exists
              containers:
                - name: agent
                  image: ghcr.io/siderolabs/talos-vmtoolsd:v1.0.0
                  env:
                    - name: TALOS_CONFIG_PATH
                      value: /var/run/secrets/talos.dev/config
                    - name: TALOS_HOST
                      valueFrom:
                        fieldRef: {fieldPath: status.hostIP}
                  volumeMounts:
                    - {name: credentials, mountPath: /var/run/secrets/talos.dev, readOnly: true}
              volumes:
                - name: credentials
                  secret: {secretName: talos-vmtoolsd-config}
