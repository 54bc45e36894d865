//! Writing YAML as go-yaml does: with libyaml's emitter, and YAML 1.1's idea of what needs quotes.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use anyhow::ensure;
use serde_json::Value as Json;
use unsafe_libyaml::{
    YAML_BLOCK_MAPPING_STYLE, YAML_BLOCK_SEQUENCE_STYLE, YAML_DOUBLE_QUOTED_SCALAR_STYLE,
    YAML_LITERAL_SCALAR_STYLE, YAML_PLAIN_SCALAR_STYLE, YAML_UTF8_ENCODING,
    yaml_document_end_event_initialize, yaml_document_start_event_initialize, yaml_emitter_delete,
    yaml_emitter_emit, yaml_emitter_initialize, yaml_emitter_set_output, yaml_emitter_set_unicode,
    yaml_emitter_set_width, yaml_emitter_t, yaml_event_t, yaml_mapping_end_event_initialize,
    yaml_mapping_start_event_initialize, yaml_scalar_event_initialize, yaml_scalar_style_t,
    yaml_sequence_end_event_initialize, yaml_sequence_start_event_initialize,
    yaml_stream_start_event_initialize,
};

/// What becomes of long lines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Width {
    /// They are folded at 80 columns, as by Kubernetes' library.
    Folded,
    /// They stay whole.
    Unlimited,
}

/// `json` as a YAML document, in which text stays text for readers of YAML 1.1 too (`yes`, `0600`).
pub fn to_go_string(json: &Json, width: Width) -> anyhow::Result<String> {
    let mut steps = vec![Step::StreamStart, Step::DocumentStart];
    flatten(json, &mut steps);
    steps.push(Step::DocumentEnd);
    let mut written = Vec::<u8>::new();
    let mut emitter = MaybeUninit::<yaml_emitter_t>::uninit();
    let emitter = emitter.as_mut_ptr();
    // SAFETY: the emitter is set up before use and deleted after it, and neither it nor `written`
    // moves or is touched in between.
    let is_done = unsafe {
        let _ = yaml_emitter_initialize(emitter);
        yaml_emitter_set_output(emitter, append, (&raw mut written).cast());
        yaml_emitter_set_unicode(emitter, true);
        yaml_emitter_set_width(emitter, if width == Width::Folded { 80 } else { -1 });
        let is_done = steps.iter().all(|step| emit(emitter, step));
        yaml_emitter_delete(emitter);
        is_done
    };
    ensure!(is_done, "cannot write YAML");
    Ok(String::from_utf8(written)?)
}

enum Step {
    StreamStart,
    DocumentStart,
    DocumentEnd,
    ListStart,
    ListEnd,
    MapStart,
    MapEnd,
    Scalar(String, yaml_scalar_style_t),
}

fn flatten(json: &Json, steps: &mut Vec<Step>) {
    match json {
        Json::Array(items) => {
            steps.push(Step::ListStart);
            items.iter().for_each(|item| flatten(item, steps));
            steps.push(Step::ListEnd);
        }
        Json::Object(pairs) => {
            steps.push(Step::MapStart);
            for (key, value) in pairs {
                steps.push(text(key));
                flatten(value, steps);
            }
            steps.push(Step::MapEnd);
        }
        Json::String(string) => steps.push(text(string)),
        other => steps.push(Step::Scalar(other.to_string(), YAML_PLAIN_SCALAR_STYLE)),
    }
}

/// The emitter itself falls back to quotes where a style cannot hold the text.
fn text(text: &str) -> Step {
    let style = match text {
        _ if text.contains('\n') => YAML_LITERAL_SCALAR_STYLE,
        _ if has_another_type(text) => YAML_DOUBLE_QUOTED_SCALAR_STYLE,
        _ => YAML_PLAIN_SCALAR_STYLE,
    };
    Step::Scalar(text.to_owned(), style)
}

/// Whether it would be read as something other than text if it had no quotes.
fn has_another_type(text: &str) -> bool {
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).replace('_', "");
    let is_sixtieth =
        |part: &str| is_digits(part) && (part.len() == 1 || part.len() == 2 && part < "60");
    let is_base_60 = unsigned.split('.').next().and_then(|it| it.split_once(':'));
    let is_base_60 = is_base_60
        .is_some_and(|(first, rest)| is_digits(first) && rest.split(':').all(is_sixtieth));
    let date: Vec<_> = text.split(['T', 't', ' ']).next().unwrap_or(text).splitn(3, '-').collect();
    let is_date = date.len() == 3
        && date[0].len() == 4
        && date.iter().all(|part| is_digits(part))
        && matches!([date[1], date[2]].map(str::parse), [Ok(1..=12u8), Ok(1..=31)]);
    let is_special = text == "<<" || [".inf", ".nan"].contains(&&*unsigned.to_lowercase());
    let is_number = !text.starts_with('_') && unsigned.parse().is_ok_and(f64::is_finite);
    is_base_60
        || is_date
        || is_special
        || is_number
        || !crate::Node::plain_scalar(text).to_json().is_string()
}

/// # Safety
///
/// `emitter` is set up.
unsafe fn emit(emitter: *mut yaml_emitter_t, step: &Step) -> bool {
    let mut event = MaybeUninit::<yaml_event_t>::uninit();
    let event = event.as_mut_ptr();
    // SAFETY: the event is emitted only once it is set up, which copies the text. The emitter then
    // owns it.
    unsafe {
        let made = match step {
            Step::StreamStart => yaml_stream_start_event_initialize(event, YAML_UTF8_ENCODING),
            Step::DocumentStart => yaml_document_start_event_initialize(
                event,
                null_mut(),
                null_mut(),
                null_mut(),
                true,
            ),
            Step::DocumentEnd => yaml_document_end_event_initialize(event, true),
            Step::ListStart => yaml_sequence_start_event_initialize(
                event,
                null(),
                null(),
                true,
                YAML_BLOCK_SEQUENCE_STYLE,
            ),
            Step::ListEnd => yaml_sequence_end_event_initialize(event),
            Step::MapStart => yaml_mapping_start_event_initialize(
                event,
                null(),
                null(),
                true,
                YAML_BLOCK_MAPPING_STYLE,
            ),
            Step::MapEnd => yaml_mapping_end_event_initialize(event),
            Step::Scalar(text, style) => {
                let Ok(length) = text.len().try_into() else { return false };
                yaml_scalar_event_initialize(
                    event,
                    null(),
                    null(),
                    text.as_ptr(),
                    length,
                    true,
                    true,
                    *style,
                )
            }
        };
        made.ok && yaml_emitter_emit(emitter, event).ok
    }
}

/// # Safety
///
/// `written` is a `Vec<u8>`, and `bytes` has `length` of them.
unsafe fn append(written: *mut c_void, bytes: *mut u8, length: u64) -> i32 {
    // SAFETY: as the caller promises.
    unsafe {
        (*written.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(bytes, length as usize))
    };
    1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_read_back_as_it_was() {
        let pieces = [
            "y", "0", "6", ".", ":", " ", "\n", "\t", "#", "'", "\"", "\\", "-", "~", "é",
            "\u{85}", "\0", "<<", "{", "e",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..3000 {
            let text: String =
                (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let json = serde_json::json!({&text: [&text, 1, null]});
            let written = to_go_string(&json, Width::Folded).unwrap();
            assert_eq!(crate::parse(&written).unwrap()[0].to_json(), json, "{written}");
        }
    }
}
