//! Rules on the settings of our actions and of upstream's.

use std::net::IpAddr;

use tinplate_yaml::Node;

use crate::catalog::{self, Kind, Setting};
use crate::finding::Report;
use crate::pattern::pattern;
use crate::step::{Step, Subject, is_known};
use crate::{Rule, combinations, upstream};
use tinplate_gotemplate::spelling;
use tinplate_tinkerbell::{ImageOrigin, is_image_reference};

pub const FAILS: &str = "The action fails, and the Workflow shows only that it did.";

pub fn check(subject: &Subject, report: &mut Report) {
    for step in &subject.steps {
        let settings = settings_of(step);
        for setting in &settings {
            match step.setting(&setting.variable) {
                None if setting.required => missing(step, &setting.variable, report),
                Some(value) if is_known(value) => typed(step, setting, value, report),
                _ => {}
            }
        }
        for (line, _) in step.texts().filter(|(_, text)| text.contains("<no value>")) {
            report.warning(Rule::MissingData, line, [
                "a key that this machine lacks renders as <no value>",
                "Tinkerbell reports nothing, and the action gets that text.",
                "Check the key against your machine with --hardware FILE, or add | default \"…\".",
            ]);
        }
        if catalog::settings(step.image()).is_some() {
            for (name, _) in step.node.at(&["environment"]).map_or(&[][..], Node::pairs) {
                unread(step, name, &settings, report);
            }
            combinations::check(step, report);
        }
    }
    for (task, node) in subject.tasks().filter(|(task, _)| !task.environment.is_empty()) {
        let steps = subject.steps.iter().filter(|step| std::ptr::eq(step.task, task));
        let read: Vec<_> = steps.flat_map(settings_of).map(|setting| setting.variable).collect();
        for (name, value) in node.at(&["environment"]).map_or(&[][..], Node::pairs) {
            let meant = spelling::closest(name, read.iter().map(String::as_str));
            if let Some(meant) = meant.filter(|_| !read.contains(name) && !is_proxy(name)) {
                report.warning(
                    Rule::UnknownSetting,
                    subject.rendering.file_line(value.key_line),
                    [
                        &format!("none of the task's known actions reads {name}"),
                        "They run as if it were not set.",
                        &format!("Write {meant}."),
                    ],
                );
            }
        }
    }
}

/// waitdaemon reads its own settings, and passes all on.
fn settings_of(step: &Step) -> Vec<Setting> {
    let wrapper = (step.image() != step.action.image).then_some(&*step.action.image);
    wrapper.into_iter().chain([step.image()]).filter_map(catalog::settings).flatten().collect()
}

fn is_proxy(name: &str) -> bool {
    pattern!("^(?:(?:https?|no)_proxy|(?:HTTPS?|NO)_PROXY)$").is_in(name)
}

pub fn missing(step: &Step, variable: &str, report: &mut Report) {
    let given = step.action.environment.keys().map(String::as_str);
    let twin =
        |name: &&str| ["DEST_DISK", "BLOCK_DEVICE"].iter().all(|it| [*name, variable].contains(it));
    let slip = spelling::closest(variable, given.clone().filter(|it| *it != "UID" && *it != "GID"));
    let (line, fix) = match slip.or(given.clone().find(twin)) {
        Some(slip) if slip != variable => {
            (step.setting_line(slip), format!("Write {variable} in place of {slip}."))
        }
        _ => (step.setting_line(variable), format!("Give {variable} a value under environment.")),
    };
    report.error(
        Rule::MissingSetting,
        line,
        [&format!("{} needs {variable}", step.program()), FAILS, &fix],
    );
}

