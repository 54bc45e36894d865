//! Checks for the particular habits of Tinkerbell's own actions, which no contract can state.

use tinplate_catalog::contract::{Purpose, values};
use tinplate_catalog::{GivenSetting, go_boolean};
use tinplate_tinkerbell::ImageOrigin;

use super::settings::report_missing;
use crate::Rule;
use crate::finding::{ACTION_FAILS, Explanation, Report};
use crate::pattern::pattern;
use crate::workflow::{LocatedStep, RenderedWorkflow, is_known};

/// The endings by which upstream's writers choose a decoder.
const IMAGE2DISK_ENDINGS: &[&str] = &[".gz", ".xz", ".bz2", ".bzip2", ".zst", ".zs"];
const OCI2DISK_ENDINGS: &[&str] = &[".gz", ".xz", ".bzip2", ".zs"];

const WRITTEN_UNCHANGED: &str =
    "The file is written as it is, the action succeeds, and the disk does not boot.";

pub fn check(workflow: &RenderedWorkflow, report: &mut Report) {
    for step in &workflow.steps {
        let ImageOrigin::Upstream(name) = step.origin() else { continue };
        match name {
            "archive2disk" => check_archive2disk(workflow, step, report),
            "cexec" => check_cexec(step, report),
            "image2disk" => check_compression(step, IMAGE2DISK_ENDINGS, report),
            "kexec" => check_kexec(workflow, step, report),
            "oci2disk" => check_compression(step, OCI2DISK_ENDINGS, report),
            "rootio" => check_rootio(step, report),
            _ => {}
        }
        if step.writes_image() {
            report_no_checksum(step, report);
        }
    }
}

/// Whether the image is one of those that have not been built since 2021.
fn is_retired(step: &LocatedStep) -> bool {
    step.image().contains("tinkerbell-actions/") || step.image().ends_with(":v1.0.0")
}

fn check_archive2disk(workflow: &RenderedWorkflow, step: &LocatedStep, report: &mut Report) {
    let skips_checksum = step
        .value("INSECURE_NO_TARFILE_CHECKSUM_VERIFICATION")
        .is_some_and(|value| values::boolean(value) == Ok(true));
    // The retired build knows no checksums.
    if step.value("TARFILE_CHECKSUM").is_none() && !skips_checksum && !is_retired(step) {
        report_missing(workflow, step, "TARFILE_CHECKSUM", report);
    }
}

fn check_cexec(step: &LocatedStep, report: &mut Report) {
    let has_empty_command = |script: &str| script.contains("; ") || script.ends_with(';');
    match step.value("DEFAULT_INTERPRETER") {
        Some(shell) if !shell.contains('/') && !is_retired(step) => {
            let explanation = Explanation {
                problem: "upstream's cexec does not search PATH for the interpreter",
                effect: ACTION_FAILS,
                fix: "Write DEFAULT_INTERPRETER: /bin/sh -c.",
            };
            report.error(Rule::BadSetting, step.setting_line("DEFAULT_INTERPRETER"), explanation);
        }
        None if step.value("CMD_LINE").is_some_and(has_empty_command) => {
            let explanation = Explanation {
                problem: "without an interpreter, upstream's cexec takes what follows `;` for a \
                          program with no name",
                effect: ACTION_FAILS,
                fix: "Add DEFAULT_INTERPRETER: /bin/sh -c.",
            };
            report.error(Rule::BadSetting, step.setting_line("CMD_LINE"), explanation);
        }
        _ => {}
    }
    if step.value("CHROOT").is_some_and(|value| values::boolean(value) == Ok(false)) {
        let explanation = Explanation {
            problem: "upstream's cexec takes any text in CHROOT for yes",
            effect: "The command runs inside the target.",
            fix: "Remove CHROOT.",
        };
        report.warning(Rule::BadSetting, step.setting_line("CHROOT"), explanation);
    }
}

