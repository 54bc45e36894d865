//! Asking a real API server whether manifests fit their CustomResourceDefinitions.

use std::path::Path;

use anyhow::Context;
use tinplate_vm::process::shell_quote;

use crate::kubernetes::Cluster;

/// Installs the definitions in `folder`, and waits until they are served.
pub fn define(cluster: &Cluster, folder: &Path) -> anyhow::Result<()> {
    let folder = shell_quote(std::path::absolute(folder)?.display());
    cluster
        .kubectl(&format!("create --filename {folder}"))
        .context("cannot install the definitions")?;
    cluster.wait_for("wait --for condition=Established --all customresourcedefinitions")?;
    Ok(())
}

/// The names of the objects in `file`, if the server accepts them all with strict field
/// validation. Nothing is stored, so no conversion webhook is needed.
pub fn validate(cluster: &Cluster, file: &Path) -> anyhow::Result<Vec<String>> {
    let file = shell_quote(file.display());
    let accepted = cluster.kubectl(&format!(
        "create --dry-run=server --validate=strict --output name --filename {file}"
    ))?;
    Ok(accepted.lines().map(Into::into).collect())
}