fn typed(step: &Step, setting: &Setting, value: &str, report: &mut Report) {
    let (is_valid, wanted) = match setting.kind {
        Kind::Text => (true, String::new()),
        Kind::Bool => (
            pattern!("(?i)^(?:true|false|yes|no|on|off|[tfyn01])$").is_in(value),
            "true or false".into(),
        ),
        Kind::GoBool => (upstream::boolean(value).is_some(), "true or false".into()),
        Kind::Seconds => {
            (value.parse::<u32>().is_ok(), "a whole number of seconds, with no unit".into())
        }
        Kind::Number | Kind::GoInt => {
            (value.parse::<i64>().is_ok(), "a whole number, with no unit".into())
        }
        Kind::Choice => (
            setting.choices.iter().any(|it| it.eq_ignore_ascii_case(value)),
            format!("one of {}", setting.choices.join(", ")),
        ),
        Kind::Octal => (u32::from_str_radix(value, 8).is_ok(), "octal digits, as in 0644".into()),
        Kind::HttpUrl => {
            (pattern!(r"(?i)^https?://[^/\s]").is_in(value), "an http:// or https:// URL".into())
        }
        Kind::FilePath => {
            (value.starts_with('/') && !value.ends_with('/'), "the absolute path of a file".into())
        }
        Kind::Reference => (is_image_reference(value), "registry/name:tag, with no scheme".into()),
        Kind::Mode => {
            (pattern!("^(?:0o)?0*[0-7]{1,4}$").is_in(value), "octal digits, as in 0644".into())
        }
        Kind::Checksum => (
            is_checksum(value) || value.contains('/'),
            "sha256: or sha512: and the hex digits, or the URL of a sums file".into(),
        ),
        Kind::Location => (
            !value.contains("://") || pattern!("(?i)^(?:https?|oci|file)://").is_in(value),
            "an http:// or https:// URL, or a path".into(),
        ),
        Kind::Address => (value.parse::<IpAddr>().is_ok(), "an IP address".into()),
        Kind::Network => (
            value.split_once('/').is_some_and(|(address, _)| address.parse::<IpAddr>().is_ok()),
            "an address with its prefix length, as in 192.0.2.10/24".into(),
        ),
        Kind::Digest => (
            pattern!("^sha(?:256|384|512):[0-9a-f]{64,128}$").is_in(value),
            "sha256: and lower-case hex".into(),
        ),
    };
    if is_valid {
        return;
    }
    // A URL may hold a password.
    let shown = if value.len() > 40 || value.contains('@') {
        "this value".into()
    } else {
        format!("{value:?}")
    };
    let problem = format!("{} cannot read {shown} as {}", step.program(), setting.variable);
    let (line, fix) = (step.setting_line(&setting.variable), format!("Write {wanted}."));
    if setting.is_lenient {
        let effect = if setting.kind == Kind::GoBool {
            "It is silently taken as false."
        } else {
            "The default is used in its place."
        };
        report.warning(Rule::BadSetting, line, [&problem, effect, &fix]);
    } else {
        report.error(Rule::BadSetting, line, [&problem, FAILS, &fix]);
    }
}

/// Whether tinplate's actions take `text` as a digest: hex, after an optional label that fits its
/// length, and before an optional file name.
pub fn is_checksum(text: &str) -> bool {
    pattern!(
        r"(?ix) ^ (?: (?:sha-?256\s*:\s*)? [0-9a-f]{64}
                    | (?:sha-?384\s*:\s*)? [0-9a-f]{96}
                    | (?:sha-?512\s*:\s*)? [0-9a-f]{128} ) (?:\s|$)"
    )
    .is_in(text)
}

fn unread(step: &Step, name: &str, settings: &[Setting], report: &mut Report) {
    let names = settings.iter().map(|setting| &*setting.variable);
    let is_leftover = step.is_ours() && name == "IMAGE";
    if names.clone().any(|known| known == name)
        || is_proxy(name) && step.origin() != ImageOrigin::Upstream("oci2disk")
    {
        return;
    }
    let is_ours_only =
        catalog::ours(step.program()).is_some_and(|all| all.iter().any(|it| it.variable == name));
    let fix = match spelling::closest(name, names) {
        _ if is_ours_only => format!("Use tinplate/{}, which does, or remove it.", step.program()),
        Some(meant) => format!("Write {meant}."),
        // cexec hands its environment to the command.
        None if step.is(&["cexec"]) => return,
        None if is_leftover => "Remove it: it was waitdaemon's.".into(),
        None => "Remove it.".into(),
    };
    let whose = if step.is_ours() { "tinplate's" } else { "upstream's" };
    report.warning(
        Rule::UnknownSetting,
        step.setting_line(name),
        [
            &format!("{whose} {} does not read {name}", step.program()),
            "The action runs as if it were not set.",
            &fix,
        ],
    );
}
