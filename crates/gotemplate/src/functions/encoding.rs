//! Sprig's encodings and checksums.

use data_encoding::{BASE32, BASE64, Encoding, HEXLOWER};
use ring::digest::{self, Algorithm};

use super::{Function, refuse, text};
use crate::MapType;
use crate::{ErrorKind, Result, Value, json, room_to_parse, utf8};

pub const FUNCTIONS: &[Function] = &[
    ("b64enc", "s", |a| text(BASE64.encode(a.text(0).as_bytes()))),
    ("b32enc", "s", |a| text(BASE32.encode(a.text(0).as_bytes()))),
    ("b64dec", "s", |a| decode(&BASE64, "base64", a.text(0))),
    ("b32dec", "s", |a| decode(&BASE32, "base32", a.text(0))),
    ("sha1sum", "s", |a| sum(&digest::SHA1_FOR_LEGACY_USE_ONLY, a.text(0))),
    ("sha256sum", "s", |a| sum(&digest::SHA256, a.text(0))),
    ("sha512sum", "s", |a| sum(&digest::SHA512, a.text(0))),
    ("adler32sum", "s", |a| {
        let step = |(low, high): (u32, u32), byte| {
            let low = (low + u32::from(byte)) % 65521;
            (low, (high + low) % 65521)
        };
        let (low, high) = a.text(0).bytes().fold((1, 0), step);
        text((high << 16 | low).to_string())
    }),
    ("toJson mustToJson", "a", |a| text(escape(json::encode(&a[0]).to_string(), "<>&"))),
    ("toPrettyJson mustToPrettyJson", "a", |a| {
        text(escape(format!("{:#}", json::encode(&a[0])), "<>&"))
    }),
    ("toRawJson mustToRawJson", "a", |a| text(escape(json::encode(&a[0]).to_string(), ""))),
    ("fromJson", "s", |a| from_json(room_to_parse(a.text(0))?).or(Ok(Value::Nil))),
    ("mustFromJson", "s", |a| from_json(room_to_parse(a.text(0))?)),
];

/// Sprig does not fail on bad input: the error's text is the result.
fn decode(encoding: &Encoding, name: &str, source: &str) -> Result<Value> {
    let mut lenient = encoding.specification();
    lenient.ignore.push_str("\r\n");
    lenient.check_trailing_bits = false;
    let is_foreign = |c| !lenient.symbols.contains(c) && !"=\r\n".contains(c);
    match lenient.encoding().as_ref().unwrap_or(encoding).decode(source.as_bytes()) {
        Ok(bytes) => text(utf8(bytes)?),
        Err(_) => {
            match source.find(is_foreign).filter(|at| !source[..*at].contains(['=', '\r', '\n'])) {
                Some(at) => text(format!("illegal {name} data at input byte {at}")),
                None => Err(ErrorKind::Limit.because(format!(
                    "the {name} is badly padded, so Sprig's result is an error's text"
                ))),
            }
        }
    }
}

fn sum(algorithm: &'static Algorithm, source: &str) -> Result<Value> {
    text(HEXLOWER.encode(digest::digest(algorithm, source.as_bytes()).as_ref()))
}

/// Go escapes more than JSON asks for. These characters can only be inside strings.
fn escape(json: String, marks: &str) -> String {
    let escaped = marks.chars().chain(['\u{2028}', '\u{2029}']);
    escaped.fold(json, |json, mark| json.replace(mark, &format!("\\u{:04x}", mark as u32)))
}

fn from_json(source: &str) -> Result<Value> {
    match serde_json::from_str(source) {
        Ok(parsed) => Ok(json::decode(&parsed, MapType::Any)),
        Err(error) => refuse(format!("the text is not JSON: {error}")),
    }
}
