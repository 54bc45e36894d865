//! libyaml's events, with their lines.
//!
//! go-yaml is a port of libyaml, so the two accept the same text, which stricter parsers do not.
//! serde_yaml is built on it too, but hides positions and scalar styles.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ops::Range;

use super::LineError;

#[derive(Debug, PartialEq)]
pub enum Kind {
    DocumentStart,
    /// The anchor that it refers to.
    Alias(String),
    Scalar {
        text: String,
        tag: Option<String>,
        unquoted: bool,
    },
    ListStart,
    MapStart,
    StreamEnd,
    /// The stream's start, or the end of a document, list or map.
    Other,
}

pub struct Event {
    pub kind: Kind,
    pub anchor: Option<String>,
    /// Counted from 1.
    pub line: usize,
    /// Whether it is a scalar in a `|` block.
    pub is_literal: bool,
    /// Whether it starts a list or map in brackets.
    pub is_flow: bool,
    /// The tag of a list or map.
    pub collection_tag: Option<String>,
    /// Its bytes in the text, with its anchor and tag.
    pub span: Range<usize>,
}

pub struct Parser<'a> {
    /// Owned. It points into itself, so it must not move.
    raw: *mut unsafe_libyaml::yaml_parser_t,
    text: &'a str,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Self {
        let raw =
            Box::into_raw(Box::new(MaybeUninit::<unsafe_libyaml::yaml_parser_t>::uninit())).cast();
        // SAFETY: `raw` has room for a parser, whose set-up cannot fail, and `text` outlives it.
        unsafe {
            let _ = unsafe_libyaml::yaml_parser_initialize(raw);
            unsafe_libyaml::yaml_parser_set_input_string(raw, text.as_ptr(), text.len() as u64);
        }
        Self { raw, text }
    }

    pub fn next(&mut self) -> Result<Event, LineError> {
        let mut event = MaybeUninit::<unsafe_libyaml::yaml_event_t>::uninit();
        // SAFETY: the parser is set up. On success the event is too; only the union field that its
        // type names is read, and all is copied before the event is deleted.
        unsafe {
            if unsafe_libyaml::yaml_parser_parse(self.raw, event.as_mut_ptr()).fail {
                let state = &*self.raw;
                let context = string(state.context.cast()).unwrap_or("not valid YAML".into());
                let problem = string(state.problem.cast()).unwrap_or_default();
                // What was left open is noticed only further down.
                let is_open = context.contains("simple key") || problem.contains("end of stream");
                let line = match (is_open, state.problem_offset as usize) {
                    (true, _) => state.context_mark.line as usize,
                    (_, 0) => state.problem_mark.line as usize,
                    (_, offset) => self.text.bytes().take(offset).filter(|it| *it == b'\n').count(),
                };
                let near = self.text.lines().take(line + 1).skip(line.saturating_sub(2));
                let hint = near.filter_map(invisible_cause).last().unwrap_or_default();
                return Err(LineError(line + 1, format!("{context}: {problem}{hint}")));
            }
            let event = event.assume_init_mut();
            let data = &event.data;
            let (kind, anchor) = match event.type_ {
                unsafe_libyaml::YAML_DOCUMENT_START_EVENT => (Kind::DocumentStart, None),
                unsafe_libyaml::YAML_ALIAS_EVENT => {
                    (Kind::Alias(string(data.alias.anchor).unwrap_or_default()), None)
                }
                unsafe_libyaml::YAML_SCALAR_EVENT => {
                    let bytes =
                        std::slice::from_raw_parts(data.scalar.value, data.scalar.length as usize);
                    let (text, tag) =
                        (String::from_utf8_lossy(bytes).into(), string(data.scalar.tag));
                    let unquoted = data.scalar.style == unsafe_libyaml::YAML_PLAIN_SCALAR_STYLE;
                    (Kind::Scalar { text, tag, unquoted }, string(data.scalar.anchor))
                }
                unsafe_libyaml::YAML_SEQUENCE_START_EVENT => {
                    (Kind::ListStart, string(data.sequence_start.anchor))
                }
                unsafe_libyaml::YAML_MAPPING_START_EVENT => {
                    (Kind::MapStart, string(data.mapping_start.anchor))
                }
                unsafe_libyaml::YAML_STREAM_END_EVENT | unsafe_libyaml::YAML_NO_EVENT => {
                    (Kind::StreamEnd, None)
                }
                _ => (Kind::Other, None),
            };
            let line = event.start_mark.line as usize + 1;
            let is_literal = matches!(kind, Kind::Scalar { .. })
                && data.scalar.style == unsafe_libyaml::YAML_LITERAL_SCALAR_STYLE;
            let (is_flow, collection_tag) = match kind {
                Kind::ListStart => (
                    data.sequence_start.style == unsafe_libyaml::YAML_FLOW_SEQUENCE_STYLE,
                    string(data.sequence_start.tag),
                ),
                Kind::MapStart => (
                    data.mapping_start.style == unsafe_libyaml::YAML_FLOW_MAPPING_STYLE,
                    string(data.mapping_start.tag),
                ),
                _ => (false, None),
            };
            let span = event.start_mark.index as usize..event.end_mark.index as usize;
            unsafe_libyaml::yaml_event_delete(event);
            Ok(Event { kind, anchor, line, is_literal, is_flow, collection_tag, span })
        }
    }

    /// The offset in the text at which the scanner or parser last failed.
    pub fn failed_at(&self) -> usize {
        // SAFETY: the parser is set up, and nothing else refers to it.
        let state = unsafe { &*self.raw };
        state.problem_mark.index as usize
    }
}

/// What an editor may not show of a line at or just above an error.
fn invisible_cause(line: &str) -> Option<&'static str> {
    let content = line.trim_start_matches(' ');
    if content.starts_with('\t') {
        Some("; indent with spaces, not tabs")
    } else if content.starts_with('\u{a0}') || content.contains(":\u{a0}") {
        Some("; replace the no-break space with a plain one")
    } else if content.starts_with("//") {
        Some("; remove the // comment")
    } else {
        line.starts_with("```").then_some("; remove the Markdown fence")
    }
}

/// # Safety
///
/// `pointer` is null, or points to a NUL-terminated string.
unsafe fn string(pointer: *const u8) -> Option<String> {
    // SAFETY: as the caller promises.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer.cast()) }.to_string_lossy().into())
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: `raw` came from the box in `new`, and is not used again.
        unsafe {
            unsafe_libyaml::yaml_parser_delete(self.raw);
            drop(Box::from_raw(self.raw.cast::<MaybeUninit<unsafe_libyaml::yaml_parser_t>>()));
        }
    }
}
