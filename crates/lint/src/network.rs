//! Rules on addresses, and on what leaves the machine in its logs.

use crate::finding::Report;
use crate::pattern::pattern;
use crate::step::{Step, Subject};
use crate::{Rule, Version};
use tinplate_tinkerbell::ImageOrigin;

/// The kernel's limit on one `NAME=value`.
const MAX_VARIABLE: usize = 128 << 10;

/// The metadata service's port, with the first version of Tinkerbell that has it.
pub const METADATA_PORTS: [(Version, u16); 3] =
    [(Version(0, 0), 50061), (Version(0, 18), 7172), (Version(0, 23), 7080)];

pub fn check(subject: &Subject, report: &mut Report) {
    let user_data = subject.options.hardware.spec("/userData").unwrap_or_default().trim();
    for step in &subject.steps {
        metadata_port(step, subject.options.tinkerbell, report);
        for (name, value) in &step.action.environment {
            let line = step.setting_line(name);
            let is_dialled =
                pattern!("(?:_URLS?|ENDPOINTS?|^HTTPS?_PROXY|^MACHINE_CONFIG|^MIRROR_HOST)$")
                    .is_in(name);
            let is_local = pattern!(
                r"(?:^|[/@, ])(?:\[[[:xdigit:]:]+\]|localhost|127\.\d+\.\d+\.\d+)(?:$|[:/, ])"
            );
            if is_dialled && is_local.is_in(value) && step.action.namespaces.network != "host" {
                report.warning(Rule::BridgeNetwork, line, [
                    &format!("{name} is an IPv6 or loopback address"),
                    "The action is on a bridge with IPv4 only and a loopback of its own, so it cannot connect.",
                    "Add namespaces: {network: host} to the action; Tinkerbell reads that from v0.25.",
                ]);
            }
            if name.len() + value.len() + 2 > MAX_VARIABLE {
                report.error(
                    Rule::BadSetting,
                    line,
                    [
                        &format!("{name} is larger than 128 KiB"),
                        "The container cannot be started.",
                        "Have the action fetch it, as with CONTENTS_URL of tinplate/writefile.",
                    ],
                );
            }
            let lines = user_data.lines().map(str::trim);
            let is_user_data = user_data.len() > 20
                && (lines.clone().all(|it| value.contains(it))
                    || value.contains(&data_encoding::BASE64.encode(&user_data.as_bytes()[..18])));
            let is_secret =
                pattern!("(?:PASSWORD|PASSWD|TOKEN|SECRET|SECRET_KEY|ACCESS_KEY|PRIVATE_KEY)$")
                    .is_in(name)
                    && !value.is_empty()
                    || value.contains("PRIVATE KEY-----")
                    || value.contains('@') && pattern!(r"://[^/\s:@]+:[^/\s@]+@").is_in(value);
            if is_user_data || is_secret {
                report.warning(Rule::SecretInEnv, line, [
                    &format!("{name} holds {}", if is_user_data { "the user data" } else { "a secret" }),
                    "The agent and the server log every variable, and the Workflow's status keeps them.",
                    if is_user_data {
                        "Fetch it from the metadata service, with tinplate/userdata2disk or writefile's CONTENTS_URL."
                    } else {
                        "Serve it as user data, or use a credential that is short-lived and read-only."
                    },
                ]);
            }
        }
    }
}

fn metadata_port(step: &Step, tinkerbell: Version, report: &mut Report) {
    let [(_, oldest), ..] = METADATA_PORTS;
    let served =
        METADATA_PORTS.iter().rfind(|(since, _)| *since <= tinkerbell).map_or(oldest, |it| it.1);
    let mut named = Vec::new();
    for (line, text) in step.texts() {
        let ports = pattern!(r"//[^/\s]*:(\d+)\b").groups(&text);
        named.extend(ports.filter_map(|port| Some((line, port.parse().ok()?))));
    }
    if step.origin() == ImageOrigin::Upstream("rootio") {
        let port = step.setting("METADATA_SERVICE_PORT").map_or(Ok(oldest), str::parse);
        named.extend(port.map(|port| (step.setting_line("METADATA_SERVICE_PORT"), port)));
    }
    let is_wrong = |port| port != served && METADATA_PORTS.iter().any(|it| it.1 == port);
    for (line, port) in named.into_iter().filter(|(_, port)| is_wrong(*port)) {
        report.warning(
            Rule::MetadataPort,
            line,
            [
                &format!(
                    "Tinkerbell v{}.{} serves metadata on port {served}, not {port}",
                    tinkerbell.0, tinkerbell.1
                ),
                "The connection is refused, and the machine gets no user data.",
                &format!("Write {served}, or name your Tinkerbell's version with --tinkerbell."),
            ],
        );
    }
}
