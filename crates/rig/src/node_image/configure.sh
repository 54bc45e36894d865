# Writes stdin to a path in the system under ./root.
put() {
    install -D -m 644 /dev/stdin "root$1"
}

# Turns the freshly installed system under ./root into an image that many machines can start from.
configure_cloud_image() {
    # debootstrap copied the first two from the host, and each machine must make its own of the rest.
    echo localhost | put /etc/hostname
    ln -sf ../run/systemd/resolve/stub-resolv.conf root/etc/resolv.conf
    rm -f root/etc/ssh/ssh_host_* root/var/lib/dbus/machine-id
    : >root/etc/machine-id

    printf '127.0.0.1 localhost\n::1 localhost\n' | put /etc/hosts
    echo LANG=C.UTF-8 | put /etc/default/locale
    echo 'GRUB_CMDLINE_LINUX="console=ttyS0,115200"' | put /etc/default/grub
    # An emulated machine is slow to make an RSA key.
    echo 'ssh_genkeytypes: [ed25519]' | put /etc/cloud/cloud.cfg.d/01_image.cfg
    # The usual 90 seconds are too few for an emulated machine on a busy host.
    put /etc/systemd/system.conf.d/timeouts.conf <<'END'
[Manager]
DefaultTimeoutStartSec=15min
DefaultDeviceTimeoutSec=15min
END
    chroot root /usr/bin/systemctl enable systemd-networkd.service
}

# Adds what kubeadm expects of a node. Its programs are in $KUBERNETES.
configure_kubernetes() {
    install "$KUBERNETES/kubeadm" "$KUBERNETES/kubelet" root/usr/bin
    echo 'net.ipv4.ip_forward = 1' | put /etc/sysctl.d/kubernetes.conf
    # kubeadm has the kubelet leave cgroups to systemd, and containerd must agree.
    put /etc/containerd/config.toml <<'END'
version = 2

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true }
END
    put /etc/systemd/system/kubelet.service <<'END'
[Unit]
Description=Kubernetes node agent
After=containerd.service
# kubeadm writes this file and then starts the unit. Before that, the kubelet could only fail.
ConditionPathExists=/var/lib/kubelet/config.yaml

[Service]
EnvironmentFile=/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml \
    --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
    --kubeconfig=/etc/kubernetes/kubelet.conf $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
END
    mkdir -p root/etc/kubernetes/manifests
    chroot root /usr/bin/systemctl enable kubelet.service
}

