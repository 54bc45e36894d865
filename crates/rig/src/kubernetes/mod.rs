//! A real Kubernetes control plane on loopback.

mod kubeadm;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;
use tinplate_vm::process::{free_port, shell_quote};

pub use self::kubeadm::JoinableCluster;
use crate::{Service, Workshop, conda};

const PACKAGES: [&str; 3] = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd"];
const NODE_PACKAGE: &str = "kubernetes-node=1.34.3";
const PATIENCE: Duration = Duration::from_secs(180);

/// The directory of kubeadm and the kubelet. Needs micromamba.
pub(crate) fn node_programs() -> anyhow::Result<PathBuf> {
    conda::bare_programs(&[NODE_PACKAGE])
}

/// How an API server proves who it is and judges its clients. Files are named within the workshop.
#[derive(Clone, Copy, Debug)]
struct Security {
    ca: &'static str,
    certificate: &'static str,
    key: &'static str,
    /// kube-apiserver's flags for who may do what.
    authorization: &'static str,
}

/// etcd and kube-apiserver, which stop when this is dropped. RBAC and bootstrap tokens are on.
#[derive(Debug)]
pub struct Cluster<'a> {
    shop: &'a Workshop,
    programs: PathBuf,
    security: Security,
    services: Vec<Service>,
    /// The API server's `host:port`.
    pub endpoint: String,
    /// The PEM file of the CA that signed the API server's certificate.
    pub ca: PathBuf,
    /// An administrator's kubeconfig.
    pub kubeconfig: PathBuf,
}

impl<'a> Cluster<'a> {
    /// Starts it and waits until it is ready. Without micromamba it is `None`, and the calling test
    /// has been reported as skipped.
    pub fn start(shop: &'a Workshop) -> anyhow::Result<Option<Self>> {
        let Some(programs) = conda::programs(&PACKAGES)? else { return Ok(None) };
        shop.certificate("kubernetes")?;
        let security = Security {
            ca: "kubernetes-ca.crt",
            certificate: "kubernetes.crt",
            key: "kubernetes.key",
            authorization: "--authorization-mode RBAC",
        };
        Self::start_with(shop, programs, security).map(Some)
    }

    fn start_with(
        shop: &'a Workshop,
        programs: PathBuf,
        security: Security,
    ) -> anyhow::Result<Self> {
        let Security { ca, certificate, key, authorization } = security;
        let mut cluster = Self {
            shop,
            programs,
            security,
            services: Vec::new(),
            endpoint: String::new(),
            ca: shop.path(ca),
            kubeconfig: shop.path("admin.kubeconfig"),
        };
        let token: String = std::iter::repeat_with(fastrand::alphanumeric).take(32).collect();
        std::fs::write(shop.path("tokens.csv"), format!("{token},admin,admin,system:masters\n"))?;

        let peer = format!("http://127.0.0.1:{}", free_port()?);
        let etcd = cluster.serve(&format!(
            "etcd --data-dir etcd.data --unsafe-no-fsync --log-level warn \
             --listen-client-urls http://127.0.0.1:PORT --advertise-client-urls http://127.0.0.1:PORT \
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        ))?;
        let port = cluster.serve(&format!(
            "kube-apiserver --etcd-servers http://127.0.0.1:{etcd} --bind-address 127.0.0.1 --secure-port PORT \
             --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
             --tls-cert-file {certificate} --tls-private-key-file {key} \
             --client-ca-file {ca} --token-auth-file tokens.csv --enable-bootstrap-token-auth \
             {authorization} --service-cluster-ip-range 10.96.0.0/24 \
             --service-account-issuer https://kubernetes.default.svc \
             --service-account-key-file {certificate} --service-account-signing-key-file {key}"
        ))?;
        cluster.endpoint = format!("127.0.0.1:{port}");
        let config = serde_json::json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {
                "server": format!("https://{}", cluster.endpoint), "certificate-authority": ca,
            }}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        });
        std::fs::write(&cluster.kubeconfig, config.to_string())?;
        cluster.wait_for("get --raw /readyz")?;
        cluster.wait_for("get namespace default kube-public kube-system")?;
        Ok(cluster)
    }

    /// Starts kube-controller-manager with just `controllers`, such as `bootstrap-signer-controller`.
    pub fn start_controllers(&mut self, controllers: &[&str]) -> anyhow::Result<()> {
        self.start_controllers_with(controllers, "")
    }

    fn start_controllers_with(&mut self, controllers: &[&str], flags: &str) -> anyhow::Result<()> {
        let Security { certificate, key, .. } = self.security;
        self.serve(&format!(
            "kube-controller-manager --kubeconfig admin.kubeconfig --controllers {} --leader-elect=false \
             --bind-address 127.0.0.1 --secure-port PORT \
             --tls-cert-file {certificate} --tls-private-key-file {key} {flags}",
            controllers.join(",")
        ))
        .map(drop)
    }

    /// Runs kubectl as the administrator, in the workshop. `arguments` are read by a shell.
    pub fn kubectl(&self, arguments: &str) -> anyhow::Result<String> {
        let kubectl = shell_quote(self.programs.join("kubectl").display());
        self.shop.run(&format!(
            "KUBECONFIG=admin.kubeconfig KUBECACHEDIR=kubectl.cache {kubectl} {arguments}"
        ))
    }

    /// Repeats [`Cluster::kubectl`] until it succeeds.
    pub fn wait_for(&self, arguments: &str) -> anyhow::Result<String> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.kubectl(arguments) {
                Err(_) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(300));
                }
                result => return result.context("the cluster did not get there in time"),
            }
        }
    }

    /// Starts `command`, in which `PORT` stands for a free port, and gives that port.
    fn serve(&mut self, command: &str) -> anyhow::Result<u16> {
        let name = format!("{}.sh", command.split(' ').next().unwrap_or_default());
        let programs = shell_quote(self.programs.display());
        let script = format!("exec \"$1\"/{command}");
        let service = Service::start(self.shop, &name, &script, &format!("sh {name} {programs}"))?;
        let port = service.port;
        self.services.push(service);
        Ok(port)
    }
}
