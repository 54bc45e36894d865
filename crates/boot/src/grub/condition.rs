//! GRUB's `test` and `[`.

use std::cmp::Ordering;

use super::shell::Shell;

/// Evaluates the arguments of `test`. As in GRUB, `-a` binds more tightly than `-o`, and no
/// operator at all means `-a`.
pub fn holds(shell: &mut Shell, arguments: &[String]) -> bool {
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let mut rest = words.strip_suffix(&["]"]).unwrap_or(&words);
    // The innermost open parentheses, and those around them.
    let mut group = Group::default();
    let mut outer_groups: Vec<Group> = Vec::new();

    // The longest reading wins, so `! = x` compares two texts.
    while let [word, after_word @ ..] = rest {
        if let [left, operator, right, after @ ..] = rest
            && let Some(result) = binary_test(shell, left, operator, right)
        {
            group.add(result);
            rest = after;
            continue;
        }
        if let [operator, operand, after @ ..] = rest
            && let Some(result) = unary_test(shell, operator, operand)
        {
            group.add(result);
            rest = after;
            continue;
        }
        match *word {
            "!" => group.inverts_next = !group.inverts_next,
            "-a" => {}
            "-o" => group.start_alternative(),
            "(" => outer_groups.push(std::mem::take(&mut group)),
            ")" => match outer_groups.pop() {
                Some(parent) => group = group.close_into(parent),
                None => break,
            },
            text => group.add(!text.is_empty()),
        }
        rest = after_word;
    }

    // Parentheses that are still open end with the expression.
    while let Some(parent) = outer_groups.pop() {
        group = group.close_into(parent);
    }
    group.result()
}

/// The state of an expression, or of a part of it in parentheses.
#[derive(Default)]
struct Group {
    /// Whether an alternative before the latest `-o` holds.
    earlier_holds: bool,
    /// Whether a test since the latest `-o` has failed.
    has_failed: bool,
    /// Whether a `!` applies to the next test.
    inverts_next: bool,
}

impl Group {
    /// Adds a test's result to the current alternative.
    fn add(&mut self, result: bool) {
        let passes = if self.inverts_next { !result } else { result };
        self.inverts_next = false;
        if !passes {
            self.has_failed = true;
        }
    }

    fn start_alternative(&mut self) {
        self.earlier_holds = self.result();
        self.has_failed = false;
    }

    /// Makes this group one test of `parent`, and gives that back.
    fn close_into(self, mut parent: Self) -> Self {
        parent.add(self.result());
        parent
    }

    fn result(&self) -> bool {
        self.earlier_holds || !self.has_failed
    }
}

/// The result of `LEFT OPERATOR RIGHT`, or `None` if `operator` is not one that takes two operands.
fn binary_test(shell: &mut Shell, left: &str, operator: &str, right: &str) -> Option<bool> {
    // These two may have a number of seconds attached, as in `-nt5`.
    if operator.starts_with("-nt") {
        return Some(is_newer(shell, left, right));
    }
    if operator.starts_with("-ot") {
        return Some(is_newer(shell, right, left));
    }
    let order = match operator {
        "-pgt" | "-plt" => order_after_prefix(left, right),
        _ if operator.starts_with('-') => signed_number(left).cmp(&signed_number(right)),
        _ => left.cmp(right),
    };
    match operator {
        "=" | "==" | "-eq" => Some(order.is_eq()),
        "!=" | "-ne" => Some(order.is_ne()),
        "<" | "-lt" | "-plt" => Some(order.is_lt()),
        "<=" | "-le" => Some(order.is_le()),
        ">" | "-gt" | "-pgt" => Some(order.is_gt()),
        ">=" | "-ge" => Some(order.is_ge()),
        _ => None,
    }
}

/// A file that exists is newer than one that does not. Times are not read here, so two that exist
/// cannot be compared.
fn is_newer(shell: &mut Shell, path: &str, other_path: &str) -> bool {
    let exists = file_test(shell, "-e", path);
    let other_exists = file_test(shell, "-e", other_path);
    if exists && other_exists {
        shell.record_unsupported("a test of files' ages in GRUB");
    }
    exists && !other_exists
}

/// The result of `OPERATOR OPERAND`, or `None` if `operator` is not one that takes one operand.
fn unary_test(shell: &Shell, operator: &str, operand: &str) -> Option<bool> {
    match operator {
        "-n" => Some(!operand.is_empty()),
        "-z" => Some(operand.is_empty()),
        "-e" | "-f" | "-s" | "-d" => Some(file_test(shell, operator, operand)),
        _ => None,
    }
}

fn file_test(shell: &Shell, operator: &str, path: &str) -> bool {
    let Some(file) = shell.file_to_test(path) else { return false };
    let is_file = || shell.disk.is_file(&file);
    let is_directory = || shell.disk.list(&file).is_some();
    let has_a_byte =
        || shell.disk.reader(&file).is_ok_and(|mut reader| reader.read_exact(&mut [0]).is_ok());
    match operator {
        "-f" => is_file(),
        "-d" => is_directory(),
        "-s" => has_a_byte(),
        _ => is_file() || is_directory(),
    }
}

/// The number that `text` starts with: hexadecimal after `0x`, and octal after `0`. One that is too
/// large gives the largest value.
pub fn leading_number(text: &str) -> Option<u64> {
    let text = text.trim_ascii_start();
    match text.as_bytes() {
        [b'0', b'x', ..] => leading_digits(&text[2..], 16),
        [b'0', b'0'..=b'7', ..] => leading_digits(text, 8),
        _ => leading_digits(text, 10),
    }
}

fn leading_digits(text: &str, radix: u32) -> Option<u64> {
    let len = text.find(|c: char| !c.is_digit(radix)).unwrap_or(text.len());
    if len == 0 {
        return None;
    }
    Some(u64::from_str_radix(&text[..len], radix).unwrap_or(u64::MAX))
}

/// GRUB compares numbers in 32 bits, and takes what is no number for 0.
fn signed_number(text: &str) -> i32 {
    let truncated = |digits| leading_number(digits).unwrap_or(0) as i32;
    match text.strip_prefix('-') {
        Some(digits) => truncated(digits).wrapping_neg(),
        None => truncated(text),
    }
}

/// The order of the numbers at which two texts, such as `vmlinuz-9` and `vmlinuz-10`, differ.
fn order_after_prefix(left: &str, right: &str) -> Ordering {
    let shared_len = left.bytes().zip(right.bytes()).take_while(|(a, b)| a == b).count();
    // GRUB goes back to the start of the number, but never to the very first character.
    let mut start = shared_len;
    while start > 1 && left.as_bytes()[start - 1].is_ascii_digit() {
        start -= 1;
    }
    let number = |text: &str| text.get(start..).and_then(leading_number).unwrap_or(0);
    number(left).cmp(&number(right))
}
