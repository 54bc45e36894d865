//! Rules on container images, their commands, and the disk images that they write.

use crate::finding::{Report, sentence};
use crate::pattern::pattern;
use crate::settings::FAILS;
use crate::step::{Step, Subject, is_known};
use crate::{Rule, Severity, VERSION, catalog, upstream};
use tinplate_gotemplate::spelling;
use tinplate_tinkerbell::ImageOrigin;
use tinplate_tinkerbell::ImageReference;

pub fn check(subject: &Subject, report: &mut Report) {
    for step in &subject.steps {
        name(&step.action.image, step.line("image"), report);
        if step.image() != step.action.image {
            name(step.image(), step.setting_line("IMAGE"), report);
        }
        command(step, report);
        if let Some(url) =
            step.setting("IMG_URL").filter(|url| is_known(url) && step.writes_image())
        {
            placeholder(step, url, report);
            let takes_paths = step.is_ours() && !step.is(&["oci2disk"]);
            if takes_paths && pattern!(r"^[\w-]+[.:][\w.:-]*\w/").is_in(url) {
                report.warning(
                    Rule::BadSetting,
                    step.setting_line("IMG_URL"),
                    [
                        "IMG_URL has no scheme, so it is taken for a file in the container",
                        FAILS,
                        "Start it with http://, https:// or oci://.",
                    ],
                );
            }
            if let ImageOrigin::Upstream(action @ ("image2disk" | "oci2disk")) = step.origin() {
                compression(step, action, url, report);
            }
        }
        if step.writes_image() && !step.is_ours() {
            report.warning(Rule::NoChecksum, step.setting_line("IMG_URL"), [
                &format!("upstream's {} verifies no checksum", step.program()),
                "A download that is damaged or cut short can be written, and reported as a success.",
                &format!("Use tinplate/{}, which takes the same settings, and set IMG_CHECKSUM.", step.program()),
            ]);
        }
    }
}

fn name(image: &str, line: usize, report: &mut Report) {
    let Some(reference) = ImageReference::parse(image).filter(|_| is_known(image)) else { return };
    match ImageOrigin::of(image) {
        ImageOrigin::Tinplate(action) if catalog::ours(action).is_none() => report.warning(Rule::ImageName, line, [
            &format!("this version of tinplate has no action {action}"),
            "The pull fails, unless you have built an image of that name.",
            &sentence(&spelling::choices(action, catalog::our_actions())),
        ]),
        ImageOrigin::Tinplate(action) | ImageOrigin::Upstream(action) if reference.registry.is_none() => report.warning(Rule::ImageName, line, [
            &format!("{image} names no registry"),
            "The agent looks for it on Docker Hub. Only the legacy tink-worker adds a registry.",
            &format!("Write the whole name, as in registry.example.com/tinplate/{action}:{VERSION}."),
        ]),
        ImageOrigin::Upstream(action) if image.starts_with("quay.io/tinkerbell-actions/") => report.warning(Rule::ImageName, line, [
            "the namespace quay.io/tinkerbell-actions is retired",
            "The machine runs an old build, without later settings and fixes.",
            &format!("Use tinplate/{action} from your registry, or quay.io/tinkerbell/actions/{action}."),
        ]),
        _ => {}
    }
    if reference.digest.is_none()
        && reference.tag.is_none_or(|tag| tag == "latest")
        && !image.contains("/embedded/")
    {
        report.warning(
            Rule::UnpinnedImage,
            line,
            [
                &format!("{image} is not pinned"),
                "The next machine may get another program than the last one did.",
                "Name a version, a commit tag or a digest.",
            ],
        );
    }
}

