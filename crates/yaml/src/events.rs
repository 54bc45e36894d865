//! A safe wrapper around libyaml's parser, which gives events with their lines.
//!
//! go-yaml is a port of libyaml, so the two accept the same text, which stricter parsers do not.
//! serde_yaml is built on it too, but hides positions and scalar styles.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ops::Range;

use unsafe_libyaml::{self as sys, yaml_event_t, yaml_parser_t};

use crate::error::LineError;

/// One step of the parser through the text.
pub struct Event {
    pub kind: EventKind,
    /// The `&anchor` of the scalar, list or map.
    pub anchor: Option<String>,
    /// Counted from 1.
    pub line: usize,
    /// Whether it is a scalar in a `|` block.
    pub is_literal: bool,
    /// Its bytes in the text, with its anchor and tag.
    pub span: Range<usize>,
}

pub enum EventKind {
    StreamStart,
    StreamEnd,
    DocumentStart,
    DocumentEnd,
    /// With the anchor that it refers to.
    Alias(String),
    Scalar(Scalar),
    ListStart(Collection),
    MapStart(Collection),
    /// The end of a list or map.
    CollectionEnd,
}

pub struct Scalar {
    /// Without quotes and escapes.
    pub text: String,
    pub tag: Option<String>,
    /// Whether it is neither in quotes nor a `|` or `>` block.
    pub is_unquoted: bool,
}

/// How a list or map is written.
pub struct Collection {
    pub tag: Option<String>,
    /// Whether it is in brackets.
    pub is_flow: bool,
}

pub struct Parser<'a> {
    /// Owned. It points into itself, so it must not move.
    raw: *mut yaml_parser_t,
    text: &'a str,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Self {
        let memory = Box::new(MaybeUninit::<yaml_parser_t>::uninit());
        let raw = Box::into_raw(memory).cast();
        // SAFETY: `raw` has room for a parser, whose set-up cannot fail, and `text` outlives it.
        unsafe {
            let _ = sys::yaml_parser_initialize(raw);
            sys::yaml_parser_set_input_string(raw, text.as_ptr(), text.len() as u64);
        }
        Self { raw, text }
    }

    /// The next event. After the end of the text it keeps giving [`EventKind::StreamEnd`].
    pub fn next(&mut self) -> Result<Event, LineError> {
        let mut raw_event = MaybeUninit::<yaml_event_t>::uninit();
        // SAFETY: the parser is set up, and `raw_event` has room for an event.
        let status = unsafe { sys::yaml_parser_parse(self.raw, raw_event.as_mut_ptr()) };
        if status.fail {
            return Err(self.last_error());
        }
        // SAFETY: the parser has filled in the event, and all is copied before it is deleted.
        unsafe {
            let raw_event = raw_event.assume_init_mut();
            let event = copy_event(raw_event);
            sys::yaml_event_delete(raw_event);
            Ok(event)
        }
    }

    /// The offset in the text at which the scanner or parser last failed.
    pub fn error_offset(&self) -> usize {
        self.state().problem_mark.index as usize
    }

    fn state(&self) -> &yaml_parser_t {
        // SAFETY: the parser is set up, and is changed only through `&mut self`.
        unsafe { &*self.raw }
    }

    /// Why the last call of [`Self::next`] failed.
    fn last_error(&self) -> LineError {
        let state = self.state();
        // SAFETY: libyaml leaves this null, or points it at a constant string.
        let context = unsafe { copy_string(state.context.cast()) };
        let context = context.unwrap_or("not valid YAML".into());
        // SAFETY: the same.
        let problem = unsafe { copy_string(state.problem.cast()) }.unwrap_or_default();

        let is_left_open = context.contains("simple key") || problem.contains("end of stream");
        let line_index = if is_left_open {
            // An open key or quote is noticed only further down. The context is where it began.
            state.context_mark.line as usize
        } else if state.problem_offset == 0 {
            state.problem_mark.line as usize
        } else {
            // For a character that YAML forbids, libyaml gives an offset and no line.
            let bytes_before = self.text.bytes().take(state.problem_offset as usize);
            bytes_before.filter(|byte| *byte == b'\n').count()
        };

        // The cause may be on that line, or on one of the two above it.
        let nearby_lines =
            self.text.lines().take(line_index + 1).skip(line_index.saturating_sub(2));
        let advice = nearby_lines.filter_map(advice_for_line).last().unwrap_or_default();
        LineError::new(line_index + 1, format!("{context}: {problem}{advice}"))
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: `raw` came from the box in `new`, and is not used again.
        unsafe {
            sys::yaml_parser_delete(self.raw);
            drop(Box::from_raw(self.raw.cast::<MaybeUninit<yaml_parser_t>>()));
        }
    }
}

