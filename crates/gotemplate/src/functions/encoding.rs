//! Sprig's encodings and checksums.

use data_encoding::{BASE32, BASE64, Encoding, HEXLOWER};
use ring::digest::{self, Algorithm, SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512};

use super::arguments::Arguments;
use super::arguments::Parameter::{Any, Text};
use super::function::Function;
use crate::error::{ErrorKind, Result};
use crate::json;
use crate::limits::{check_parse_length, utf8};
use crate::map_type::MapType;
use crate::value::Value;

const ADLER32_MODULUS: u32 = 65521;

/// Go escapes these in JSON unless it is told not to, so that the JSON is safe inside HTML.
const HTML_CHARACTERS: &[char] = &['<', '>', '&'];
/// Go always escapes these in JSON, since they end a line in JavaScript.
const LINE_SEPARATORS: &[char] = &['\u{2028}', '\u{2029}'];

pub const FUNCTIONS: &[Function] = &[
    Function::new(&["b64enc"], &[Text], |args| Ok(BASE64.encode(args.text(0).as_bytes()).into())),
    Function::new(&["b32enc"], &[Text], |args| Ok(BASE32.encode(args.text(0).as_bytes()).into())),
    Function::new(&["b64dec"], &[Text], |args| decode(&BASE64, "base64", args.text(0))),
    Function::new(&["b32dec"], &[Text], |args| decode(&BASE32, "base32", args.text(0))),
    Function::new(&["sha1sum"], &[Text], |args| {
        Ok(hex_digest(&SHA1_FOR_LEGACY_USE_ONLY, args.text(0)))
    }),
    Function::new(&["sha256sum"], &[Text], |args| Ok(hex_digest(&SHA256, args.text(0)))),
    Function::new(&["sha512sum"], &[Text], |args| Ok(hex_digest(&SHA512, args.text(0)))),
    Function::new(&["adler32sum"], &[Text], |args| Ok(adler32(args.text(0)).to_string().into())),
    Function::new(&["toJson", "mustToJson"], &[Any], to_json),
    Function::new(&["toPrettyJson", "mustToPrettyJson"], &[Any], to_pretty_json),
    Function::new(&["toRawJson", "mustToRawJson"], &[Any], to_raw_json),
    Function::new(&["fromJson"], &[Text], from_json),
    Function::new(&["mustFromJson"], &[Text], must_from_json),
];

/// Sprig does not fail on bad input: the text of Go's error is the result.
fn decode(encoding: &Encoding, name: &str, encoded: &str) -> Result<Value> {
    // Go skips line breaks, and does not mind what the unused bits of the last digit are.
    let mut specification = encoding.specification();
    specification.ignore.push_str("\r\n");
    specification.check_trailing_bits = false;
    let lenient = specification.encoding().unwrap_or_else(|_| encoding.clone());
    if let Ok(bytes) = lenient.decode(encoded.as_bytes()) {
        return Ok(utf8(bytes)?.into());
    }

    // Go's error names an offset. That is imitated only where it is plain: at an illegal character
    // with no padding or line break before it.
    let padding_and_breaks = ['=', '\r', '\n'];
    if let Some(offset) = encoded.find(|character| !specification.symbols.contains(character))
        && !encoded[offset..].starts_with(padding_and_breaks)
    {
        return Ok(format!("illegal {name} data at input byte {offset}").into());
    }
    let message = format!("the {name} is badly padded, so Sprig's result is an error's text");
    Err(ErrorKind::Limit.error(message))
}

fn hex_digest(algorithm: &'static Algorithm, text: &str) -> Value {
    let digest = digest::digest(algorithm, text.as_bytes());
    HEXLOWER.encode(digest.as_ref()).into()
}

fn adler32(text: &str) -> u32 {
    let mut low = 1;
    let mut high = 0;
    for byte in text.bytes() {
        low = (low + u32::from(byte)) % ADLER32_MODULUS;
        high = (high + low) % ADLER32_MODULUS;
    }
    (high << 16) | low
}

fn to_json(args: &Arguments) -> Result<Value> {
    let compact = json::encode(&args[0]).to_string();
    Ok(escape_in_json(compact, HTML_CHARACTERS).into())
}

fn to_pretty_json(args: &Arguments) -> Result<Value> {
    let indented = format!("{:#}", json::encode(&args[0]));
    Ok(escape_in_json(indented, HTML_CHARACTERS).into())
}

fn to_raw_json(args: &Arguments) -> Result<Value> {
    let compact = json::encode(&args[0]).to_string();
    Ok(escape_in_json(compact, &[]).into())
}

/// Writes `characters` and the line separators as `\u` escapes. In JSON they can only be inside
/// strings, so it is safe to replace them everywhere.
fn escape_in_json(mut json: String, characters: &[char]) -> String {
    for &character in characters.iter().chain(LINE_SEPARATORS) {
        json = json.replace(character, &format!("\\u{:04x}", u32::from(character)));
    }
    json
}

/// Sprig gives nil for text that is not JSON.
fn from_json(args: &Arguments) -> Result<Value> {
    match must_from_json(args) {
        Err(error) if error.kind == ErrorKind::Data => Ok(Value::Nil),
        result => result,
    }
}

fn must_from_json(args: &Arguments) -> Result<Value> {
    let text = args.text(0);
    check_parse_length(text)?;
    match serde_json::from_str(text) {
        Ok(parsed) => Ok(json::decode(&parsed, MapType::Any)),
        Err(error) => Err(ErrorKind::Data.error(format!("the text is not JSON: {error}"))),
    }
}