fn command(step: &Step, report: &mut Report) {
    let is_talos = pattern!("siderolabs/talos(?:ctl)?(?:[:@]|$)").is_in(step.image());
    let has_entrypoint = is_talos || step.origin().name().is_some_and(|name| name != "waitdaemon");
    let program = step.program();
    if has_entrypoint && pattern!(r"^(?:\S*/)?(?:ba|a|da)?sh(?: |$)").is_in(&step.command()) {
        let fix = if is_talos {
            "Give talosctl's arguments alone, or use tinplate's talos-apply, talos-bootstrap and wait-for-endpoint."
        } else {
            "Remove command. Run scripts in the target with cexec's CMD_LINE, or in an image without an entrypoint."
        };
        report.error(Rule::ShellInCommand, step.line("command"), [
            &format!("command cannot start a shell, because the image's entrypoint, {program}, always runs"),
            &format!("The script never runs: {program} gets it as arguments."),
            fix,
        ]);
    } else if let Some(settings) = catalog::ours(program).filter(|_| step.is_ours()) {
        let flags = settings.iter().filter_map(|setting| setting.flag.as_deref());
        let given = step
            .action
            .command
            .iter()
            .filter_map(|word| word.strip_prefix("--")?.split('=').next());
        for flag in given.filter(|it| {
            !["", "help", "version", "describe"].contains(it)
                && flags.clone().all(|known| known != *it)
        }) {
            let problem = format!("{program} has no flag --{flag}");
            report.error(
                Rule::UnknownSetting,
                step.line("command"),
                [&problem, FAILS, &sentence(&spelling::choices(flag, flags.clone()))],
            );
        }
    }
}

fn placeholder(step: &Step, url: &str, report: &mut Report) {
    let severity = if pattern!(r"(?i)<[\w -]+>|your[-_.]|/path/to/|change_?me|replace_?me|\.\.\.")
        .is_in(url)
        && !url.contains("<no value>")
    {
        Severity::Warning
    } else if pattern!(r"[/.]example\.(?:com|net|org)[/:]").is_in(url) {
        Severity::Note
    } else {
        return;
    };
    report.add(
        severity,
        Rule::Placeholder,
        step.setting_line("IMG_URL"),
        ["IMG_URL looks like an example", "The download fails.", "Give the URL of your image."],
    );
}

/// Upstream picks the decoder by the very end of the URL, and only if it is told to.
fn compression(step: &Step, action: &str, url: &str, report: &mut Report) {
    const VERBATIM: &str =
        "The file is written as it is, the action succeeds, and the disk does not boot.";
    let endings: &[&str] = match action {
        "image2disk" => &[".gz", ".xz", ".bz2", ".bzip2", ".zst", ".zs"],
        _ => &[".gz", ".xz", ".bzip2", ".zs"],
    };
    let path = url.split(['?', '#']).next().unwrap_or(url);
    let flag = step.setting("COMPRESSED").unwrap_or_default();
    let is_on = upstream::boolean(flag) == Some(true);
    let ours = format!("Use tinplate/{action}, which tells the format by the content.");
    let mut add = |severity, name, problem: &str, effect, fix: &str| {
        report.add(severity, Rule::Compression, step.setting_line(name), [problem, effect, fix]);
    };
    if !is_known(flag) || flag.contains("${") {
        return;
    }
    if is_on && !endings.iter().any(|ending| url.ends_with(ending)) {
        let problem = format!(
            "with COMPRESSED, upstream's {action} needs IMG_URL to end in one of {}",
            endings.join(" ")
        );
        add(Severity::Error, "IMG_URL", &problem, FAILS, &ours);
    } else if !is_on && pattern!(r"\.(?:gz|xz|bz2|bzip2|zst|zs|lz4)$").is_in(path) {
        let problem =
            format!("the image is compressed, but to upstream's {action} COMPRESSED is false");
        add(
            Severity::Error,
            if flag.is_empty() { "IMG_URL" } else { "COMPRESSED" },
            &problem,
            VERBATIM,
            "Write COMPRESSED: true.",
        );
    } else if pattern!(r"\.(?:qcow2|vmdk|vhdx)(?:\.\w+)?$").is_in(path) {
        add(
            Severity::Error,
            "IMG_URL",
            &format!("upstream's {action} writes only raw images"),
            VERBATIM,
            &ours,
        );
    } else if pattern!(r"\.tar(?:\.\w+)?$|cloudimg-\w+\.img$").is_in(path) {
        let problem = format!(
            "by its name the image is a tar or qcow2 file, which upstream's {action} does not open"
        );
        add(Severity::Warning, "IMG_URL", &problem, VERBATIM, &ours);
    }
}