/// Upstream's kexec takes either everything from GRUB's entry, or nothing.
fn check_kexec(workflow: &RenderedWorkflow, step: &LocatedStep, report: &mut Report) {
    let has = |variable| step.value(variable).is_some();
    if !has("KERNEL_PATH") {
        if has("INITRD_PATH") {
            let explanation = Explanation {
                problem: "upstream's kexec reads INITRD_PATH only beside KERNEL_PATH",
                effect: "The initrd of GRUB's entry is used.",
                fix: "Set KERNEL_PATH too, or use tinplate/kexec.",
            };
            report.warning(Rule::UnknownSetting, step.setting_line("INITRD_PATH"), explanation);
        }
        return;
    }
    if !has("INITRD_PATH") {
        report_missing(workflow, step, "INITRD_PATH", report);
    }
    if !has("CMD_LINE") {
        let explanation = Explanation {
            problem: "with KERNEL_PATH, upstream's kexec takes no command line from GRUB",
            effect: "The kernel starts without root=, and the machine is lost after the jump.",
            fix: "Set CMD_LINE, or use tinplate/kexec.",
        };
        report.warning(Rule::MissingSetting, step.setting_line("KERNEL_PATH"), explanation);
    }
}

fn check_rootio(step: &LocatedStep, report: &mut Report) {
    if !pattern!("^(?:wipe|partition|format|mount|version)").is_in(&step.command()) {
        let explanation = Explanation {
            problem: "rootio is not told what to do",
            effect: "The disks stay as they are.",
            fix: "Write command: [partition], or wipe, format or mount.",
        };
        report.warning(Rule::MissingSetting, step.line("command"), explanation);
    }
}

fn report_no_checksum(step: &LocatedStep, report: &mut Report) {
    let program = step.program();
    let explanation = Explanation {
        problem: &format!("upstream's {program} verifies no checksum"),
        effect: "A download that is damaged or cut short can be written, and reported as a success.",
        fix: &format!(
            "Use tinplate/{program}, which takes the same settings, and set IMG_CHECKSUM."
        ),
    };
    report.warning(Rule::NoChecksum, step.setting_line("IMG_URL"), explanation);
}

/// Upstream picks the decoder by the very end of the URL, and only if `COMPRESSED` is true.
fn check_compression(step: &LocatedStep, endings: &[&str], report: &mut Report) {
    let Some(GivenSetting { value: url, .. }) = step.given(Purpose::Image) else { return };
    let compressed = step.value("COMPRESSED").unwrap_or_default();
    // clusterctl will replace a `${NAME}`, with a value that is not known here.
    if !is_known(url) || !is_known(compressed) || compressed.contains("${") {
        return;
    }
    let program = step.program();
    let decompresses = go_boolean(compressed) == Some(true);
    let path = url.split(['?', '#']).next().unwrap_or(url);
    let url_line = step.setting_line("IMG_URL");
    let use_ours = &format!("Use tinplate/{program}, which tells the format by the content.");

    if decompresses && !endings.iter().any(|ending| url.ends_with(ending)) {
        let problem = &format!(
            "with COMPRESSED, upstream's {program} needs IMG_URL to end in one of {}",
            endings.join(" ")
        );
        let explanation = Explanation { problem, effect: ACTION_FAILS, fix: use_ours };
        report.error(Rule::Compression, url_line, explanation);
    } else if !decompresses && pattern!(r"\.(?:gz|xz|bz2|bzip2|zst|zs|lz4)$").is_in(path) {
        let explanation = Explanation {
            problem: &format!(
                "the image is compressed, but to upstream's {program} COMPRESSED is false"
            ),
            effect: WRITTEN_UNCHANGED,
            fix: "Write COMPRESSED: true.",
        };
        let line = if compressed.is_empty() { url_line } else { step.setting_line("COMPRESSED") };
        report.error(Rule::Compression, line, explanation);
    } else if pattern!(r"\.(?:qcow2|vmdk|vhdx)(?:\.\w+)?$").is_in(path) {
        let problem = &format!("upstream's {program} writes only raw images");
        let explanation = Explanation { problem, effect: WRITTEN_UNCHANGED, fix: use_ours };
        report.error(Rule::Compression, url_line, explanation);
    } else if pattern!(r"\.tar(?:\.\w+)?$|cloudimg-\w+\.img$").is_in(path) {
        // Ubuntu's cloud images are qcow2 files, whatever their ending says.
        let problem = &format!(
            "by its name the image is a tar or qcow2 file, which upstream's {program} does not open"
        );
        let explanation = Explanation { problem, effect: WRITTEN_UNCHANGED, fix: use_ours };
        report.warning(Rule::Compression, url_line, explanation);
    }
}
