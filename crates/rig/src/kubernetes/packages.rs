//! Kubernetes' programs, from conda-forge.

use std::path::PathBuf;

use crate::conda;

/// The API server, the controller manager, kubectl and etcd.
pub const CONTROL_PLANE_PACKAGES: [&str; 3] =
    ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd"];
/// kubeadm and the kubelet.
pub const NODE_PACKAGE: &str = "kubernetes-node=1.34.3";

/// Fetches the control plane's programs into the cache ahead of their first use. Needs micromamba.
pub fn fetch() -> anyhow::Result<()> {
    conda::fetch(&CONTROL_PLANE_PACKAGES)?;
    Ok(())
}

/// The directory of kubeadm and the kubelet. Needs micromamba.
pub fn node_programs() -> anyhow::Result<PathBuf> {
    conda::bare_programs(&[NODE_PACKAGE])
}
