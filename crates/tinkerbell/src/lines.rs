//! Which lines of a file the text of a YAML scalar came from.

use std::collections::HashMap;

use tinplate_yaml::Node;

/// How many lines ahead the next word of a scalar is looked for.
const SEARCH_LINES: usize = 20;
/// After so many words that are not found, the search is lost and only costs time.
const MAX_MISSED_WORDS: usize = 50;

/// A file's lines, for finding where a scalar's lines stand in it. Lines are counted from 1.
pub struct LineMap<'a> {
    lines: Vec<&'a str>,
    /// For each line that ends in an anchor or a tag, the next line that ends in a block's `|`.
    block_headers: HashMap<usize, usize>,
}

impl<'a> LineMap<'a> {
    /// Indexes the lines of `file`.
    pub fn new(file: &'a str) -> Self {
        let lines: Vec<_> = file.lines().collect();
        let mut block_headers = HashMap::new();
        let mut next_header = None;
        for (index, line) in lines.iter().enumerate().rev() {
            let number = index + 1;
            let last_word = last_word_before_comment(line);
            if last_word.starts_with('|') {
                next_header = Some(number);
            } else if last_word.starts_with(['&', '!'])
                && let Some(header) = next_header
            {
                block_headers.insert(number, header);
            }
        }
        Self { lines, block_headers }
    }

    /// The line of a block's `|`. The node starts at its anchor or tag, which may stand above that.
    pub fn block_header_line(&self, block: &Node) -> usize {
        self.block_headers.get(&block.line).copied().unwrap_or(block.line)
    }

    /// The file's line for each line of a scalar.
    pub fn scalar_lines(&self, node: &Node) -> Vec<usize> {
        let text = node.text().unwrap_or_default();
        if node.is_literal {
            let first = self.block_header_line(node) + 1;
            (first..first + text.lines().count()).collect()
        } else {
            self.lines_by_words(text, node.line)
        }
    }

    /// Quotes and `>` move line breaks, so the words of `text` are followed through the file. Each
    /// of its lines is placed at its first word, or with the line before it if it has none.
    fn lines_by_words(&self, text: &str, first_line: usize) -> Vec<usize> {
        let mut cursor = WordCursor {
            lines: &self.lines,
            line_index: first_line.saturating_sub(1),
            column: 0,
            missed_words: 0,
        };
        let mut file_lines = Vec::new();
        let mut file_line = first_line;
        for line in text.lines() {
            // Only letters and digits are sure to be spelt alike inside quotes.
            let pieces = line.split(|character: char| !character.is_ascii_alphanumeric());
            for (index, word) in pieces.filter(|piece| !piece.is_empty()).enumerate() {
                cursor.move_past(word);
                if index == 0 {
                    file_line = cursor.line_index + 1;
                }
            }
            file_lines.push(file_line);
        }
        file_lines
    }
}

fn last_word_before_comment(line: &str) -> &str {
    let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
    words.last().unwrap_or_default()
}

/// A place in a file that moves forward from word to word.
struct WordCursor<'a> {
    lines: &'a [&'a str],
    line_index: usize,
    /// In bytes.
    column: usize,
    missed_words: usize,
}

impl WordCursor<'_> {
    /// Moves to the end of the next `word`, or stays if there is none nearby.
    fn move_past(&mut self, word: &str) {
        if self.missed_words >= MAX_MISSED_WORDS {
            return;
        }
        for (index, line) in self.lines.iter().enumerate().skip(self.line_index).take(SEARCH_LINES)
        {
            let start = if index == self.line_index { self.column } else { 0 };
            if let Some(offset) = line[start..].find(word) {
                self.line_index = index;
                self.column = start + offset + word.len();
                return;
            }
        }
        self.missed_words += 1;
    }
}
