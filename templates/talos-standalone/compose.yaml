# The agent that runs the second task of talos-standalone.yaml for one machine. Start it on a host
# that reaches the machine's port 50000, as one project for each machine:
#
#   MACHINE=52:54:00:12:34:56 TINKERBELL=192.0.2.1:42113 docker compose -p node1 up -d
services:
  agent:
    image: ghcr.io/tinkerbell/tink-agent:v0.25.0
    command:
      - -id=talos-${MACHINE:?set it to the device_1 of the workflow}
      - -grpc-server=${TINKERBELL:?set it to the address and gRPC port of Tinkerbell}
      - -runtime=docker
      # They would describe this host, not the machine.
      - -attribute-detection=false
    restart: unless-stopped
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
      # Actions start beside the agent, so the template names these same paths of the host. The
      # first holds controlplane.yaml and worker.yaml; the second gets kubeconfig and talosconfig.
      - /srv/talos/config:/srv/talos/config:ro
      - /srv/talos/output:/srv/talos/output
