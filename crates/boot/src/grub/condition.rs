//! GRUB's `test` and `[`.

use super::shell::Shell;

/// As in GRUB, `-a` and `-o` bind equally and from the left, and no operator at all means `-a`.
pub fn holds(shell: &Shell, arguments: &[String]) -> bool {
    let words: Vec<&str> = arguments.iter().map(|word| &**word).collect();
    let mut rest = &words[..];
    let mut outer = Vec::new();
    let mut state = State::default();
    while let [first, after @ ..] = rest {
        if let [operator, right, later @ ..] = after
            && let Some(result) = compare(first, operator, right)
        {
            state.take(result);
            rest = later;
            continue;
        }
        let used = match (*first, after) {
            ("-n" | "-z", [text, ..]) => {
                state.take(text.is_empty() == (*first == "-z"));
                2
            }
            ("-e" | "-f" | "-s" | "-d", [path, ..]) => {
                state.take(file_test(shell, first, path));
                2
            }
            _ => {
                match *first {
                    "!" => state.invert ^= true,
                    "-a" => state.or = false,
                    "-o" => state.or = true,
                    "(" => outer.push(std::mem::take(&mut state)),
                    ")" => {
                        let inner = std::mem::replace(&mut state, outer.pop().unwrap_or_default());
                        state.take(inner.result.unwrap_or(false));
                    }
                    text => state.take(!text.is_empty()),
                }
                1
            }
        };
        rest = &rest[used..];
    }
    state.result.unwrap_or(false)
}

#[derive(Default)]
struct State {
    result: Option<bool>,
    or: bool,
    invert: bool,
}

impl State {
    fn take(&mut self, value: bool) {
        let value = value ^ self.invert;
        let joined =
            self.result.map(|so_far| if self.or { so_far || value } else { so_far && value });
        *self = Self { result: joined.or(Some(value)), ..Self::default() };
    }
}

fn compare(left: &str, operator: &str, right: &str) -> Option<bool> {
    let number = |text: &str| text.parse::<i64>().unwrap_or(0);
    let order =
        if operator.starts_with('-') { number(left).cmp(&number(right)) } else { left.cmp(right) };
    Some(match operator {
        "=" | "==" | "-eq" => order.is_eq(),
        "!=" | "-ne" => order.is_ne(),
        "<" | "-lt" => order.is_lt(),
        "<=" | "-le" => order.is_le(),
        ">" | "-gt" => order.is_gt(),
        ">=" | "-ge" => order.is_ge(),
        _ => return None,
    })
}

fn file_test(shell: &Shell, operator: &str, path: &str) -> bool {
    let file = shell.file(path);
    match operator {
        "-f" => shell.disk.exists(&file),
        "-s" => shell.disk.reader(&file).is_ok_and(|mut it| it.read_exact(&mut [0]).is_ok()),
        "-e" if shell.disk.exists(&file) => true,
        _ => shell.disk.list(&file).is_some(),
    }
}
