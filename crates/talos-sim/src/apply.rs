//! Taking a config.

use anyhow::{bail, ensure};
use tinplate_talos::api::messages::{Applied, ApplyMode, ApplyRequest};
use tinplate_talos::config::MachineConfig;
use tonic::Status;

use crate::calls::{ADMIN, Call};
use crate::lan::{Event, State};
use crate::node::Phase;

const TOP_KEYS: [&str; 5] = ["version", "debug", "persist", "machine", "cluster"];
/// What cannot change while the node runs.
const NEED_A_REBOOT: [&str; 3] = ["machine.type", "machine.env", "machine.files"];

/// A few of Talos's checks. Gives its warnings.
pub fn validate(config: &MachineConfig, needs_disk: bool) -> anyhow::Result<Vec<String>> {
    let Some(main) = config.main() else { return Ok(Vec::new()) };
    ensure!(!config.roots("machine")?.is_empty(), "machine.ca is required");
    let has_disk = main.text_at("machine.install.disk").is_some()
        || main.at("machine.install.diskSelector").is_some();
    ensure!(has_disk || !needs_disk, "either install disk or diskSelector should be defined");
    let has_kind = |kind| config.documents().iter().any(|it| it.text_at("kind") == Some(kind));
    if main.text_at("machine.network.hostname").is_some() && has_kind("HostnameConfig") {
        bail!("static hostname is already set in v1alpha1 config");
    }
    Ok(match main.text_at("machine.type") {
        Some("init" | "controlplane" | "worker") => Vec::new(),
        None | Some("join") => vec!["use \"worker\" for the machine type".into()],
        Some(other) => bail!("unknown machine type {other:?}"),
    })
}

/// As in Talos, the error quotes what it does not know, values and all.
fn parse(text: &str) -> anyhow::Result<MachineConfig> {
    let config = MachineConfig::parse(text)?;
    let pairs = config.main().map_or(&[][..], |main| main.pairs());
    if let Some((key, value)) = pairs.iter().find(|(key, _)| !TOP_KEYS.contains(&&**key)) {
        bail!("unknown keys found during decoding:\n{key}:\n{}", value.to_yaml());
    }
    Ok(config)
}

pub fn answer(state: &mut State, call: &Call) -> Result<Applied, Status> {
    let request: ApplyRequest = call.request()?;
    let text = String::from_utf8_lossy(&request.data);
    let received = Event::Received { config: text.to_string(), mutual: call.roles.is_some() };
    state.events.push((call.index, received));
    let node = &mut state.nodes[call.index];
    let (minor, in_maintenance) = (node.options.minor, node.in_maintenance());
    let is_old_maintenance = in_maintenance && minor <= 12;
    if !in_maintenance {
        call.require(node, ADMIN)?;
    }
    match request.mode() {
        ApplyMode::NoReboot | ApplyMode::Staged if is_old_maintenance => {
            return Err(Status::unimplemented("this mode is not supported in maintenance"));
        }
        ApplyMode::Reboot if minor >= 14 && !in_maintenance => {
            return Err(Status::unimplemented("the reboot mode is not supported"));
        }
        _ if minor >= 13 && matches!(node.phase, Phase::Accepted | Phase::Stopping) => {
            return Err(Status::failed_precondition("another apply is in progress"));
        }
        _ => {}
    }
    let invalid = |error: anyhow::Error| Status::invalid_argument(format!("{error:#}"));
    let config = parse(&text).map_err(|error| match is_old_maintenance {
        true => Status::unknown(format!("{error:#}")),
        false => invalid(error),
    })?;
    let warnings = validate(&config, minor <= 12).map_err(invalid)?;

    let old = node.config.as_ref().filter(|_| !in_maintenance).and_then(MachineConfig::main);
    if old.is_some() && config.main().is_none() {
        return Err(Status::invalid_argument("the config has no v1alpha1 document"));
    }
    let differs =
        |path: &&str| old.zip(config.main()).is_some_and(|(a, b)| a.at(path) != b.at(path));
    let needs_reboot = minor <= 13 && NEED_A_REBOOT.iter().any(differs);
    let mode = match request.mode() {
        _ if is_old_maintenance => ApplyMode::Reboot,
        _ if in_maintenance => ApplyMode::NoReboot,
        ApplyMode::Auto if needs_reboot => ApplyMode::Reboot,
        ApplyMode::Auto => ApplyMode::NoReboot,
        ApplyMode::NoReboot | ApplyMode::Try if needs_reboot => {
            return Err(Status::invalid_argument("this change cannot be applied without a reboot"));
        }
        mode => mode,
    };
    let mut details = String::new();
    if request.dry_run {
        details = format!(
            "Dry run summary:\nConfig diff:\n{}",
            old.map(|it| it.to_yaml()).unwrap_or_default()
        );
    } else if config.main().is_some() && mode != ApplyMode::Try {
        node.config = Some(config);
        if in_maintenance {
            state.enter(call.index, Phase::Accepted);
        } else if mode == ApplyMode::Reboot {
            state.enter(call.index, Phase::Stopping);
        }
    }
    Ok(Applied { warnings, mode: mode.into(), details })
}
