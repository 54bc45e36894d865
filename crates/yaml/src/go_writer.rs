//! Writing YAML as go-yaml does, with YAML 1.1's idea of what needs quotes.

use serde_json::Value as Json;

use crate::emitter::{self, OutputEvent, ScalarStyle};
use crate::scalar;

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
    let mut events = vec![OutputEvent::StreamStart, OutputEvent::DocumentStart];
    append_events(json, &mut events);
    events.push(OutputEvent::DocumentEnd);
    let max_columns = match width {
        Width::Folded => Some(80),
        Width::Unlimited => None,
    };
    emitter::emit(&events, max_columns)
}

fn append_events(json: &Json, events: &mut Vec<OutputEvent>) {
    match json {
        Json::Array(items) => {
            events.push(OutputEvent::ListStart);
            for item in items {
                append_events(item, events);
            }
            events.push(OutputEvent::ListEnd);
        }
        Json::Object(pairs) => {
            events.push(OutputEvent::MapStart);
            for (key, value) in pairs {
                events.push(text_event(key));
                append_events(value, events);
            }
            events.push(OutputEvent::MapEnd);
        }
        Json::String(text) => events.push(text_event(text)),
        // Null, booleans and numbers are spelt as in JSON.
        other => events.push(OutputEvent::Scalar(other.to_string(), ScalarStyle::Plain)),
    }
}

fn text_event(text: &str) -> OutputEvent {
    let style = if text.contains('\n') {
        ScalarStyle::Literal
    } else if needs_quotes(text) {
        ScalarStyle::DoubleQuoted
    } else {
        ScalarStyle::Plain
    };
    OutputEvent::Scalar(text.to_owned(), style)
}

/// Whether some reader would take it for something other than text if it had no quotes.
fn needs_quotes(text: &str) -> bool {
    let is_merge_key = text == "<<";
    is_merge_key || !scalar::to_json(text).is_string() || is_number(text) || is_date(text)
}

/// Whether it is a number in YAML 1.1, which has more spellings for one than JSON has values.
fn is_number(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).replace('_', "");
    let is_decimal = !text.starts_with('_') && scalar::float(&unsigned).is_some();
    let is_not_finite = matches!(unsigned.to_lowercase().as_str(), ".inf" | ".nan");
    is_decimal || is_not_finite || is_base_60(&unsigned)
}

/// Such as `1:30:05.5`, or a MAC address with no letters and no byte above 59.
fn is_base_60(unsigned: &str) -> bool {
    let whole_part = unsigned.split('.').next().unwrap_or_default();
    let Some((first, others)) = whole_part.split_once(':') else { return false };
    let is_below_60 =
        |part: &str| is_digits(part) && (part.len() == 1 || (part.len() == 2 && part < "60"));
    is_digits(first) && others.split(':').all(is_below_60)
}

/// Whether it starts with a date such as `2001-1-31`, which a time may follow.
fn is_date(text: &str) -> bool {
    let date = text.split(['T', 't', ' ']).next().unwrap_or_default();
    let parts: Vec<_> = date.splitn(3, '-').collect();
    let [year, month, day] = parts[..] else { return false };
    parts.iter().all(|part| is_digits(part))
        && year.len() == 4
        && matches!(month.parse::<u8>(), Ok(1..=12))
        && matches!(day.parse::<u8>(), Ok(1..=31))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reader::parse;

    #[test]
    fn any_text_is_read_back_as_it_was() {
        let pieces = [
            "y", "0", "6", ".", ":", " ", "\n", "\t", "#", "'", "\"", "\\", "-", "~", "é",
            "\u{85}", "\0", "<<", "{", "e",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..3000 {
            let length = random.usize(..6);
            let text: String = (0..length).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let json = serde_json::json!({&text: [&text, 1, null]});
            let written = to_go_string(&json, Width::Folded).unwrap();
            assert_eq!(parse(&written).unwrap()[0].to_json(), json, "{written}");
        }
    }

    #[test]
    fn text_that_yaml_1_1_would_give_another_type_is_quoted() {
        for text in ["yes", "0600", "1_0.5", "-.inf", "52:54:00:12:34:56", "2001-1-31", "<<"] {
            let written = to_go_string(&text.into(), Width::Folded).unwrap();
            assert_eq!(written, format!("\"{text}\"\n"));
        }
    }
}
