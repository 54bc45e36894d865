//! GRUB's `test` and `[`.

use std::cmp::Ordering;

use super::shell::Shell;

/// As in GRUB, `-a` binds more tightly than `-o`, and no operator at all means `-a`.
pub fn holds(shell: &mut Shell, arguments: &[String]) -> bool {
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let mut rest = words.strip_suffix(&["]"]).unwrap_or(&words);
    let mut outer: Vec<Group> = Vec::new();
    let mut group = Group::default();
    while let [first, after @ ..] = rest {
        if let [operator, right, later @ ..] = after
            && let Some(result) = compare(shell, first, operator, right)
        {
            group.take(result);
            rest = later;
            continue;
        }
        if let [operand, later @ ..] = after
            && let Some(result) = examine(shell, first, operand)
        {
            group.take(result);
            rest = later;
            continue;
        }
        match *first {
            "!" => group.inverts_next ^= true,
            "-a" => {}
            "-o" => group.start_alternative(),
            "(" => outer.push(std::mem::take(&mut group)),
            ")" => match outer.pop() {
                Some(parent) => group = group.close(parent),
                None => break,
            },
            text => group.take(!text.is_empty()),
        }
        rest = after;
    }
    outer.into_iter().rfold(group, Group::close).result()
}

/// The state of an expression, or of a part of it in parentheses.
#[derive(Default)]
struct Group {
    /// Whether an alternative before the latest `-o` holds.
    earlier_holds: bool,
    /// Whether a test since the latest `-o` has failed.
    has_failed: bool,
    inverts_next: bool,
}

impl Group {
    fn take(&mut self, value: bool) {
        self.has_failed |= value == std::mem::take(&mut self.inverts_next);
    }

    fn start_alternative(&mut self) {
        self.earlier_holds = self.result();
        self.has_failed = false;
    }

    fn close(self, mut parent: Self) -> Self {
        parent.take(self.result());
        parent
    }

    fn result(&self) -> bool {
        self.earlier_holds || !self.has_failed
    }
}

/// The number that `text` starts with: hexadecimal after `0x`, and octal after `0`.
pub fn leading_number(text: &str) -> Option<u64> {
    let text = text.trim_ascii_start();
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x', ..] => (&text[2..], 16),
        [b'0', b'0'..=b'7', ..] => (text, 8),
        _ => (text, 10),
    };
    let len = digits.find(|c: char| !c.is_digit(radix)).unwrap_or(digits.len());
    (len > 0).then(|| u64::from_str_radix(&digits[..len], radix).unwrap_or(u64::MAX))
}

/// GRUB compares numbers in 32 bits, and takes what is no number for 0.
fn signed_number(text: &str) -> i32 {
    let magnitude = |digits| leading_number(digits).unwrap_or(0) as i32;
    text.strip_prefix('-').map_or(magnitude(text), |digits| magnitude(digits).wrapping_neg())
}

/// The order of the numbers at which two texts, such as `vmlinuz-9` and `vmlinuz-10`, part.
fn order_after_prefix(left: &str, right: &str) -> Ordering {
    let shared = left.bytes().zip(right.bytes()).take_while(|(a, b)| a == b).count();
    // GRUB goes back to the start of the number, but never to the very first character.
    let digits = left.as_bytes()[..shared].iter().skip(1).rev().take_while(|c| c.is_ascii_digit());
    let start = shared - digits.count();
    let number = |text: &str| text.get(start..).and_then(leading_number).unwrap_or(0);
    number(left).cmp(&number(right))
}

fn compare(shell: &mut Shell, left: &str, operator: &str, right: &str) -> Option<bool> {
    if operator.starts_with("-nt") || operator.starts_with("-ot") {
        let [has_left, has_right] = [left, right].map(|path| file_test(shell, "-e", path));
        if has_left && has_right {
            shell.unsupported.get_or_insert("a test of files' ages in GRUB".to_owned());
        }
        return Some(has_left != has_right && has_left == operator.starts_with("-nt"));
    }
    let order = match operator {
        "-pgt" | "-plt" => order_after_prefix(left, right),
        _ if operator.starts_with('-') => signed_number(left).cmp(&signed_number(right)),
        _ => left.cmp(right),
    };
    Some(match operator {
        "=" | "==" | "-eq" => order.is_eq(),
        "!=" | "-ne" => order.is_ne(),
        "<" | "-lt" | "-plt" => order.is_lt(),
        "<=" | "-le" => order.is_le(),
        ">" | "-gt" | "-pgt" => order.is_gt(),
        ">=" | "-ge" => order.is_ge(),
        _ => return None,
    })
}

fn examine(shell: &Shell, operator: &str, operand: &str) -> Option<bool> {
    match operator {
        "-n" => Some(!operand.is_empty()),
        "-z" => Some(operand.is_empty()),
        "-e" | "-f" | "-s" | "-d" => Some(file_test(shell, operator, operand)),
        _ => None,
    }
}

fn file_test(shell: &Shell, operator: &str, path: &str) -> bool {
    let Some(file) = shell.tested_file(path) else { return false };
    match operator {
        "-f" => shell.disk.exists(&file),
        "-s" => shell.disk.reader(&file).is_ok_and(|mut bytes| bytes.read_exact(&mut [0]).is_ok()),
        "-e" if shell.disk.exists(&file) => true,
        _ => shell.disk.list(&file).is_some(),
    }
}
