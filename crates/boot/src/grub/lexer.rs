//! The words and separators of a GRUB script.

use std::ops::Range;

use super::dialect::starts_with_hex_code;

/// The characters that end a word, unless they are quoted or escaped.
const WORD_ENDS: &str = " \t\r\n;{}";
/// The characters that a backslash escapes inside double quotes. Before any other, it stays.
const ESCAPABLE_IN_QUOTES: &str = "$\"\\\n";
/// The variables whose names are a single sign.
const SPECIAL_VARIABLES: &str = "?#@*";

/// A piece of a word.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    /// Text without its quotes and escapes.
    Text(String),
    /// Outside quotes, a variable's value is split into several arguments.
    Variable { name: String, quoted: bool },
    /// The backslash of an unquoted `\x20` or the like, which only some builds of GRUB keep.
    HexBackslash,
    /// An unquoted `&`, `|`, `<` or `>`, which GRUB's grammar reserves and then rejects.
    Reserved(char),
}

/// A command's name or one of its arguments, before variables are expanded.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    pub parts: Vec<Part>,
    /// Where it is in the script.
    pub span: Range<usize>,
}

impl Word {
    /// The word as it is written in `script`, which it came from.
    pub fn source<'a>(&self, script: &'a str) -> &'a str {
        &script[self.span.clone()]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Word(Word),
    /// A line end or a semicolon.
    Separator,
    OpenBrace,
    CloseBrace,
}

impl Token {
    pub fn as_word(&self) -> Option<&Word> {
        match self {
            Self::Word(word) => Some(word),
            _ => None,
        }
    }
}

/// A mistake in a script.
#[derive(Debug)]
pub struct SyntaxError {
    /// Where the word or the command with the mistake starts.
    pub offset: usize,
    pub problem: &'static str,
}

/// The tokens of `script`, without its blanks and comments.
pub fn tokenize(script: &str) -> Result<Vec<Token>, SyntaxError> {
    let mut lexer = Lexer { script, offset: 0 };
    let mut tokens = Vec::new();
    while !lexer.rest().is_empty() {
        // A backslash at the end of a line joins it to the next.
        if lexer.skip(" ") || lexer.skip("\t") || lexer.skip("\r") || lexer.skip("\\\n") {
            continue;
        }
        if lexer.skip("#") {
            lexer.take_while(|c| c != '\n');
        } else if lexer.skip("\n") || lexer.skip(";") {
            tokens.push(Token::Separator);
        } else if lexer.skip("{") {
            tokens.push(Token::OpenBrace);
        } else if lexer.skip("}") {
            tokens.push(Token::CloseBrace);
        } else {
            tokens.push(Token::Word(lexer.read_word()?));
        }
    }
    Ok(tokens)
}

/// A position in a script.
struct Lexer<'a> {
    script: &'a str,
    offset: usize,
}

impl<'a> Lexer<'a> {
    /// What has not been read yet.
    fn rest(&self) -> &'a str {
        &self.script[self.offset..]
    }

    /// Moves past `text` if that comes next, and says whether it did.
    fn skip(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text);
        if is_next {
            self.offset += text.len();
        }
        is_next
    }

    fn take(&mut self) -> Option<char> {
        self.take_if(|_| true)
    }

    fn take_if(&mut self, is_wanted: impl Fn(char) -> bool) -> Option<char> {
        let next = self.rest().chars().next().filter(|c| is_wanted(*c))?;
        self.offset += next.len_utf8();
        Some(next)
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let len = rest.find(|c| !is_wanted(c)).unwrap_or(rest.len());
        self.offset += len;
        &rest[..len]
    }

    fn read_word(&mut self) -> Result<Word, SyntaxError> {
        let start = self.offset;
        let unclosed = || SyntaxError { offset: start, problem: "a quote is not closed" };
        let mut parts = Vec::new();
        while let Some(c) = self.take_if(|c| !WORD_ENDS.contains(c)) {
            match c {
                '\\' if starts_with_hex_code(self.rest()) => parts.push(Part::HexBackslash),
                // An escaped line end stands for nothing.
                '\\' => push_text(&mut parts, self.take().filter(|escaped| *escaped != '\n')),
                '\'' => self.read_single_quoted(&mut parts).ok_or_else(unclosed)?,
                '"' => self.read_double_quoted(&mut parts).ok_or_else(unclosed)?,
                // `$"…"` marks text for translation, and is otherwise like `"…"`.
                '$' if self.rest().starts_with('"') => {}
                '$' => self.read_variable(&mut parts, false),
                '&' | '|' | '<' | '>' => parts.push(Part::Reserved(c)),
                _ => push_text(&mut parts, [c]),
            }
        }
        // Most words have one part, and a large script has very many words.
        parts.shrink_to_fit();
        Ok(Word { parts, span: start..self.offset })
    }

    /// Reads what follows an opening `'`. `None` if the script ends before the closing one.
    fn read_single_quoted(&mut self, parts: &mut Vec<Part>) -> Option<()> {
        push_text(parts, self.take_while(|c| c != '\'').chars());
        self.skip("'").then_some(())
    }

    /// Reads what follows an opening `"`. `None` if the script ends before the closing one.
    fn read_double_quoted(&mut self, parts: &mut Vec<Part>) -> Option<()> {
        // Even with nothing between them, quotes make an argument.
        push_text(parts, []);
        loop {
            match self.take()? {
                '"' => return Some(()),
                '$' => self.read_variable(parts, true),
                '\\' => match self.take_if(|c| ESCAPABLE_IN_QUOTES.contains(c)) {
                    Some('\n') => {}
                    Some(escaped) => push_text(parts, [escaped]),
                    None => push_text(parts, ['\\']),
                },
                c => push_text(parts, [c]),
            }
        }
    }

    /// Reads what follows a `$`. Without a name after it, the `$` is text.
    fn read_variable(&mut self, parts: &mut Vec<Part>, quoted: bool) {
        let is_braced = self.skip("{");
        let name = if let Some(sign) = self.take_if(|c| SPECIAL_VARIABLES.contains(c)) {
            sign.to_string()
        } else if self.rest().starts_with(|c: char| c.is_ascii_digit()) {
            self.take_while(|c| c.is_ascii_digit()).to_owned()
        } else {
            self.take_while(is_in_variable_name).to_owned()
        };
        if is_braced {
            self.skip("}");
        }
        if name.is_empty() {
            push_text(parts, ['$']);
        } else {
            parts.push(Part::Variable { name, quoted });
        }
    }
}

/// Whether `c` can be part of an ordinary variable's name.
pub fn is_in_variable_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Adds `chars` to the text at the end of `parts`, or starts a new text with them.
fn push_text(parts: &mut Vec<Part>, chars: impl IntoIterator<Item = char>) {
    match parts.last_mut() {
        Some(Part::Text(text)) => text.extend(chars),
        _ => parts.push(Part::Text(chars.into_iter().collect())),
    }
}
