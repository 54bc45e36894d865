//! Kernel command lines.

use std::collections::HashSet;

use tinplate_action::redact;

/// Keys that are meant to be given more than once.
const REPEATABLE: [&str; 20] = [
    "acpi_osi",
    "blacklist",
    "bond",
    "bridge",
    "console",
    "ifname",
    "ip",
    "memmap",
    "modprobe.blacklist",
    "nameserver",
    "rd.luks.uuid",
    "rd.lvm.lv",
    "rd.md.uuid",
    "rd.route",
    "systemd.mask",
    "systemd.setenv",
    "systemd.wants",
    "talos.environment",
    "video",
    "vlan",
];

/// The arguments of `line`. As for the kernel, double quotes protect spaces and are kept.
pub fn split(line: &str) -> Vec<&str> {
    let mut quoted = false;
    let is_gap = move |c: char| {
        quoted ^= c == '"';
        c.is_ascii_whitespace() && !quoted
    };
    line.split(is_gap).filter(|argument| !argument.is_empty()).collect()
}

/// The kernel takes `-` and `_` in a key for the same.
fn key(argument: &str) -> String {
    argument.split('=').next().unwrap_or_default().replace('"', "").replace('-', "_")
}

/// The first value that `line` gives `wanted`; empty for a bare flag.
pub(crate) fn value<'a>(line: &'a str, wanted: &str) -> Option<&'a str> {
    let argument = split(line).into_iter().find(|argument| key(argument) == key(wanted))?;
    Some(argument.split_once('=').map_or("", |(_, value)| value.trim_matches('"')))
}

/// What `argument` sets. Of two arguments that set the same, the appended one stays.
fn subject(argument: &str) -> String {
    let key = key(argument);
    let value = argument.split_once('=').unwrap_or_default().1.replace('"', "");
    match &*key {
        "hugepagesz" => format!("{key}={}", page_size(&value).map_or(value, |it| it.to_string())),
        _ if REPEATABLE.contains(&&*key) => format!("{key}={value}"),
        _ => key,
    }
}

/// In bytes, since `1G` and `1024m` are one size.
fn page_size(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let power =
        ["", "K", "M", "G"].iter().position(|it| text[digits.len()..].eq_ignore_ascii_case(it));
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power?))
}

/// For each `hugepages=` among `arguments`, the subject of the size before it, or an empty one.
fn sizes_of_counts(arguments: &[&str]) -> Vec<Option<String>> {
    let mut size = String::new();
    let size_of_count = |argument: &&str| {
        let key = key(argument);
        if matches!(&*key, "hugepagesz" | "default_hugepagesz") {
            size = subject(argument);
        }
        (key == "hugepages").then(|| size.clone())
    };
    arguments.iter().map(size_of_count).collect()
}

/// For each of the arguments `old`, whether it gives way when `extra` is appended.
///
/// A count of huge pages belongs to the size before it, and goes when that goes. One that `extra`
/// gives before any size replaces the count of the last size that stays.
pub(crate) fn replaced(old: &[&str], extra: &[&str]) -> Vec<bool> {
    let mut gone: HashSet<_> = extra.iter().map(|argument| subject(argument)).collect();
    let stays = |argument: &&str| !gone.contains(&subject(argument));
    let kept: Vec<_> = old.iter().copied().filter(stays).chain(["hugepages"]).collect();
    let has_bare_count = sizes_of_counts(extra).contains(&Some(String::new()));
    let recounted = sizes_of_counts(&kept).pop().flatten().filter(|_| has_bare_count);
    gone.remove("hugepages");
    let goes = |(argument, size): (&&str, Option<String>)| match &size {
        Some(own) => size == recounted || !own.is_empty() && gone.contains(own),
        None => gone.contains(&subject(argument)),
    };
    old.iter().zip(sizes_of_counts(old)).map(goes).collect()
}

/// The arguments for the kernel, and those after `--`, which are for init.
fn halves(line: &str) -> [Vec<&str>; 2] {
    let mut kernel = split(line);
    let at = kernel.iter().position(|argument| *argument == "--");
    let init = at.map(|at| kernel.split_off(at).split_off(1)).unwrap_or_default();
    [kernel, init]
}

/// Whether a double quote is still open at the end of `line`, and would take in whatever follows.
pub(crate) fn has_open_quote(line: &str) -> bool {
    line.matches('"').count() % 2 == 1
}

/// `line` with `extra` at its end, in place of the same keys unless those are meant to repeat.
/// What follows `--` is for init, and stays last.
pub fn append(line: &str, extra: &str) -> String {
    let line = format!("{line}{}", if has_open_quote(line) { "\"" } else { "" });
    let ([mut kernel, mut init], [more_kernel, more_init]) = (halves(&line), halves(extra));
    for (old, new) in [(&mut kernel, more_kernel), (&mut init, more_init)] {
        let mut goes = replaced(old, &new).into_iter();
        old.retain(|_| goes.next() == Some(false));
        old.extend(new);
    }
    kernel.extend((!init.is_empty()).then_some("--"));
    [kernel, init].concat().join(" ")
}

