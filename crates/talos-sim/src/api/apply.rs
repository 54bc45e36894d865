//! The call that gives a node a config.

use tinplate_talos::api::messages::{Applied, ApplyMode, ApplyRequest};
use tinplate_talos::config::{MachineConfig, Tree};
use tonic::Status;

use super::call::{ADMINS, Call};
use crate::event::Event;
use crate::node::{Phase, SimulatedNode};
use crate::state::LanState;
use crate::validate::{InstallDisk, parse_strictly, validate};

/// Some of the settings that cannot change while the node runs, up to Talos 1.13.
const SETTINGS_THAT_NEED_A_REBOOT: [&str; 3] = ["machine.type", "machine.env", "machine.files"];

pub fn apply_configuration(state: &mut LanState, call: &Call) -> Result<Applied, Status> {
    let request: ApplyRequest = call.request()?;
    let text = String::from_utf8_lossy(&request.data);
    let received = Event::Received { config: text.to_string(), mutual: call.roles.is_some() };
    state.record(call.index, received);

    let node = &state.nodes[call.index];
    if !node.in_maintenance() {
        call.authorize(node, ADMINS)?;
    }
    check_mode_is_available(node, request.mode())?;
    let config = parse(node, &text)?;
    let install_disk =
        if node.options.minor <= 12 { InstallDisk::Required } else { InstallDisk::Optional };
    let warnings = validate(&config, install_disk).map_err(invalid_config)?;
    if running_config(node).is_some() && config.main_document().is_none() {
        return Err(Status::invalid_argument("the config has no v1alpha1 document"));
    }
    let mode = effective_mode(node, &config, request.mode())?;

    let mut applied = Applied { warnings, mode: mode.into(), details: String::new() };
    if request.dry_run {
        applied.details = format!("Dry run summary:\nConfig diff:\n{}", diff(node));
    } else if config.main_document().is_some() && mode != ApplyMode::Try {
        // A tried config is rolled back after a minute, so it is never stored.
        store(state, call.index, config, mode);
    }
    Ok(applied)
}

/// Up to Talos 1.12, maintenance has a server of its own, with other modes and error codes.
fn is_in_old_maintenance(node: &SimulatedNode) -> bool {
    node.in_maintenance() && node.options.minor <= 12
}

fn check_mode_is_available(node: &SimulatedNode, mode: ApplyMode) -> Result<(), Status> {
    let minor = node.options.minor;
    if is_in_old_maintenance(node) && matches!(mode, ApplyMode::NoReboot | ApplyMode::Staged) {
        return Err(Status::unimplemented("this mode is not supported in maintenance"));
    }
    if minor >= 14 && !node.in_maintenance() && mode == ApplyMode::Reboot {
        return Err(Status::unimplemented("the reboot mode is not supported"));
    }
    if minor >= 13 && matches!(node.phase, Phase::Accepted | Phase::Stopping) {
        return Err(Status::failed_precondition("another apply is in progress"));
    }
    Ok(())
}

fn parse(node: &SimulatedNode, text: &str) -> Result<MachineConfig, Status> {
    match parse_strictly(text) {
        Ok(config) => Ok(config),
        Err(error) if is_in_old_maintenance(node) => Err(Status::unknown(format!("{error:#}"))),
        Err(error) => Err(invalid_config(error)),
    }
}

fn invalid_config(error: anyhow::Error) -> Status {
    Status::invalid_argument(format!("{error:#}"))
}

/// The main document of the config that the node runs with.
fn running_config(node: &SimulatedNode) -> Option<&Tree> {
    if node.in_maintenance() {
        return None;
    }
    node.config.as_ref()?.main_document()
}

/// Stands in for Talos's diff. What matters to a client is that it holds the old config's secrets.
fn diff(node: &SimulatedNode) -> String {
    running_config(node).map(Tree::to_yaml).unwrap_or_default()
}

/// How the config is applied, which may differ from what was asked for.
fn effective_mode(
    node: &SimulatedNode,
    config: &MachineConfig,
    requested: ApplyMode,
) -> Result<ApplyMode, Status> {
    if is_in_old_maintenance(node) {
        return Ok(ApplyMode::Reboot);
    }
    if node.in_maintenance() {
        return Ok(ApplyMode::NoReboot);
    }
    let needs_reboot = needs_reboot(node, config);
    match requested {
        ApplyMode::Auto if needs_reboot => Ok(ApplyMode::Reboot),
        ApplyMode::Auto => Ok(ApplyMode::NoReboot),
        ApplyMode::NoReboot | ApplyMode::Try if needs_reboot => {
            let problem = "this change cannot be applied without a reboot";
            Err(Status::invalid_argument(format!("{problem}\ndiff:\n{}", diff(node))))
        }
        mode => Ok(mode),
    }
}

fn needs_reboot(node: &SimulatedNode, config: &MachineConfig) -> bool {
    let Some(old) = running_config(node) else { return false };
    let Some(new) = config.main_document() else { return false };
    node.options.minor <= 13
        && SETTINGS_THAT_NEED_A_REBOOT.iter().any(|path| old.at(path) != new.at(path))
}

fn store(state: &mut LanState, index: usize, config: MachineConfig, mode: ApplyMode) {
    let node = &mut state.nodes[index];
    node.config = Some(config);
    if node.in_maintenance() {
        state.enter(index, Phase::Accepted);
    } else if mode == ApplyMode::Reboot {
        state.enter(index, Phase::Stopping);
    }
}
