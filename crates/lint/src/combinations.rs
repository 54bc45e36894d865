//! What single actions ask of their settings, beyond the type of each.

use crate::finding::Report;
use crate::pattern::pattern;
use crate::settings::{FAILS, missing};
use crate::step::Step;
use crate::{Rule, upstream};
use tinplate_tinkerbell::ImageOrigin;

/// Our actions that need one of several settings. The first is the one to suggest.
const ONE_OF: [(&str, &[&str]); 6] = [
    ("talos-apply", &["TALOS_ENDPOINT", "TALOS_NODE", "OUTPUT"]),
    ("talos-apply", &["MACHINE_CONFIG", "TALOS_CONFIG"]),
    ("talos-bootstrap", &["TALOS_ENDPOINT", "TALOS_NODE"]),
    ("talos-bootstrap", CREDENTIALS),
    ("talos-credentials", CREDENTIALS),
    ("wait-for-endpoint", &["ENDPOINT", "TALOS_ENDPOINT"]),
];
const CREDENTIALS: &[&str] = &["MACHINE_CONFIG", "TALOSCONFIG", "TALOS_CONFIG"];

pub fn check(step: &Step, report: &mut Report) {
    let has = |name| step.setting(name).is_some();
    for (action, names) in ONE_OF {
        if step.origin() == ImageOrigin::Tinplate(action) && !names.iter().any(|name| has(name)) {
            missing(step, names[0], report);
        }
    }
    let lacks_checksum = !has("TARFILE_CHECKSUM")
        && !step.is_on("INSECURE_NO_TARFILE_CHECKSUM_VERIFICATION")
        && (step.is_ours() || !upstream::is_retired(step.image()));
    match step.origin() {
        ImageOrigin::Tinplate("writefile") => {
            for name in
                ["STATIC_NETPLAN", "STATIC_BOTTLEROCKET"].into_iter().filter(|it| step.is_on(it))
            {
                report.error(
                    Rule::BadSetting,
                    step.setting_line(name),
                    [
                        &format!("tinplate's writefile does not support {name}"),
                        FAILS,
                        "Use tinplate/userdata2disk, with NODE_MAC and NODE_ADDRESS.",
                    ],
                );
            }
        }
        ImageOrigin::Tinplate("talos-bootstrap") => founder(step, report),
        _ if step.is(&["archive2disk"]) && lacks_checksum => {
            missing(step, "TARFILE_CHECKSUM", report)
        }
        ImageOrigin::Upstream("kexec") if has("KERNEL_PATH") => {
            if !has("INITRD_PATH") {
                missing(step, "INITRD_PATH", report);
            }
            if !has("CMD_LINE") {
                report.warning(
                    Rule::MissingSetting,
                    step.setting_line("KERNEL_PATH"),
                    [
                        "with KERNEL_PATH, upstream's kexec takes no command line from GRUB",
                        "The kernel starts without root=, and the machine is lost after the jump.",
                        "Set CMD_LINE, or use tinplate/kexec.",
                    ],
                );
            }
        }
        ImageOrigin::Upstream("kexec") if has("INITRD_PATH") => report.warning(
            Rule::UnknownSetting,
            step.setting_line("INITRD_PATH"),
            [
                "upstream's kexec reads INITRD_PATH only beside KERNEL_PATH",
                "The initrd of GRUB's entry is used.",
                "Set KERNEL_PATH too, or use tinplate/kexec.",
            ],
        ),
        ImageOrigin::Upstream("cexec") => upstream_cexec(step, report),
        ImageOrigin::Upstream("rootio")
            if !pattern!("^(?:wipe|partition|format|mount|version)").is_in(&step.command()) =>
        {
            report.warning(
                Rule::MissingSetting,
                step.line("command"),
                [
                    "rootio is not told what to do",
                    "The disks stay as they are.",
                    "Write command: [partition], or wipe, format or mount.",
                ],
            );
        }
        _ => {}
    }
}

fn founder(step: &Step, report: &mut Report) {
    let (given, problem, fix) = match (
        step.setting("BOOTSTRAP_NODE"),
        step.setting("CONTROL_PLANE_NODES"),
    ) {
        (Some(_), None) => (
            "BOOTSTRAP_NODE",
            "with BOOTSTRAP_NODE, talos-bootstrap needs CONTROL_PLANE_NODES",
            "List the own address of every control plane in CONTROL_PLANE_NODES, even if there is only one.",
        ),
        (None, Some(planes)) if pattern!(r"[^,\s][,\s]+[^,\s]").is_in(planes) => (
            "CONTROL_PLANE_NODES",
            "with several CONTROL_PLANE_NODES, talos-bootstrap needs BOOTSTRAP_NODE",
            "Set BOOTSTRAP_NODE to one of them, the same for every machine.",
        ),
        _ => return,
    };
    // A setting that rendered as empty is the one at fault.
    let lacking = if given == "BOOTSTRAP_NODE" { "CONTROL_PLANE_NODES" } else { "BOOTSTRAP_NODE" };
    let place = if step.action.environment.contains_key(lacking) { lacking } else { given };
    report.error(Rule::MissingSetting, step.setting_line(place), [problem, FAILS, fix]);
}

fn upstream_cexec(step: &Step, report: &mut Report) {
    let mut refuse = |name, problem, fix| {
        report.error(Rule::BadSetting, step.setting_line(name), [problem, FAILS, fix])
    };
    match step.setting("DEFAULT_INTERPRETER") {
        Some(shell) if !shell.contains('/') && !upstream::is_retired(step.image()) => refuse(
            "DEFAULT_INTERPRETER",
            "upstream's cexec does not search PATH for the interpreter",
            "Write DEFAULT_INTERPRETER: /bin/sh -c.",
        ),
        None if step
            .setting("CMD_LINE")
            .is_some_and(|it| it.contains("; ") || it.ends_with(';')) =>
        {
            refuse(
                "CMD_LINE",
                "without an interpreter, upstream's cexec takes what follows `;` for a program with no name",
                "Add DEFAULT_INTERPRETER: /bin/sh -c.",
            )
        }
        _ => {}
    }
    if step.setting("CHROOT").is_some_and(|it| pattern!("(?i)^(?:n|no|false|off|0)$").is_in(it)) {
        report.warning(
            Rule::BadSetting,
            step.setting_line("CHROOT"),
            [
                "upstream's cexec takes any text in CHROOT for yes",
                "The command runs inside the target.",
                "Remove CHROOT.",
            ],
        );
    }
}
