//! grubenv, the block in which GRUB saves variables between boots.

/// A line `NAME=VALUE`.
pub struct Variable {
    pub name: String,
    pub value: String,
}

/// Its variables, in order.
pub fn parse(text: &str) -> Vec<Variable> {
    let mut variables = Vec::new();
    for line in unescaped_lines(text) {
        // The block's heading and its padding are comments.
        if !line.starts_with('#')
            && let Some((name, value)) = line.split_once('=')
        {
            variables.push(Variable { name: name.to_owned(), value: value.to_owned() });
        }
    }
    variables
}

/// A backslash escapes the next character, so that a value can hold a line end or a backslash.
fn unescaped_lines(text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\n' => lines.push(std::mem::take(&mut line)),
            '\\' => line.extend(chars.next()),
            _ => line.push(c),
        }
    }
    lines.push(line);
    lines
}
