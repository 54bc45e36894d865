//! Writing a [`Tree`] as YAML, in which each scalar keeps its type for any reader.

use super::tree::Tree;

const INDENT: usize = 2;

impl Tree {
    /// One document in block style.
    pub fn to_yaml(&self) -> String {
        let mut out = String::new();
        write_value(&mut out, self, 0);
        out.push('\n');
        out
    }
}

/// Continues the current line with `tree`. Further lines start at the column `indent`, and the last
/// one is not ended.
fn write_value(out: &mut String, tree: &Tree, indent: usize) {
    match tree {
        Tree::List(items) if items.is_empty() => out.push_str("[]"),
        Tree::Map(pairs) if pairs.is_empty() => out.push_str("{}"),
        Tree::List(items) => write_list(out, items, indent),
        Tree::Map(pairs) => write_map(out, pairs, indent),
        Tree::Plain(text) if can_be_plain(text) => out.push_str(text),
        Tree::Text(text) if can_be_literal_block(text) => write_literal_block(out, text, indent),
        Tree::Plain(text) | Tree::Text(text) => write_quoted(out, text),
    }
}

fn write_list(out: &mut String, items: &[Tree], indent: usize) {
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            start_line(out, indent);
        }
        out.push_str("- ");
        write_value(out, item, indent + INDENT);
    }
}

fn write_map(out: &mut String, pairs: &[(String, Tree)], indent: usize) {
    for (index, (key, value)) in pairs.iter().enumerate() {
        if index > 0 {
            start_line(out, indent);
        }
        if can_be_plain_key(key) {
            out.push_str(key);
        } else {
            write_quoted(out, key);
        }
        out.push(':');
        if value.is_scalar() || value.is_empty_collection() {
            out.push(' ');
        } else {
            start_line(out, indent + INDENT);
        }
        write_value(out, value, indent + INDENT);
    }
}

fn write_literal_block(out: &mut String, text: &str, indent: usize) {
    out.push('|');
    for line in text.lines() {
        // In the first column, a line of `---` would end the document.
        start_line(out, indent.max(INDENT));
        out.push_str(line);
    }
}

fn write_quoted(out: &mut String, text: &str) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            _ if is_printable(c) => out.push(c),
            _ => out.push_str(&format!("\\u{:04x}", u32::from(c))),
        }
    }
    out.push('"');
}

fn start_line(out: &mut String, indent: usize) {
    out.push('\n');
    out.push_str(&" ".repeat(indent));
}

/// A key that no YAML version reads as anything but text.
fn can_be_plain_key(text: &str) -> bool {
    const OTHER_TYPES: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_./-".contains(c))
        && !OTHER_TYPES.contains(&text.to_ascii_lowercase().as_str())
}

/// Every number and boolean passes. What does not is text, and loses nothing by being quoted.
fn can_be_plain(text: &str) -> bool {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "_./+=@:-".contains(c);
    text.chars().all(is_safe)
        && text.contains(|c: char| c.is_ascii_alphanumeric())
        && !text.starts_with(['@', ':', '='])
        && !text.ends_with(':')
}

/// A bare `|` reads back with exactly one line end, and takes its indentation from its first line.
fn can_be_literal_block(text: &str) -> bool {
    text.ends_with('\n')
        && !text.ends_with("\n\n")
        && text.starts_with(|c: char| c.is_ascii_graphic())
        && text.chars().all(|c| c == '\n' || is_printable(c))
}

/// YAML 1.1 reads the first two of these as line ends, and does not allow the others in a file.
fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// Pieces of text that mean something to YAML.
    const PIECES: [&str; 16] = [
        "a", " ", "\n", ": ", "#", "- ", "\"", "'", "\\", "é", "\t", "\u{85}", "null", "---", "<<",
        "|",
    ];
    const PLAIN_SCALARS: [&str; 6] = ["0644", "1.10", "-1", "true", "null", "a:b"];

    fn random_text(rng: &mut Rng) -> String {
        (0..rng.usize(..5)).map(|_| rng.choice(PIECES).unwrap()).collect()
    }

    fn random_tree(rng: &mut Rng, levels_left: u8) -> Tree {
        let variants = if levels_left == 0 { 2 } else { 4 };
        match rng.u8(..variants) {
            0 => Tree::Plain(rng.choice(PLAIN_SCALARS).unwrap().into()),
            1 => Tree::Text(random_text(rng)),
            2 => Tree::List((0..rng.u8(..3)).map(|_| random_tree(rng, levels_left - 1)).collect()),
            // No piece has a `k`, so the suffix keeps the two keys apart.
            _ => Tree::Map(vec![
                (random_text(rng), random_tree(rng, levels_left - 1)),
                (random_text(rng) + "k", random_tree(rng, levels_left - 1)),
            ]),
        }
    }

    #[test]
    fn what_is_written_reads_back_the_same() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..5000 {
            let tree = Tree::Map(vec![("top".into(), random_tree(&mut rng, 3))]);
            let text = tree.to_yaml();
            assert_eq!(Tree::documents(&text).expect(&text), [tree], "{text}");
        }
    }
}
