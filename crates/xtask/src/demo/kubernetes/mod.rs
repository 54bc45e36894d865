//! From a blank machine to a Ready Kubernetes node, with the Debian template.

mod console;
mod hardware;
mod machine;
mod node;
mod verbosity;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use tinplate_rig::kubernetes::{Cluster, JoinableCluster};
use tinplate_rig::{WorkDir, conda, node_image, paths};

use self::machine::Machine;
use self::node::Node;
pub use self::verbosity::Verbosity;

/// From the jump to the end of `kubeadm join`. An emulated machine on a busy host needs much of it.
const JOIN_TIMEOUT: Duration = Duration::from_secs(45 * 60);
/// From then until the Node is Ready.
const READY_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// The first two keep routine messages off the console. The others speed up emulation, by
/// leaving out protections that a throwaway machine can do without.
const KERNEL_ARGUMENTS: [&str; 8] = [
    "loglevel=4",
    "systemd.show_status=error",
    "norandmaps",
    "mitigations=off",
    "init_on_alloc=0",
    "nowatchdog",
    "audit=0",
    "cryptomgr.notests",
];

/// Says what the host lacks, before time is spent on building.
pub fn check_host() -> anyhow::Result<()> {
    ensure!(
        nix::unistd::geteuid().is_root(),
        "the Kubernetes demo needs root, to install Debian into a disk image"
    );
    ensure!(
        conda::is_available(),
        "the Kubernetes demo needs micromamba on the PATH, to fetch Kubernetes from conda-forge"
    );
    Ok(())
}

/// Provisions the machine, and succeeds once it is the Ready Node that its Hardware describes.
pub fn run(verbosity: Verbosity) -> anyhow::Result<()> {
    let image = node_image::image()?;
    let work_dir = WorkDir::new()?;
    verbosity.print("==> Starting etcd, kube-apiserver and kube-controller-manager");
    let control_plane = JoinableCluster::start(&work_dir, hardware::API_SERVER)?;
    let hardware = work_dir.path("hardware.json");
    std::fs::write(&hardware, hardware::resource(&control_plane).to_string())?;

    let mut machine = Machine::start(tinplate_run(&image, &hardware, control_plane.port)?)?;
    let outcome = machine.await_join(verbosity).and_then(|()| {
        verbosity.print("==> Asking the API server for the Node");
        await_ready_node(&control_plane.cluster, &mut machine)
    });
    match outcome {
        Ok(node) => verbosity.print(node),
        // Ctrl-C reaches the servers and the machine too, so any error may be its doing.
        Err(_) if machine.is_interrupted() => bail!("interrupted"),
        Err(error) => bail!("{error:#}; the console ended with:\n{}", machine.console.tail()),
    }
    Ok(())
}

fn tinplate_run(image: &Path, hardware: &Path, api_port: u16) -> anyhow::Result<Command> {
    let mut tinplate = Command::new(paths::built("tinplate")?);
    tinplate.args(["run", "--vm"]).arg(paths::workspace("templates/debian.yaml"));
    tinplate.arg("--hardware").arg(hardware);
    tinplate.arg("--image").arg(image);
    tinplate.arg("--images").arg(paths::tested());
    tinplate.args(["--disk-size", "4G"]);
    tinplate.args(["--forward", &format!("{}={api_port}", hardware::API_SERVER)]);
    for argument in KERNEL_ARGUMENTS {
        tinplate.args(["--kernel-arg", argument]);
    }
    tinplate.args(["--console", "--expect", console::JOINED]);
    tinplate.args(["--boot-timeout", &JOIN_TIMEOUT.as_secs().to_string()]);
    Ok(tinplate)
}

fn await_ready_node(cluster: &Cluster, machine: &mut Machine) -> anyhow::Result<Node> {
    let deadline = Instant::now() + READY_TIMEOUT;
    loop {
        // kubeadm can finish once the kubelet has its certificate, before there is a Node.
        let problem = match Node::only_one_in(&cluster.kubectl("get nodes --output json")?) {
            Ok(node) => {
                node.check_identity(hardware::NAME, &hardware::provider_id())?;
                if node.is_ready {
                    return Ok(node);
                }
                format!("the Node is not Ready: {}", node.message)
            }
            Err(error) => error.to_string(),
        };
        ensure!(Instant::now() < deadline, problem);
        machine.watch_for(POLL_INTERVAL)?;
    }
}
