//! Checks of the steps that erase disks and write nothing in their place.

use tinplate_catalog::contract::values::list_items;
use tinplate_catalog::contract::{Purpose, Role};

use crate::Rule;
use crate::finding::{Explanation, Report};
use crate::workflow::{LocatedStep, Position, RenderedWorkflow, is_known};

pub fn check(workflow: &RenderedWorkflow, report: &mut Report) {
    for Position { before, step, .. } in workflow.in_order() {
        if step.has_role(Role::ErasesDisk) && !step.writes_image() && !step.is_dry_run() {
            check_image_survives(step, before, report);
        }
    }
}

/// Two names may or may not mean one disk, so only `all` and the very same name are judged.
fn check_image_survives(step: &LocatedStep, before: &[LocatedStep], report: &mut Report) {
    let Some(erased) = step.given(Purpose::Target) else { return };
    if step.given(Purpose::SparedDisks).is_some() || !is_known(erased.value) {
        return;
    }
    let is_undone = |earlier: &&LocatedStep| {
        let Some(written) = earlier.given(Purpose::Target) else { return false };
        let covers_it = |item: &str| item.eq_ignore_ascii_case("all") || item == written.value;
        earlier.writes_image()
            && earlier.task.worker == step.task.worker
            && list_items(erased.value).any(covers_it)
    };
    let Some(writer) = before.iter().find(is_undone) else { return };
    let explanation = Explanation {
        problem: &format!("this step erases the disk that {:?} has written", writer.action().name),
        effect: "The machine has no system to boot.",
        fix: "Erase the disks before the image is written, or leave that disk out.",
    };
    report.warning(Rule::NeverBoots, step.setting_line(&erased.setting.variable), explanation);
}
