//! What `kubeadm join` would do for a worker, as far as it can be done before the system boots.

mod cloud_config;
mod discovery;
mod jinja;
mod join;
mod join_configuration;
mod token;

pub use discovery::Cluster;
pub use join::Join;
pub use join_configuration::{KubeletArgument, Taint};

/// Cloud-config as Cluster API writes it, with `more` lines in its JoinConfiguration.
#[cfg(test)]
pub fn sample(more: &str) -> String {
    let pin = "ab".repeat(32);
    format!(
        "## template: jinja
#cloud-config
write_files:
-   path: /run/kubeadm/kubeadm-join-config.yaml
    content: |
      ---
      kind: JoinConfiguration
      discovery:
        bootstrapToken: {{apiServerEndpoint: '192.0.2.10:6443', token: abcdef.0123456789abcdef, caCertHashes: ['sha256:{pin}']}}
      {more}
-   path: /run/cluster-api/placeholder
runcmd:
  - kubeadm join --config /run/kubeadm/kubeadm-join-config.yaml && echo success > /run/done
"
    )
}
