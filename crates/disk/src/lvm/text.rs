//! The syntax of LVM's metadata: `key = value`, `name { … }`, lists in brackets, and comments.

use std::io;

use super::id::Id;

/// lvm nests five deep: the group, its volumes, one volume, a segment, and its settings.
const MAX_DEPTH: usize = 16;
/// Keys count too. This bounds the memory that a text needs, and admits over 50,000 segments.
const MAX_VALUES: usize = 800_000;

/// The error for metadata that cannot be right.
pub fn invalid(problem: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.into())
}

/// The keys and values between two braces, or in the whole text.
#[derive(Debug)]
pub struct Section<'a> {
    entries: Vec<Entry<'a>>,
}

#[derive(Debug)]
struct Entry<'a> {
    key: &'a str,
    value: Value<'a>,
}

#[derive(Debug)]
enum Value<'a> {
    /// A number, or a string without its quotes. No string that is read here can have an escape.
    Scalar(&'a str),
    List(Vec<&'a str>),
    Section(Section<'a>),
}

impl<'a> Section<'a> {
    pub fn parse(text: &'a str) -> io::Result<Self> {
        let mut parser = Parser { rest: text, values: 0 };
        let section = parser.section(0)?;
        if !parser.rest.is_empty() {
            return Err(invalid("the text closes a brace that is not open"));
        }
        Ok(section)
    }

    fn get(&self, key: &str) -> Option<&Value<'a>> {
        self.entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        match self.get(key)? {
            Value::Scalar(text) => Some(text),
            _ => None,
        }
    }

    pub fn number(&self, key: &str) -> io::Result<u64> {
        let number = self.text(key).and_then(|text| text.parse().ok());
        number.ok_or_else(|| invalid(format!("{key} is missing or is no number")))
    }

    pub fn id(&self) -> io::Result<Id> {
        self.text("id").and_then(Id::parse).ok_or_else(|| invalid("an ID is missing or malformed"))
    }

    /// The list at `key`, or an empty one.
    pub fn list(&self, key: &str) -> &[&'a str] {
        match self.get(key) {
            Some(Value::List(items)) => items,
            _ => &[],
        }
    }

    /// lvm keeps flags in two lists, so that its old versions need not know the new ones.
    pub fn has_flag(&self, flag: &str) -> bool {
        self.list("status").contains(&flag) || self.list("flags").contains(&flag)
    }

    /// The sections directly inside this one, each after its name.
    pub fn sections(&self) -> impl Iterator<Item = (&'a str, &Self)> {
        self.entries.iter().filter_map(|entry| match &entry.value {
            Value::Section(section) => Some((entry.key, section)),
            _ => None,
        })
    }

    /// The sections inside the section `key`, which may be missing.
    pub fn sections_in(&self, key: &str) -> impl Iterator<Item = (&'a str, &Self)> {
        let parent = self.sections().find(|(name, _)| *name == key);
        parent.into_iter().flat_map(|(_, section)| section.sections())
    }
}

struct Parser<'a> {
    rest: &'a str,
    values: usize,
}

impl<'a> Parser<'a> {
    /// Reads up to a closing brace or the end of the text.
    fn section(&mut self, depth: usize) -> io::Result<Section<'a>> {
        if depth > MAX_DEPTH {
            return Err(invalid(format!("the text is nested more than {MAX_DEPTH} deep")));
        }
        let mut entries = Vec::new();
        loop {
            self.skip_blanks();
            if self.rest.is_empty() || self.rest.starts_with('}') {
                entries.shrink_to_fit();
                return Ok(Section { entries });
            }
            let key = self.scalar()?;
            let value = self.value(depth)?;
            entries.push(Entry { key, value });
        }
    }

    /// Reads what follows a key.
    fn value(&mut self, depth: usize) -> io::Result<Value<'a>> {
        if self.take('{') {
            let section = self.section(depth + 1)?;
            self.require('}')?;
            return Ok(Value::Section(section));
        }
        self.require('=')?;
        if !self.take('[') {
            return self.scalar().map(Value::Scalar);
        }
        let mut items = Vec::new();
        while !self.take(']') {
            items.push(self.scalar()?);
            self.take(',');
        }
        Ok(Value::List(items))
    }

    /// Reads a key, a number or a string.
    fn scalar(&mut self) -> io::Result<&'a str> {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(invalid("the text has too many keys and values"));
        }
        if self.take('"') {
            return self.rest_of_string();
        }
        let ends_word = |byte: u8| byte.is_ascii_whitespace() || b"#={}[],\"".contains(&byte);
        let len = self.rest.bytes().position(ends_word).unwrap_or(self.rest.len());
        if len == 0 {
            return Err(invalid("the text lacks a key or a value"));
        }
        let (word, rest) = self.rest.split_at(len);
        self.rest = rest;
        Ok(word)
    }

    fn rest_of_string(&mut self) -> io::Result<&'a str> {
        let mut is_escaped = false;
        for (index, byte) in self.rest.bytes().enumerate() {
            if byte == b'"' && !is_escaped {
                let string = &self.rest[..index];
                self.rest = &self.rest[index + 1..];
                return Ok(string);
            }
            is_escaped = byte == b'\\' && !is_escaped;
        }
        Err(invalid("a string in the text does not end"))
    }

    /// Moves past `symbol`, if that comes next.
    fn take(&mut self, symbol: char) -> bool {
        self.skip_blanks();
        let Some(rest) = self.rest.strip_prefix(symbol) else { return false };
        self.rest = rest;
        true
    }

    fn require(&mut self, symbol: char) -> io::Result<()> {
        if self.take(symbol) { Ok(()) } else { Err(invalid(format!("the text lacks a {symbol}"))) }
    }

    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_ascii_start();
        while self.rest.starts_with('#') {
            let line_len = self.rest.find('\n').unwrap_or(self.rest.len());
            self.rest = self.rest[line_len..].trim_ascii_start();
        }
    }
}
