//! Kernel command lines.

use tinplate_action::redact;

/// Keys that are meant to be given more than once.
const REPEATABLE: [&str; 22] = [
    "acpi_osi",
    "blacklist",
    "bond",
    "bridge",
    "console",
    "hugepages",
    "hugepagesz",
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
    argument.trim_start_matches('"').split('=').next().unwrap_or_default().replace('-', "_")
}

/// The first value that `line` gives `wanted`; empty for a bare flag.
pub fn value<'a>(line: &'a str, wanted: &str) -> Option<&'a str> {
    let argument = split(line).into_iter().find(|argument| key(argument) == key(wanted))?;
    Some(argument.split_once('=').map_or("", |(_, value)| value.trim_matches('"')))
}

/// Whether `argument` gives way when the arguments `extra` are appended.
pub fn is_replaced(argument: &str, extra: &[&str]) -> bool {
    let own = key(argument);
    let repeats = REPEATABLE.contains(&&*own);
    extra.iter().any(|new| if repeats { *new == argument } else { key(new) == own })
}

/// `line` with `extra` at its end, in place of the same keys unless those are meant to repeat.
/// What follows `--` is for init, and stays last.
pub fn append(line: &str, extra: &str) -> String {
    let halves = |line| {
        let mut kernel = split(line);
        let at = kernel.iter().position(|argument| *argument == "--");
        let init = at.map(|at| kernel.split_off(at).split_off(1)).unwrap_or_default();
        [kernel, init]
    };
    let ([mut kernel, mut init], [more_kernel, more_init]) = (halves(line), halves(extra));
    for (old, new) in [(&mut kernel, more_kernel), (&mut init, more_init)] {
        old.retain(|argument| !is_replaced(argument, &new));
        old.extend(new);
    }
    kernel.extend((!init.is_empty()).then_some("--"));
    [kernel, init].concat().join(" ")
}

/// Whether appending `extra` would make no difference to `line`, but for order and quotes.
pub fn has(line: &str, extra: &str) -> bool {
    same(line, &append(line, extra))
}

/// Whether two lines have the same arguments.
pub fn same(a: &str, b: &str) -> bool {
    let sorted = |line| {
        let mut arguments: Vec<_> = split(line).iter().map(|it| it.replace('"', "")).collect();
        arguments.sort();
        arguments.dedup();
        arguments
    };
    // The last console is the one that init gets.
    let console = |line| split(line).into_iter().rfind(|argument| key(argument) == "console");
    sorted(a) == sorted(b) && console(a) == console(b)
}

/// One argument as the kernel must be given it: with quotes if it holds a space.
pub fn quote(argument: &str) -> String {
    if split(argument).len() <= 1 {
        return argument.to_owned();
    }
    match argument.split_once('=').filter(|(key, _)| split(key).len() == 1) {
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

    #[test]
    fn appending_replaces_keys_that_do_not_repeat() {
        for (line, extra, merged) in [
            ("talos.config=a pti=on", "talos.config=b", "pti=on talos.config=b"),
            ("console=tty0 quiet", "console=ttyS0", "console=tty0 quiet console=ttyS0"),
            ("init-on-alloc=1 x=\"a x=b\"", "init_on_alloc=0\n y", "x=\"a x=b\" init_on_alloc=0 y"),
            ("ro -- single", "quiet", "ro quiet -- single"),
            ("a.b=old", "a.b=1 a.b=2", "a.b=1 a.b=2"),
        ] {
            assert_eq!(append(line, extra), merged);
            assert_eq!(append(merged, extra), merged, "a second time");
        }
    }

    #[test]
    fn spaces_are_quoted() {
        assert_eq!(quote("dyndbg=file a.c +p"), "dyndbg=\"file a.c +p\"");
        assert_eq!(quote("a b"), "\"a b\"");
        assert_eq!(value("x a=\"b c\" a=d", "a"), Some("b c"));
    }
}
