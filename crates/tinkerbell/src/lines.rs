//! Which lines of a file the text of a YAML scalar came from.

use std::collections::HashMap;

use tinplate_yaml::Node;

/// A file's lines.
pub struct LineMap<'a> {
    all: Vec<&'a str>,
    /// For each line that ends in an anchor or a tag, the next line that ends in a block's `|`.
    bars: HashMap<usize, usize>,
}

impl<'a> LineMap<'a> {
    /// Indexes the lines of `file`.
    pub fn new(file: &'a str) -> Self {
        let all: Vec<_> = file.lines().collect();
        let (mut bars, mut next_bar) = (HashMap::new(), None);
        for (index, text) in all.iter().enumerate().rev() {
            let last = text.split_whitespace().take_while(|word| !word.starts_with('#')).last();
            match last.and_then(|word| word.chars().next()) {
                Some('|') => next_bar = Some(index + 1),
                Some('&' | '!') => bars.extend(next_bar.map(|bar| (index + 1, bar))),
                _ => {}
            }
        }
        Self { all, bars }
    }

    /// The line of a block's `|`. The node starts at its anchor or tag, which may stand above that.
    pub fn block_header_line(&self, block: &Node) -> usize {
        self.bars.get(&block.line).copied().unwrap_or(block.line)
    }

    /// The file's line for each line of a scalar.
    pub fn scalar_lines(&self, node: &Node) -> Vec<usize> {
        let text = node.text().unwrap_or_default();
        if node.is_literal {
            (self.block_header_line(node) + 1..).take(text.lines().count()).collect()
        } else {
            follow_words(node, text, &self.all)
        }
    }
}

/// Quotes and `>` move line breaks, so the words of the text are followed through the file.
fn follow_words(node: &Node, text: &str, file_lines: &[&str]) -> Vec<usize> {
    let (mut line, mut column, mut misses) = (node.line.saturating_sub(1), 0, 0);
    let mut follow = |word: &str| {
        let mut ahead =
            file_lines.iter().enumerate().skip(line).take(if misses < 50 { 20 } else { 0 });
        let found = ahead.find_map(|(index, text)| {
            let from = if index == line { column } else { 0 };
            Some((index, from + text[from..].find(word)? + word.len()))
        });
        misses += usize::from(found.is_none());
        (line, column) = found.unwrap_or((line, column));
        line + 1
    };
    let mut last = node.line;
    let first_word = |text: &str| {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let lines: Vec<_> = words.map(&mut follow).collect();
        last = lines.first().copied().unwrap_or(last);
        last
    };
    text.lines().map(first_word).collect()
}
