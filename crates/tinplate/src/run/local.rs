//! A run with no machine: unprivileged containers, files for disks, and a simulated node.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};

use tinplate_talos::Endpoint;
use tinplate_talos_sim::Lan;
use tinplate_tinkerbell::{Action, Hardware};
use tinplate_vm::process::free_port;

use super::addresses::{self, Addresses};
use super::report::{Outcome, Report, quote, say};
use super::sandbox::Sandbox;
use super::steps::{self, Step};
use super::{Options, stand_in};

/// The actions that nearly always mount, ours and upstream's.
const MOUNTING: [&str; 5] = ["archive2disk", "bootargs", "cexec", "userdata2disk", "writefile"];

pub async fn run(
    options: &Options,
    hardware: &Hardware,
    mut steps: Vec<Step>,
    sandbox: &Sandbox<'_>,
) -> anyhow::Result<()> {
    let (is_open, may_mount) = (options.sandbox.network.is_some(), options.sandbox.privileged);
    let addresses = Addresses::find(hardware, &steps, is_open)?;
    addresses.serve_image(&mut steps, options.image.as_deref(), is_open)?;
    let disks = options.drives.files(hardware, sandbox.scratch.path())?;
    let departure = steps.iter().position(|step| steps::leaves_after(&step.action).is_some());
    for step in &mut steps {
        adapt(&mut step.action, &disks);
    }

    let node = Node::new(hardware, &addresses, &steps)?;
    let server = stand_in::start(hardware, options.image.as_deref()).await?;
    let anything = stand_in::start_node().await?;
    let mut routes: BTreeMap<_, _> = addresses.served.iter().map(|it| (*it, server)).collect();
    // An address that is taken for one port is taken for all.
    let is_taken = |real: &&SocketAddr| addresses.served.iter().any(|it| it.ip() == real.ip());
    routes.extend(addresses.real.iter().filter(is_taken).map(|real| (*real, *real)));
    routes.extend(addresses.node_ports.iter().map(|port| {
        let server = if *port == Endpoint::TALOS_PORT { node.listen } else { anything };
        ((addresses.node, *port).into(), server)
    }));
    let must_mount = |step: &Step| {
        let is_ours = steps::own_name(&step.action).is_some();
        MOUNTING.contains(&steps::name(&step.action)) && !(may_mount && is_ours)
    };
    let runnable: Vec<_> = steps.iter().filter(|step| !must_mount(step)).collect();
    let open = sandbox
        .open(
            &runnable,
            &options.images,
            &routes,
            &addresses.hosts,
            disks,
            options.sandbox.network.as_deref(),
        )
        .await?;

    if steps.iter().all(|step| step.worker.is_some()) {
        node.boot(hardware);
    }
    let mut report = Report::new(&steps);
    while let Some((number, step)) = report.begin() {
        let outcome = match step {
            _ if step.worker.is_none() && departure.is_some_and(|it| it < number) => {
                Outcome::Unreported
            }
            _ if must_mount(step) => Outcome::NeedsMachine,
            _ => match open.run(step, number).await {
                (Outcome::Failed(_), last) if lacks_privilege(&last) => Outcome::NeedsMachine,
                (outcome, _) => outcome,
            },
        };
        if matches!(outcome, Outcome::NeedsMachine) {
            quote("This action must mount, which it cannot here; use --vm");
        }
        if report.end(outcome) && departure == Some(number) && number + 1 < steps.len() {
            node.boot(hardware);
        }
    }
    report.conclude()
}

fn lacks_privilege(last_line: &str) -> bool {
    let line = last_line.to_lowercase();
    let refusals = ["not permitted", "permission denied", "loop devices are not available"];
    line.contains("mount") && refusals.iter().any(|words| line.contains(words))
}

/// Makes one of our actions show its jump and not make it, and find its partition in a file.
fn adapt(action: &mut Action, disks: &[(String, std::path::PathBuf)]) {
    let Some(name) = steps::own_name(action).map(str::to_owned) else { return };
    let settings = &mut action.environment;
    if name == "kexec" || name == "reboot" {
        settings.insert("DRY_RUN".into(), "true".into());
    }
    if name != "kexec" && !MOUNTING.contains(&&*name) {
        return;
    }
    for variable in ["BLOCK_DEVICE", "DEST_DISK"] {
        let split = |(disk, _): &(String, _)| {
            let rest = settings.get(variable)?.trim().strip_prefix(disk)?;
            let number: u32 =
                rest.trim_start_matches("-part").trim_start_matches('p').parse().ok()?;
            Some((disk.clone(), number))
        };
        if let Some((disk, number)) = disks.iter().find_map(split) {
            settings.extend([(variable.into(), disk), ("PARTITION".into(), number.to_string())]);
        }
    }
}

/// The simulated Talos at the node's address.
struct Node {
    lan: Lan,
    listen: SocketAddr,
    /// Whether the template tells Talos where its config is.
    fetches_config: bool,
}

impl Node {
    fn new(hardware: &Hardware, addresses: &Addresses, steps: &[Step]) -> anyhow::Result<Self> {
        let listen = (Ipv4Addr::LOCALHOST, free_port()?).into();
        let macs = addresses::mac(hardware).parse().into_iter().collect();
        let usual = tinplate_talos_sim::NodeOptions::at(addresses.node);
        let lan = Lan::new([tinplate_talos_sim::NodeOptions { listen, macs, ..usual }], 0)?;
        let mut settings = steps.iter().flat_map(|step| step.action.environment.values());
        Ok(Self {
            lan,
            listen,
            fetches_config: settings.any(|it| it.contains("talos.config=http")),
        })
    }

    fn boot(&self, hardware: &Hardware) {
        say("A simulated Talos node now stands in for the machine");
        if !self.fetches_config {
            self.lan.boot(0);
        } else if let Err(error) =
            self.lan.boot_with(0, hardware.spec("/userData").unwrap_or_default())
        {
            say(format_args!(
                "It refuses the Hardware's user data, and its API stays closed: {error:#}"
            ));
        }
    }
}
