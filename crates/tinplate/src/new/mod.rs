//! `tinplate new`: the files of templates/, with the user's values in place of the examples.

mod cluster;
mod options;
mod shipped;
mod template;
mod values;

use anyhow::bail;

use self::options::Form;
pub use self::options::Options;
pub use self::shipped::REGISTRY;

/// The text that `tinplate new` prints.
pub fn manifest(options: &Options) -> anyhow::Result<String> {
    let template = template::fill_in(options)?;
    let system = &options.system;
    let bootstraps_etcd = template.contains("/tinplate/talos-bootstrap:");
    match options.form {
        Form::Template => Ok(template),
        Form::Resource => cluster::template_resource(options, &template),
        Form::MachineTemplate | Form::Cluster if bootstraps_etcd => bail!(
            "{system} bootstraps etcd itself, which under Cluster API is the provider's job; use \
             `tinplate new talos`"
        ),
        Form::MachineTemplate | Form::Cluster if system == "wipe" => bail!(
            "wipe installs nothing, so a machine of Cluster API's would never join; use --as resource"
        ),
        Form::MachineTemplate => cluster::machine_template(options, &template),
        Form::Cluster if system == "talos" => cluster::talos_cluster(options, &template),
        Form::Cluster => bail!(
            "only talos comes as a whole cluster; for {system} use --as machine-template, beside \
             your own control plane"
        ),
    }
}
