# `tinplate new SYSTEM --as machine-template` fills this in, with the system's template as the override.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: TinkerbellMachineTemplate
metadata:
  name: example
  namespace: tinkerbell
spec:
  template:
    spec:
      # Only for Hardware that has a bmcRef. Any other must be switched on by hand.
      bootOptions:
        bootMode: netboot
      hardwareAffinity:
        required:
          - labelSelector:
              matchLabels:
                tinkerbell.org/role: worker
      templateOverride: ""
