//! libyaml's events, for just the text that PyYAML's own scanner takes.
//!
//! The two began as one design, and differ over tabs and over a few marks inside brackets.

use crate::LineError;
use crate::events::{Event, Kind, Parser};
use crate::reader::{MAX_DEPTH, MAX_WEIGHT, NODE_WEIGHT, TOO_DEEP, TOO_HEAVY};

/// To PyYAML a tab is never white space. It is content in quotes, blocks and comments, and an error
/// elsewhere. So libyaml is shown this character for private use in its place.
const TAB: char = '\u{10fffd}';
const TAB_PROBLEM: &str = "a tab is outside quotes; use spaces, not tabs";
/// Each costs one more reading of the text.
const MAX_TIGHT_COLONS: usize = 64;

/// All the events of `text`.
pub fn events(text: &str) -> Result<Vec<Event>, LineError> {
    let mut shown = hide_tabs(text.strip_prefix('\u{feff}').unwrap_or(text));
    // Joining files leaves these. PyYAML takes one for a part of the key, which then goes unused.
    if let Some(index) = shown.lines().position(|line| line.starts_with('\u{feff}')) {
        return Err(LineError(index + 1, "a byte order mark starts the line; remove it".into()));
    }
    let mut tight_colons = 0;
    loop {
        let mut parser = Parser::new(&shown);
        let error = match read_all(&mut parser, &shown) {
            Ok(events) => return Ok(events),
            Err(error) => error,
        };
        let offset = parser.failed_at();
        drop(parser);
        // PyYAML takes `{a:[b]}` and `[a:]` as if a space followed the colon.
        let is_tight_colon = error.1.contains("found unexpected ':'")
            && shown.get(offset..).is_some_and(|rest| rest.starts_with(':'))
            && !shown[offset..].starts_with(":?");
        if !is_tight_colon || tight_colons == MAX_TIGHT_COLONS {
            return Err(with_advice_on_tabs(error, &shown));
        }
        shown.insert(offset + 1, ' ');
        tight_colons += 1;
    }
}

/// A tab after a backslash stays, since in double quotes that is an escape.
fn hide_tabs(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let is_hidden = c == '\t' && !shown.ends_with('\\');
        shown.push(if is_hidden { TAB } else { c });
    }
    shown
}

fn with_advice_on_tabs(LineError(line, problem): LineError, shown: &str) -> LineError {
    let text = shown.lines().nth(line - 1).unwrap_or_default();
    if text.contains(TAB) && problem != TAB_PROBLEM {
        return LineError(line, format!("{problem}; use spaces, not tabs"));
    }
    LineError(line, problem)
}

fn read_all(parser: &mut Parser, shown: &str) -> Result<Vec<Event>, LineError> {
    let mut events = Vec::new();
    // For each list or map that is open, whether it is in brackets.
    let mut open = Vec::new();
    loop {
        let mut event = parser.next()?;
        match &event.kind {
            Kind::StreamEnd => return Ok(events),
            Kind::ListStart | Kind::MapStart => open.push(event.is_flow),
            Kind::Other => drop(open.pop()),
            Kind::Scalar { .. } => check_scalar(&event, shown, open.last() == Some(&true))?,
            Kind::DocumentStart | Kind::Alias(_) => {}
        }
        if open.len() > MAX_DEPTH {
            return Err(LineError(event.line, TOO_DEEP.into()));
        }
        if events.len() > 2 * MAX_WEIGHT / NODE_WEIGHT {
            return Err(LineError(event.line, TOO_HEAVY.into()));
        }
        if let Kind::Scalar { text, .. } = &mut event.kind {
            *text = text.replace(TAB, "\t");
        }
        events.push(event);
    }
}

/// Refuses the scalars that only libyaml takes.
fn check_scalar(event: &Event, shown: &str, is_in_brackets: bool) -> Result<(), LineError> {
    let Kind::Scalar { text, tag, unquoted } = &event.kind else { return Ok(()) };
    let source = shown.get(event.span.clone()).unwrap_or_default();
    let after = shown.get(event.span.end..).unwrap_or_default();
    let fail = |offset: usize, problem: &str| {
        Err(LineError(event.line + source[..offset].matches('\n').count(), problem.into()))
    };
    if !unquoted {
        let is_property = |word: &&str| word.starts_with(['!', '&']);
        let first = source.split_whitespace().find(|word| !is_property(word)).unwrap_or_default();
        if first.starts_with(['|', '>']) && first.contains('#') {
            return fail(0, "a comment touches the | or >; put a space before the #");
        }
    } else if text.contains([TAB, '\t']) || after.starts_with('\t') {
        return fail(source.find([TAB, '\t']).unwrap_or(source.len()), TAB_PROBLEM);
    } else if is_in_brackets && text.contains('?') {
        let offset = source.find('?').unwrap_or(0);
        return fail(offset, "text in brackets has a question mark; put that text in quotes");
    } else if tag.is_some() && text.is_empty() && after.starts_with(',') {
        // PyYAML takes the comma for a part of the tag, unless an anchor is between them.
        if source.split_whitespace().next_back().is_some_and(|word| word.starts_with('!')) {
            return fail(0, super::types::UNKNOWN_TAG);
        }
    }
    Ok(())
}
