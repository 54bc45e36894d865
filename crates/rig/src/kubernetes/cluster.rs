//! etcd and kube-apiserver, and asking them with kubectl.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;
use tinplate_vm::process::{free_port, shell_quote};

use super::packages::CONTROL_PLANE_PACKAGES;
use crate::{Service, WorkDir, conda};

/// How long [`Cluster::wait_for`] keeps trying.
const WAIT_TIMEOUT: Duration = Duration::from_secs(180);
const POLL_INTERVAL: Duration = Duration::from_millis(300);

/// How an API server proves who it is, and which clients it lets do what. The paths start at the
/// work directory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Security {
    pub ca: &'static str,
    pub certificate: &'static str,
    pub key: &'static str,
    /// kube-apiserver's flags for who may do what.
    pub authorization: &'static str,
}

/// etcd and kube-apiserver, which stop when this is dropped. RBAC and bootstrap tokens are on.
#[derive(Debug)]
pub struct Cluster<'a> {
    pub(super) work_dir: &'a WorkDir,
    /// The directory of the servers' programs and kubectl.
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
    pub fn start(work_dir: &'a WorkDir) -> anyhow::Result<Option<Self>> {
        let Some(programs) = conda::programs(&CONTROL_PLANE_PACKAGES)? else { return Ok(None) };
        work_dir.certificate("kubernetes")?;
        let security = Security {
            ca: "kubernetes-ca.crt",
            certificate: "kubernetes.crt",
            key: "kubernetes.key",
            authorization: "--authorization-mode RBAC",
        };
        Self::start_with(work_dir, programs, security).map(Some)
    }

    /// Starts it from the directory `programs`, with certificates that exist already.
    pub(super) fn start_with(
        work_dir: &'a WorkDir,
        programs: PathBuf,
        security: Security,
    ) -> anyhow::Result<Self> {
        let mut cluster = Self {
            work_dir,
            programs,
            security,
            services: Vec::new(),
            endpoint: String::new(),
            ca: work_dir.path(security.ca),
            kubeconfig: work_dir.path("admin.kubeconfig"),
        };
        let token: String = std::iter::repeat_with(fastrand::alphanumeric).take(32).collect();
        // The columns are the token, the user's name, the user's ID and the group.
        std::fs::write(
            work_dir.path("tokens.csv"),
            format!("{token},admin,admin,system:masters\n"),
        )?;

        let etcd_port = cluster.start_etcd()?;
        let api_port = cluster.start_api_server(etcd_port)?;
        cluster.endpoint = format!("127.0.0.1:{api_port}");
        cluster.write_kubeconfig(&token)?;
        cluster.wait_for("get --raw /readyz")?;
        cluster.wait_for("get namespace default kube-public kube-system")?;
        Ok(cluster)
    }

    /// Starts etcd, and gives its port for clients.
    fn start_etcd(&mut self) -> anyhow::Result<u16> {
        let peer = format!("http://127.0.0.1:{}", free_port()?);
        self.serve(&format!(
            "etcd --data-dir etcd.data --unsafe-no-fsync --log-level warn \
             --listen-client-urls http://127.0.0.1:PORT --advertise-client-urls http://127.0.0.1:PORT \
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        ))
    }

    /// Starts kube-apiserver, and gives its port.
    fn start_api_server(&mut self, etcd_port: u16) -> anyhow::Result<u16> {
        let Security { ca, certificate, key, authorization } = self.security;
        self.serve(&format!(
            "kube-apiserver --etcd-servers http://127.0.0.1:{etcd_port} --bind-address 127.0.0.1 --secure-port PORT \
             --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
             --tls-cert-file {certificate} --tls-private-key-file {key} \
             --client-ca-file {ca} --token-auth-file tokens.csv --enable-bootstrap-token-auth \
             {authorization} --service-cluster-ip-range 10.96.0.0/24 \
             --service-account-issuer https://kubernetes.default.svc \
             --service-account-key-file {certificate} --service-account-signing-key-file {key}"
        ))
    }

    fn write_kubeconfig(&self, admin_token: &str) -> std::io::Result<()> {
        let config = serde_json::json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {
                "server": format!("https://{}", self.endpoint),
                "certificate-authority": self.security.ca,
            }}],
            "users": [{"name": "admin", "user": {"token": admin_token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        });
        std::fs::write(&self.kubeconfig, config.to_string())
    }

    /// Starts kube-controller-manager with just `controllers`, such as `bootstrap-signer-controller`.
    pub fn start_controllers(&mut self, controllers: &[&str]) -> anyhow::Result<()> {
        self.start_controllers_with(controllers, "")
    }

    /// Like [`Cluster::start_controllers`], with more `flags` for kube-controller-manager.
    pub(super) fn start_controllers_with(
        &mut self,
        controllers: &[&str],
        flags: &str,
    ) -> anyhow::Result<()> {
        let Security { certificate, key, .. } = self.security;
        self.serve(&format!(
            "kube-controller-manager --kubeconfig admin.kubeconfig --controllers {} --leader-elect=false \
             --bind-address 127.0.0.1 --secure-port PORT \
             --tls-cert-file {certificate} --tls-private-key-file {key} {flags}",
            controllers.join(",")
        ))?;
        Ok(())
    }

    /// Runs kubectl as the administrator, in the work directory. `arguments` are read by a shell.
    pub fn kubectl(&self, arguments: &str) -> anyhow::Result<String> {
        let kubectl = shell_quote(self.programs.join("kubectl").display());
        self.work_dir.run(&format!(
            "KUBECONFIG=admin.kubeconfig KUBECACHEDIR=kubectl.cache {kubectl} {arguments}"
        ))
    }

    /// Repeats [`Cluster::kubectl`] until it succeeds.
    pub fn wait_for(&self, arguments: &str) -> anyhow::Result<String> {
        let deadline = Instant::now() + WAIT_TIMEOUT;
        loop {
            match self.kubectl(arguments) {
                Err(_) if Instant::now() < deadline => std::thread::sleep(POLL_INTERVAL),
                result => return result.context("timed out waiting for the cluster"),
            }
        }
    }

    /// Starts `command`, in which `PORT` stands for a free port, and gives that port.
    fn serve(&mut self, command: &str) -> anyhow::Result<u16> {
        let program = command.split(' ').next().unwrap_or_default();
        let name = format!("{program}.sh");
        let programs = shell_quote(self.programs.display());
        // A service's port is filled in only in its config file, so the command goes there as a
        // script. The directory stays outside it, since its path might hold `PORT` too.
        let script = format!("exec \"$1\"/{command}");
        let service =
            Service::start(self.work_dir, &name, &script, &format!("sh {name} {programs}"))?;
        let port = service.port;
        self.services.push(service);
        Ok(port)
    }
}
