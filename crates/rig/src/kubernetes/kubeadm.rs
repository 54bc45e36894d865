//! A control plane that kubeadm has prepared, so that a machine can join it.

use std::net::SocketAddrV4;

use anyhow::Context;
use serde_json::json;
use tinplate_vm::process::shell_quote;

use super::cluster::{Cluster, Security};
use super::packages::{CONTROL_PLANE_PACKAGES, NODE_PACKAGE, node_programs};
use crate::{WorkDir, conda};

/// kubeadm's usual files, with the work directory as the root directory.
const SECURITY: Security = Security {
    ca: "etc/kubernetes/pki/ca.crt",
    certificate: "etc/kubernetes/pki/apiserver.crt",
    key: "etc/kubernetes/pki/apiserver.key",
    authorization: "--authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction",
};
const CA_KEY: &str = "etc/kubernetes/pki/ca.key";

/// What a node needs in order to find the cluster, get a certificate and be watched.
const CONTROLLERS: [&str; 4] = [
    "bootstrap-signer-controller",
    "certificatesigningrequest-approving-controller",
    "certificatesigningrequest-signing-controller",
    "node-lifecycle-controller",
];

/// etcd, kube-apiserver and kube-controller-manager, with what `kubeadm join` must be told.
#[derive(Debug)]
pub struct JoinableCluster<'a> {
    /// The servers, which stop when this is dropped.
    pub cluster: Cluster<'a>,
    /// The API server's port on the host's loopback.
    pub port: u16,
    /// A bootstrap token.
    pub token: String,
    /// The hash of the CA's public key, as `sha256:...`.
    pub ca_hash: String,
}

impl<'a> JoinableCluster<'a> {
    /// Starts it for nodes that know the API server as `address`, which the caller must lead to
    /// [`JoinableCluster::port`]. Needs root and micromamba.
    pub fn start(work_dir: &'a WorkDir, address: SocketAddrV4) -> anyhow::Result<Self> {
        let programs =
            conda::programs(&CONTROL_PLANE_PACKAGES)?.context("micromamba is not installed")?;
        let kubeadm = shell_quote(node_programs()?.join("kubeadm").display());
        // With the work directory as its root, kubeadm cannot touch the host's files, and the
        // paths that it stores in the cluster are those that a node has.
        let run_phase = |phase: &str| {
            work_dir.run(&format!("{kubeadm} --rootfs . init phase {phase} --config /kubeadm.yaml"))
        };

        let token = work_dir.run(&format!("{kubeadm} token generate"))?;
        std::fs::write(work_dir.path("kubeadm.yaml"), configuration(address, &token))?;
        run_phase("certs ca")?;
        run_phase("certs apiserver")?;
        let mut cluster = Cluster::start_with(work_dir, programs, SECURITY)?;
        run_phase("upload-config all --kubeconfig /admin.kubeconfig")?;
        run_phase("bootstrap-token --kubeconfig /admin.kubeconfig")?;
        publish_address(&cluster, address)?;

        let ca = SECURITY.ca;
        let signing =
            format!("--cluster-signing-cert-file {ca} --cluster-signing-key-file {CA_KEY}");
        cluster.start_controllers_with(&CONTROLLERS, &signing)?;

        // kubeadm pins the CA by the SHA-256 of its public key in DER.
        let digest = work_dir.run(&format!(
            "openssl x509 -in {ca} -noout -pubkey | openssl pkey -pubin -outform der \
             | sha256sum | cut -d ' ' -f 1"
        ))?;
        let port = cluster.endpoint.parse::<SocketAddrV4>()?.port();
        Ok(Self { cluster, port, token, ca_hash: format!("sha256:{digest}") })
    }
}

/// kubeadm's config file. It names all that kubeadm would otherwise look up on the host or the
/// internet.
fn configuration(address: SocketAddrV4, token: &str) -> String {
    let init = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "InitConfiguration",
        "bootstrapTokens": [{"token": token}],
        "localAPIEndpoint": {"advertiseAddress": address.ip(), "bindPort": address.port()},
        "nodeRegistration": {
            "name": "control-plane",
            "criSocket": "unix:///run/containerd/containerd.sock",
        },
    });
    let cluster = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "kubernetesVersion": NODE_PACKAGE.trim_start_matches("kubernetes-node="),
        "controlPlaneEndpoint": address,
        "apiServer": {"certSANs": ["127.0.0.1"]},
    });
    format!("{init}\n---\n{cluster}\n")
}

/// Puts `address` into the ConfigMap `cluster-info`, where joining nodes look for the API server.
///
/// kubeadm fills it from the administrator's kubeconfig, whose loopback address would
/// lead a node to itself.
fn publish_address(cluster: &Cluster, address: SocketAddrV4) -> anyhow::Result<()> {
    let info =
        cluster.kubectl("get configmap cluster-info --namespace kube-public --output json")?;
    let corrected = info.replace(&cluster.endpoint, &address.to_string());
    std::fs::write(cluster.work_dir.path("cluster-info.json"), corrected)?;
    cluster.kubectl("replace --validate=false --filename cluster-info.json")?;
    Ok(())
}
