//! A safe wrapper around libyaml's emitter, of which go-yaml's is a port.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use anyhow::ensure;
use unsafe_libyaml::{self as sys, yaml_emitter_t, yaml_event_t};

/// Tells libyaml to leave out a tag, or the `---` and `...` around a document.
const IMPLICIT: bool = true;
/// libyaml's width for lines that are never folded.
const UNLIMITED_WIDTH: i32 = -1;
/// What an output handler returns to libyaml when it has succeeded.
const WRITE_SUCCEEDED: i32 = 1;

/// One thing to write.
pub enum OutputEvent {
    StreamStart,
    DocumentStart,
    DocumentEnd,
    ListStart,
    ListEnd,
    MapStart,
    MapEnd,
    Scalar(String, ScalarStyle),
}

/// How to write a scalar. libyaml falls back to quotes where a style cannot hold the text.
#[derive(Clone, Copy)]
pub enum ScalarStyle {
    Plain,
    DoubleQuoted,
    /// A `|` block.
    Literal,
}

/// The YAML for `events`. Lines are folded at `max_columns`, if that is given.
pub fn emit(events: &[OutputEvent], max_columns: Option<i32>) -> anyhow::Result<String> {
    let mut written = Vec::<u8>::new();
    let mut emitter = MaybeUninit::<yaml_emitter_t>::uninit();
    let emitter = emitter.as_mut_ptr();
    // SAFETY: the emitter is set up before use and deleted after it, and neither it nor `written`
    // moves or is touched in between.
    let succeeded = unsafe {
        let _ = sys::yaml_emitter_initialize(emitter);
        sys::yaml_emitter_set_output(emitter, append_to_vec, (&raw mut written).cast());
        // Without this, all that is not ASCII would be escaped.
        sys::yaml_emitter_set_unicode(emitter, true);
        sys::yaml_emitter_set_width(emitter, max_columns.unwrap_or(UNLIMITED_WIDTH));
        let succeeded = events.iter().all(|event| emit_event(emitter, event));
        sys::yaml_emitter_delete(emitter);
        succeeded
    };
    ensure!(succeeded, "cannot write YAML");
    Ok(String::from_utf8(written)?)
}

/// Writes one event, and tells whether that succeeded.
///
/// # Safety
///
/// `emitter` is set up.
unsafe fn emit_event(emitter: *mut yaml_emitter_t, event: &OutputEvent) -> bool {
    let mut raw = MaybeUninit::<yaml_event_t>::uninit();
    let raw = raw.as_mut_ptr();
    let no_anchor = null();
    let no_tag = null();
    // SAFETY: the event is emitted only once it is set up, which copies the text. The emitter then
    // owns it.
    unsafe {
        let status = match event {
            OutputEvent::StreamStart => {
                sys::yaml_stream_start_event_initialize(raw, sys::YAML_UTF8_ENCODING)
            }
            OutputEvent::DocumentStart => {
                // The null pointers stand for no `%YAML` and no `%TAG` directives.
                sys::yaml_document_start_event_initialize(
                    raw,
                    null_mut(),
                    null_mut(),
                    null_mut(),
                    IMPLICIT,
                )
            }
            OutputEvent::DocumentEnd => sys::yaml_document_end_event_initialize(raw, IMPLICIT),
            OutputEvent::ListStart => {
                let style = sys::YAML_BLOCK_SEQUENCE_STYLE;
                sys::yaml_sequence_start_event_initialize(raw, no_anchor, no_tag, IMPLICIT, style)
            }
            OutputEvent::ListEnd => sys::yaml_sequence_end_event_initialize(raw),
            OutputEvent::MapStart => {
                let style = sys::YAML_BLOCK_MAPPING_STYLE;
                sys::yaml_mapping_start_event_initialize(raw, no_anchor, no_tag, IMPLICIT, style)
            }
            OutputEvent::MapEnd => sys::yaml_mapping_end_event_initialize(raw),
            OutputEvent::Scalar(text, style) => {
                let Ok(length) = text.len().try_into() else { return false };
                let style = match style {
                    ScalarStyle::Plain => sys::YAML_PLAIN_SCALAR_STYLE,
                    ScalarStyle::DoubleQuoted => sys::YAML_DOUBLE_QUOTED_SCALAR_STYLE,
                    ScalarStyle::Literal => sys::YAML_LITERAL_SCALAR_STYLE,
                };
                // The tag is left out both without quotes and with them.
                sys::yaml_scalar_event_initialize(
                    raw,
                    no_anchor,
                    no_tag,
                    text.as_ptr(),
                    length,
                    IMPLICIT,
                    IMPLICIT,
                    style,
                )
            }
        };
        status.ok && sys::yaml_emitter_emit(emitter, raw).ok
    }
}

/// The emitter's output handler.
///
/// # Safety
///
/// `written` points to a `Vec<u8>`, and `bytes` to `length` bytes.
unsafe fn append_to_vec(written: *mut c_void, bytes: *mut u8, length: u64) -> i32 {
    // SAFETY: as the caller promises.
    unsafe {
        let written = &mut *written.cast::<Vec<u8>>();
        written.extend_from_slice(std::slice::from_raw_parts(bytes, length as usize));
    }
    WRITE_SUCCEEDED
}