/// Whether appending `extra` would make no difference to `line`, but for order and quotes.
pub fn has(line: &str, extra: &str) -> bool {
    same(line, &append(line, extra))
}

/// Whether `new` has all the kernel's arguments of `old` that appending `extra` leaves in place.
pub(crate) fn keeps(old: &str, new: &str, extra: &str) -> bool {
    let [[old, _], [new, _], [extra, _]] = [old, new, extra].map(halves);
    let new: HashSet<_> = new.iter().map(|argument| argument.replace('"', "")).collect();
    let mut fates = old.iter().zip(replaced(&old, &extra));
    fates.all(|(argument, goes)| goes || new.contains(&argument.replace('"', "")))
}

/// Whether two lines have the same arguments, and the same order where that has a meaning.
pub(crate) fn same(a: &str, b: &str) -> bool {
    let meaning = |arguments: Vec<&str>| {
        let unquoted = arguments.iter().map(|argument| argument.replace('"', ""));
        // The last console is the one that init gets.
        let console = unquoted.clone().rfind(|argument| key(argument) == "console");
        (unquoted.zip(sizes_of_counts(&arguments)).collect::<HashSet<_>>(), console)
    };
    halves(a).map(meaning) == halves(b).map(meaning)
}

/// One argument as the kernel must be given it: with quotes if it holds a space.
pub(crate) fn quote(argument: &str) -> String {
    if !argument.contains(' ') {
        return argument.to_owned();
    }
    match argument.split_once('=').filter(|(key, _)| !key.contains(' ')) {
        Some((key, value)) => format!("{key}=\"{value}\""),
        None => format!("\"{argument}\""),
    }
}

/// `line` without the values that should not be logged.
pub fn redacted(line: &str) -> String {
    split(line).into_iter().map(redact::kernel_argument).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_appends(line: &str, extra: &str, merged: &str) {
        assert_eq!(append(line, extra), merged);
        assert_eq!(append(merged, extra), merged, "a second time");
    }

    #[test]
    fn appending_replaces_keys_that_do_not_repeat() {
        for (line, extra, merged) in [
            ("talos.config=a pti=on", "talos.config=b", "pti=on talos.config=b"),
            ("console=tty0 quiet", "console=ttyS0", "console=tty0 quiet console=ttyS0"),
            ("init-on-alloc=1 x=\"a x=b\"", "init_on_alloc=0\n y", "x=\"a x=b\" init_on_alloc=0 y"),
            ("ro -- single", "quiet", "ro quiet -- single"),
            ("a.b=old", "a.b=1 a.b=2", "a.b=1 a.b=2"),
            ("\"a b\" ip=c", "a\" b\" ip=\"c\"", "a\" b\" ip=\"c\""),
            ("a=\"b c", "d", "a=\"b c\" d"),
        ] {
            assert_appends(line, extra, merged);
        }
    }

    #[test]
    fn a_count_of_huge_pages_stays_with_its_size() {
        let spelt = |short: &str| short.replace("z=", "hugepagesz=").replace("n=", "hugepages=");
        for (line, extra, merged) in [
            ("z=2M n=4", "z=1G n=4", "z=2M n=4 z=1G n=4"),
            ("z=2M n=9 z=1G quiet n=4", "z=1024m n=8", "z=2M n=9 quiet z=1024m n=8"),
            ("z=2M n=9 z=1G n=4", "n=8", "z=2M n=9 z=1G n=8"),
            ("z=2M n=9 z=1G n=4", "n=8 z=1G n=2", "z=2M n=8 z=1G n=2"),
            ("n=9 quiet", "n=8", "quiet n=8"),
            ("n=9", "z=1G n=9", "n=9 z=1G n=9"),
            ("z=1G n=4 default_z=2M n=900", "default_z=1G", "z=1G n=4 default_z=1G"),
        ] {
            assert_appends(&spelt(line), &spelt(extra), &spelt(merged));
        }
        assert!(!has(&spelt("z=2M n=9 z=1G n=4"), &spelt("z=2M n=4 z=1G n=9")));
    }

    #[test]
    fn an_argument_for_init_is_not_one_for_the_kernel() {
        assert!(has("a -- b", "a") && !has("a -- b", "b"));
        assert!(has("console=ttyS0", "console=\"ttyS0\""));
    }

    #[test]
    fn spaces_are_quoted() {
        assert_eq!(quote("dyndbg=file a.c +p"), "dyndbg=\"file a.c +p\"");
        assert_eq!(quote("a b"), "\"a b\"");
        assert_eq!(quote(" a=b"), "\" a=b\"");
        assert_eq!(value("x a=\"b c\" a=d", "a"), Some("b c"));
    }
}