/// The end of an error's message, if `line` has one of the slips that pasting text brings.
fn advice_for_line(line: &str) -> Option<&'static str> {
    let content = line.trim_start_matches(' ');
    if content.starts_with('\t') {
        Some("; indent with spaces, not tabs")
    } else if content.starts_with('\u{a0}') || content.contains(":\u{a0}") {
        Some("; replace the no-break space with a plain one")
    } else if content.starts_with("//") {
        Some("; remove the // comment")
    } else if line.starts_with("```") {
        Some("; remove the Markdown fence")
    } else {
        None
    }
}

/// # Safety
///
/// `raw` has been filled in by the parser, and not yet deleted.
unsafe fn copy_event(raw: &yaml_event_t) -> Event {
    let mut anchor = None;
    let mut is_literal = false;
    // SAFETY: only the field of the union that the event's type names is read. Its pointers are
    // valid until the event is deleted.
    let kind = unsafe {
        match raw.type_ {
            sys::YAML_STREAM_START_EVENT => EventKind::StreamStart,
            sys::YAML_DOCUMENT_START_EVENT => EventKind::DocumentStart,
            sys::YAML_DOCUMENT_END_EVENT => EventKind::DocumentEnd,
            sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT => EventKind::CollectionEnd,
            sys::YAML_ALIAS_EVENT => {
                EventKind::Alias(copy_string(raw.data.alias.anchor).unwrap_or_default())
            }
            sys::YAML_SCALAR_EVENT => {
                let scalar = &raw.data.scalar;
                anchor = copy_string(scalar.anchor);
                is_literal = scalar.style == sys::YAML_LITERAL_SCALAR_STYLE;
                // The text may hold NULs, so it is read by its length.
                let bytes = std::slice::from_raw_parts(scalar.value, scalar.length as usize);
                EventKind::Scalar(Scalar {
                    text: String::from_utf8_lossy(bytes).into_owned(),
                    tag: copy_string(scalar.tag),
                    is_unquoted: scalar.style == sys::YAML_PLAIN_SCALAR_STYLE,
                })
            }
            sys::YAML_SEQUENCE_START_EVENT => {
                let list = &raw.data.sequence_start;
                anchor = copy_string(list.anchor);
                EventKind::ListStart(Collection {
                    tag: copy_string(list.tag),
                    is_flow: list.style == sys::YAML_FLOW_SEQUENCE_STYLE,
                })
            }
            sys::YAML_MAPPING_START_EVENT => {
                let map = &raw.data.mapping_start;
                anchor = copy_string(map.anchor);
                EventKind::MapStart(Collection {
                    tag: copy_string(map.tag),
                    is_flow: map.style == sys::YAML_FLOW_MAPPING_STYLE,
                })
            }
            // The end of the stream, or the empty event that libyaml gives after it.
            _ => EventKind::StreamEnd,
        }
    };
    Event {
        kind,
        anchor,
        line: raw.start_mark.line as usize + 1,
        is_literal,
        span: raw.start_mark.index as usize..raw.end_mark.index as usize,
    }
}

/// # Safety
///
/// `pointer` is null, or points to a NUL-terminated string.
unsafe fn copy_string(pointer: *const u8) -> Option<String> {
    if pointer.is_null() {
        return None;
    }
    // SAFETY: as the caller promises.
    let text = unsafe { CStr::from_ptr(pointer.cast()) };
    Some(text.to_string_lossy().into_owned())
}
