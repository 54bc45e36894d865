//! A rough reading of kernel command lines, to compare the real one with.

/// The arguments of `line` that are for the kernel, without their quotes. Those after `--` are for
/// init.
pub fn kernel_arguments(line: &str) -> Vec<String> {
    let all = tinplate_boot::cmdline::split(line);
    let for_kernel = all.into_iter().take_while(|argument| *argument != "--");
    for_kernel.map(|argument| argument.replace('"', "")).collect()
}

/// The part before `=`, in which the kernel takes `-` and `_` for the same.
pub fn argument_name(argument: &str) -> String {
    argument.split('=').next().unwrap_or_default().replace('-', "_")
}

/// Whether whatever follows `line` would be part of its last argument.
pub fn has_open_quote(line: &str) -> bool {
    line.matches('"').count() % 2 == 1
}

/// Asserts that each argument of `old_line` is in `new_line`, unless one of `added` replaces it.
pub fn assert_only_replaced_arguments_are_lost(old_line: &str, new_line: &str, added: &[String]) {
    let kept = kernel_arguments(new_line);
    for old in kernel_arguments(old_line) {
        let is_replaced = added.iter().any(|new| may_replace(new, &old));
        assert!(
            is_replaced || kept.contains(&old),
            "{old:?} of {old_line:?} is not in {new_line:?}"
        );
    }
}

/// The sizes and counts of huge pages belong together, so any of them may replace another.
fn may_replace(new: &str, old: &str) -> bool {
    let new_name = argument_name(new);
    let old_name = argument_name(old);
    new_name == old_name || (new_name.contains("hugepages") && old_name.contains("hugepages"))
}
