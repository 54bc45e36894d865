//! YAML that can be edited and written again, with every scalar spelt as it was.
//!
//! Talos reads `0644` as a number and `1.10` as text or a number, by the field. Only the spelling
//! keeps both meanings, and serde_yaml would lose it.

use std::fmt::Write;

use tinplate_yaml::{Node, Value};

/// A YAML value.
#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    /// An unquoted scalar, which may be a number, a boolean or null.
    Plain(String),
    /// A scalar that is text whatever it looks like.
    Text(String),
    /// A sequence.
    List(Vec<Tree>),
    /// A mapping, in its order.
    Map(Vec<(String, Tree)>),
}

impl From<&Node> for Tree {
    fn from(node: &Node) -> Self {
        match &*node.value {
            Value::Scalar { .. } if node.is_null() => Self::Plain("null".into()),
            Value::Scalar { text, plain: true } => Self::Plain(text.clone()),
            Value::Scalar { text, .. } => Self::Text(text.clone()),
            Value::List(items) => Self::List(items.iter().map(Into::into).collect()),
            Value::Map(pairs) => {
                Self::Map(pairs.iter().map(|(key, value)| (key.clone(), value.into())).collect())
            }
        }
    }
}

impl Tree {
    /// The documents of `text` that hold anything.
    pub fn documents(text: &str) -> anyhow::Result<Vec<Self>> {
        Ok(tinplate_yaml::parse(text)?.iter().filter(|it| !it.is_null()).map(Into::into).collect())
    }

    /// Whether it is null.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Plain(text) if text == "null")
    }

    /// The value at a path of keys, written with dots.
    pub fn at(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |tree, key| tree.get(key))
    }

    /// The value of a key.
    pub fn get(&self, wanted: &str) -> Option<&Self> {
        self.pairs().iter().find(|(key, _)| key == wanted).map(|(_, value)| value)
    }

    pub(crate) fn get_mut(&mut self, wanted: &str) -> Option<&mut Self> {
        let Self::Map(pairs) = self else { return None };
        pairs.iter_mut().find(|(key, _)| key == wanted).map(|(_, value)| value)
    }

    /// A scalar's text, unless it is null or empty.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Plain(text) | Self::Text(text) if !self.is_null() && !text.is_empty() => {
                Some(text)
            }
            _ => None,
        }
    }

    /// The text at a path.
    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.at(path)?.text()
    }

    /// The items of the list at a path; none if it is anything else.
    pub fn items_at(&self, path: &str) -> &[Self] {
        match self.at(path) {
            Some(Self::List(items)) => items,
            _ => &[],
        }
    }

    /// A map's entries; none if it is anything else.
    pub fn pairs(&self) -> &[(String, Self)] {
        match self {
            Self::Map(pairs) => pairs,
            _ => &[],
        }
    }

    /// Whether both mean the same, however they are quoted and ordered.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(a), Self::List(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_like(b))
            }
            (Self::Map(a), Self::Map(b)) => {
                let agrees =
                    |(key, a): &(String, Self)| other.get(key).is_some_and(|b| a.is_like(b));
                a.len() == b.len() && a.iter().all(agrees)
            }
            (Self::Plain(a) | Self::Text(a), Self::Plain(b) | Self::Text(b)) => a == b,
            _ => false,
        }
    }

    /// One document in block style.
    pub fn to_yaml(&self) -> String {
        let mut text = String::new();
        self.write(&mut text, 0);
        text
    }

    /// Writes from the current column, which is `indent`, to the end of a line.
    fn write(&self, out: &mut String, indent: usize) {
        let margin = |index: usize| " ".repeat(if index == 0 { 0 } else { indent });
        match self {
            Self::List(items) if items.is_empty() => *out += "[]\n",
            Self::Map(pairs) if pairs.is_empty() => *out += "{}\n",
            Self::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    *out += &(margin(index) + "- ");
                    item.write(out, indent + 2);
                }
            }
            Self::Map(pairs) => {
                for (index, (key, value)) in pairs.iter().enumerate() {
                    let key = if is_word(key) { key.clone() } else { quoted(key) };
                    let _ = write!(out, "{}{key}:", margin(index));
                    match value {
                        Self::List(items) if !items.is_empty() => *out += &new_line(indent + 2),
                        Self::Map(pairs) if !pairs.is_empty() => *out += &new_line(indent + 2),
                        _ => out.push(' '),
                    }
                    value.write(out, indent + 2);
                }
            }
            Self::Plain(text) if can_be_plain(text) => _ = writeln!(out, "{text}"),
            Self::Text(text) if can_be_literal(text) => {
                out.push('|');
                text.lines().for_each(|line| *out += &(new_line(indent.max(2)) + line));
                out.push('\n');
            }
            Self::Plain(text) | Self::Text(text) => _ = writeln!(out, "{}", quoted(text)),
        }
    }
}

fn new_line(indent: usize) -> String {
    format!("\n{:indent$}", "")
}

/// A key that no YAML version reads as anything but text.
fn is_word(text: &str) -> bool {
    const OTHER_TYPES: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_./-".contains(c))
        && !OTHER_TYPES.contains(&&*text.to_ascii_lowercase())
}

/// Every number and boolean passes. What does not is text, and loses nothing by being quoted.
fn can_be_plain(text: &str) -> bool {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "_./+=@:-".contains(c);
    text.chars().all(is_safe)
        && text.contains(|c: char| c.is_ascii_alphanumeric())
        && !text.starts_with(['@', ':', '='])
        && !text.ends_with(':')
}

fn can_be_literal(text: &str) -> bool {
    text.ends_with('\n')
        && !text.ends_with("\n\n")
        && text.starts_with(|c: char| c.is_ascii_graphic())
        && text.chars().all(|c| c == '\n' || is_printable(c))
}

fn is_printable(c: char) -> bool {
    !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        c if is_printable(c) => c.into(),
        c => format!("\\u{:04x}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(rng: &mut fastrand::Rng, depth: u8) -> Tree {
        let pieces = [
            "a", " ", "\n", ": ", "#", "- ", "\"", "'", "\\", "é", "\t", "\u{85}", "null", "---",
            "<<", "|",
        ];
        let text = |rng: &mut fastrand::Rng| -> String {
            (0..rng.usize(..5)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
        };
        match rng.u8(..if depth == 0 { 2 } else { 4 }) {
            0 => Tree::Plain(
                rng.choice(["0644", "1.10", "-1", "true", "null", "a:b"]).unwrap().into(),
            ),
            1 => Tree::Text(text(rng)),
            2 => Tree::List((0..rng.u8(..3)).map(|_| random(rng, depth - 1)).collect()),
            _ => {
                let entry = |n: usize| (text(rng) + &"k".repeat(5 * n), random(rng, depth - 1));
                Tree::Map((0..2).map(entry).collect())
            }
        }
    }

    #[test]
    fn what_is_written_reads_back_the_same() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let tree = Tree::Map(vec![("top".into(), random(&mut rng, 3))]);
            let text = tree.to_yaml();
            assert_eq!(Tree::documents(&text).expect(&text), [tree], "{text}");
        }
    }
}
