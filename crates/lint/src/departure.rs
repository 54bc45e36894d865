//! Which steps take the machine out of the installer, and which need it to have left.

use tinplate_catalog::contract::{Purpose, Role};
use tinplate_tinkerbell::ImageOrigin;

use crate::pattern::pattern;
use crate::script;
use crate::workflow::LocatedStep;

/// A way out of the installer.
#[derive(Clone, Copy, PartialEq)]
pub enum Departure {
    Kexec,
    Reboot,
    PowerOff,
}

impl Departure {
    /// How `step` takes the machine out of the installer, if it does.
    pub fn of(step: &LocatedStep) -> Option<Self> {
        if step.is_dry_run() {
            return None;
        }
        if step.has_role(Role::LeavesByKexec) {
            return Some(Self::Kexec);
        }
        let is_off = if step.has_role(Role::LeavesByReboot) {
            is_told_to_power_off(step)
        } else {
            // talosctl's `reboot` is for another machine.
            let script = script::of(step).filter(|_| step.program() != "talosctl")?;
            if !script::restarts_machine(&script) {
                return None;
            }
            script::powers_off(&script)
        };
        Some(if is_off { Self::PowerOff } else { Self::Reboot })
    }

    /// The role of an action that leaves in this way.
    pub fn role(self) -> Role {
        match self {
            Self::Kexec => Role::LeavesByKexec,
            Self::Reboot | Self::PowerOff => Role::LeavesByReboot,
        }
    }
}

/// Whether a reboot action's setting or command says so. One with no such setting ignores both.
fn is_told_to_power_off(step: &LocatedStep) -> bool {
    let Some(setting) = step.setting_for(Purpose::PowerAction) else { return false };
    step.value(&setting.variable).is_some_and(|value| value.eq_ignore_ascii_case("poweroff"))
        || script::powers_off(&step.command())
}

/// Whether the step asks HookOS to reboot, which it does when a file appears in `/worker`.
pub fn asks_hookos(step: &LocatedStep) -> bool {
    step.origin() == ImageOrigin::Upstream("reboot") || step.mentions(pattern!("/worker/reboot"))
}

/// Whether the step can succeed only once the installed system runs.
pub fn needs_running_system(step: &LocatedStep) -> bool {
    if step.has_role(Role::NeedsRunningSystem) && step.given(Purpose::Output).is_none() {
        return true;
    }
    let contacts_node = pattern!(r"\b(?:apply|bootstrap|health|kubeconfig)\b");
    script::talosctl(step).is_some_and(|command| contacts_node.is_in(&command))
}
