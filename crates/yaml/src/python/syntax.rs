//! libyaml's events, for just the text that PyYAML's own scanner takes.
//!
//! The two began as one design, and differ over tabs and over a few marks inside brackets. So the
//! text is adjusted before libyaml sees it, and its scalars are checked afterwards.

use super::types::UNKNOWN_TAG;
use crate::builder::{MAX_DEPTH, MAX_NODES, TOO_DEEP, TOO_LARGE};
use crate::error::LineError;
use crate::events::{Event, EventKind, Parser, Scalar};

/// To PyYAML a tab is never white space. It is content in quotes, blocks and comments, and an error
/// elsewhere. So libyaml is shown this character for private use in its place.
const TAB_PLACEHOLDER: char = '\u{10fffd}';
const TAB_PROBLEM: &str = "a tab is outside quotes; use spaces, not tabs";
const BYTE_ORDER_MARK: char = '\u{feff}';
/// How many spaces may be inserted after colons. Each costs one more reading of the text.
const MAX_INSERTED_SPACES: usize = 64;
/// A node has at most two events: its start and its end.
const MAX_EVENTS: usize = 2 * MAX_NODES;

/// All the events of `text`.
pub fn events(text: &str) -> Result<Vec<Event>, LineError> {
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    // Joining files leaves these. PyYAML takes one for a part of the key, which then goes unused.
    if let Some(index) = text.lines().position(|line| line.starts_with(BYTE_ORDER_MARK)) {
        return Err(LineError::new(index + 1, "a byte order mark starts the line; remove it"));
    }
    let mut adjusted = replace_tabs(text);
    let mut inserted_spaces = 0;
    loop {
        let mut parser = Parser::new(&adjusted);
        let error = match read_all(&mut parser, &adjusted) {
            Ok(events) => return Ok(events),
            Err(error) => error,
        };
        let offset = parser.error_offset();
        drop(parser);

        // PyYAML takes `{a:[b]}` and `[a:]` as if a space followed the colon.
        let rest = adjusted.get(offset..).unwrap_or_default();
        let colon_lacks_space = error.problem().contains("found unexpected ':'")
            && rest.starts_with(':')
            && !rest.starts_with(":?");
        if !colon_lacks_space || inserted_spaces == MAX_INSERTED_SPACES {
            return Err(with_advice_on_tabs(error, &adjusted));
        }
        adjusted.insert(offset + 1, ' ');
        inserted_spaces += 1;
    }
}

/// Puts the placeholder for each tab, except after a backslash: in double quotes that is an escape.
fn replace_tabs(text: &str) -> String {
    let mut adjusted = String::with_capacity(text.len());
    for character in text.chars() {
        let is_replaced = character == '\t' && !adjusted.ends_with('\\');
        adjusted.push(if is_replaced { TAB_PLACEHOLDER } else { character });
    }
    adjusted
}

/// Points out a tab on the error's line, which libyaml has not seen as one.
fn with_advice_on_tabs(error: LineError, adjusted: &str) -> LineError {
    let line = adjusted.lines().nth(error.line() - 1).unwrap_or_default();
    if line.contains(TAB_PLACEHOLDER) && error.problem() != TAB_PROBLEM {
        return LineError::new(error.line(), format!("{}; use spaces, not tabs", error.problem()));
    }
    error
}

/// Reads and checks all events, and puts the tabs back into their scalars.
fn read_all(parser: &mut Parser, adjusted: &str) -> Result<Vec<Event>, LineError> {
    let mut events = Vec::new();
    // For each list or map that is open, whether it is in brackets.
    let mut open_collections = Vec::new();
    loop {
        let mut event = parser.next()?;
        match &mut event.kind {
            EventKind::StreamEnd => return Ok(events),
            EventKind::ListStart(collection) | EventKind::MapStart(collection) => {
                open_collections.push(collection.is_flow);
            }
            EventKind::CollectionEnd => {
                open_collections.pop();
            }
            EventKind::Scalar(scalar) => {
                let source = ScalarSource {
                    line: event.line,
                    text: adjusted.get(event.span.clone()).unwrap_or_default(),
                    text_after: adjusted.get(event.span.end..).unwrap_or_default(),
                    is_in_brackets: open_collections.last() == Some(&true),
                };
                source.check(scalar)?;
                scalar.text = scalar.text.replace(TAB_PLACEHOLDER, "\t");
            }
            _ => {}
        }
        if open_collections.len() > MAX_DEPTH {
            return Err(LineError::new(event.line, TOO_DEEP));
        }
        if events.len() > MAX_EVENTS {
            return Err(LineError::new(event.line, TOO_LARGE));
        }
        events.push(event);
    }
}

/// A scalar as it stands in the text.
struct ScalarSource<'a> {
    line: usize,
    /// With its anchor, tag and quotes.
    text: &'a str,
    /// All the rest of the text.
    text_after: &'a str,
    is_in_brackets: bool,
}

impl ScalarSource<'_> {
    /// Refuses the scalars that only libyaml takes.
    fn check(&self, scalar: &Scalar) -> Result<(), LineError> {
        if scalar.is_unquoted { self.check_unquoted(scalar) } else { self.check_block_header() }
    }

    fn check_block_header(&self) -> Result<(), LineError> {
        let is_tag_or_anchor = |word: &str| word.starts_with(['!', '&']);
        let mut words = self.text.split_whitespace();
        let header = words.find(|word| !is_tag_or_anchor(word)).unwrap_or_default();
        if header.starts_with(['|', '>']) && header.contains('#') {
            return Err(self.error_at(0, "a comment touches the | or >; put a space before the #"));
        }
        Ok(())
    }

    fn check_unquoted(&self, scalar: &Scalar) -> Result<(), LineError> {
        let tabs = [TAB_PLACEHOLDER, '\t'];
        if scalar.text.contains(tabs) || self.text_after.starts_with('\t') {
            let offset = self.text.find(tabs).unwrap_or(self.text.len());
            return Err(self.error_at(offset, TAB_PROBLEM));
        }
        if self.is_in_brackets && scalar.text.contains('?') {
            let offset = self.text.find('?').unwrap_or(0);
            let problem = "text in brackets has a question mark; put that text in quotes";
            return Err(self.error_at(offset, problem));
        }
        // In `[!!str, a]` PyYAML takes the comma for a part of the tag.
        let last_word = self.text.split_whitespace().next_back().unwrap_or_default();
        let ends_in_tag =
            scalar.tag.is_some() && scalar.text.is_empty() && last_word.starts_with('!');
        if ends_in_tag && self.text_after.starts_with(',') {
            return Err(self.error_at(0, UNKNOWN_TAG));
        }
        Ok(())
    }

    /// `problem`, at the line of a byte of this scalar.
    fn error_at(&self, offset: usize, problem: &str) -> LineError {
        let line_breaks = self.text[..offset].matches('\n').count();
        LineError::new(self.line + line_breaks, problem)
    }
}
