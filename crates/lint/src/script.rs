//! What a step's shell script or command does, as far as its text tells.

use tinplate_catalog::contract::Purpose;

use crate::pattern::pattern;
use crate::workflow::LocatedStep;

/// What the step runs: the command of an unknown image, or a known action's script setting.
pub fn of(step: &LocatedStep) -> Option<String> {
    match step.contract() {
        None if step.origin().name().is_none() => Some(step.command()),
        _ => step.given(Purpose::Script).map(|script| script.value.to_owned()),
    }
}

/// Whether the step's command starts with the name of a shell.
pub fn starts_shell(step: &LocatedStep) -> bool {
    pattern!(r"^(?:\S*/)?(?:ba|a|da)?sh(?: |$)").is_in(&step.command())
}

/// Whether `script` restarts or stops the machine that it runs on, before it ends.
pub fn restarts_machine(script: &str) -> bool {
    // What these start runs on another machine, or outlives the action.
    let hands_over = pattern!(r"\b(?:(?:docker|nerdctl|podman) +run|systemd-run|ssh) ");
    // The lines of a here-document are only text, and cannot be told from commands here.
    if hands_over.is_in(script) || script.contains("<<") {
        return false;
    }
    let power_command = pattern!(concat!(
        // Where a command may start: on a new line, after `sh -c` or `--`, or after a separator.
        r#"(?m)(?:^|(?:^|sh(?: -\w+)* )-\w*c ['"]?|-- |[;&|(] *)"#,
        r"(?:/s?bin/|busybox |systemctl )?",
        r"(?:reboot|poweroff|halt|shutdown (?:-[rhP]|now)|kexec -e)",
        // Where its name may end.
        r#"(?:$|[ ;'"]|\) *&)"#,
    ));
    let trigger_file = pattern!("echo b *> */proc/sysrq|/worker/reboot");
    power_command.is_in(&without_quoted_text(script)) || trigger_file.is_in(script)
}

/// Whether a script that restarts or stops the machine does the latter.
pub fn powers_off(script: &str) -> bool {
    pattern!(r"\b(?:poweroff|halt|shutdown (?:-[hP]|now)|reboot -p)\b").is_in(script)
}

/// A script without what it has in quotes, unless that is the script of another `sh -c`.
fn without_quoted_text(script: &str) -> String {
    let mut code = String::new();
    let mut rest = script;
    while let Some(start) = rest.find(['\'', '"']) {
        let (before, from_quote) = rest.split_at(start);
        let (quote, inside) = from_quote.split_at(1);
        // A quote that is never closed stands only for itself.
        let length = inside.find(quote).map_or(1, |inner_length| inner_length + 2);
        let (quoted, after) = from_quote.split_at(length);
        code += before;
        code += if before.ends_with("-c ") { quoted } else { "''" };
        rest = after;
    }
    code + rest
}

/// The step's command, if it drives Talos's API with talosctl or tries to. Of a script it gives
/// only talosctl's part, since other programs have an `apply` and a `bootstrap` too.
pub fn talosctl(step: &LocatedStep) -> Option<String> {
    let command = step.command().replace("\\\n", " ");
    if matches!(step.program(), "talosctl" | "talos") {
        return Some(command);
    }
    if !command.contains("talosctl ") {
        return None;
    }
    let is_for_talosctl = |part: &&str| part.contains("talosctl ") || part.contains("TALOSCONFIG=");
    let parts: Vec<_> = command.split([';', '&', '|', '\n']).filter(is_for_talosctl).collect();
    Some(parts.join("\n"))
}
