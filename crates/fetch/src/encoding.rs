//! Content-Encoding, which some servers apply although every request asks for none.

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use reqwest::Response;
use reqwest::header::CONTENT_ENCODING;
use tinplate_action::{document, log};

/// Each layer may cost the time that a whole document takes to decode.
const MAX_LAYERS: usize = 4;

/// Values that change no byte. Object stores repeat whatever an uploader put in this header, which
/// is often a character set, a mail encoding or the framing of the upload.
const NO_ENCODING: [&str; 14] = [
    "",
    "identity",
    "none",
    "aws-chunked",
    "binary",
    "raw",
    "text",
    "ascii",
    "7bit",
    "8bit",
    "utf-8",
    "utf8",
    "us-ascii",
    "iso-8859-1",
];

/// Formats that the readers of a [`Stream`](crate::Stream) recognise by content.
const STREAM_FORMATS: [&str; 5] = ["gzip", "zstd", "xz", "bzip2", "lz4"];

/// A reply's Content-Encoding cannot be undone.
#[derive(Debug, thiserror::Error)]
#[error("the server applied Content-Encoding {name} unasked{problem}; turn that off for this file")]
pub struct EncodingError {
    name: String,
    problem: String,
}

impl EncodingError {
    fn new(name: &str, problem: impl std::fmt::Display) -> Self {
        Self { name: name.to_owned(), problem: format!(", and {problem}") }
    }

    fn unknown(name: &str) -> Self {
        Self { name: name.to_owned(), problem: String::new() }
    }
}

/// The encodings of `response` in the order they were applied, such as `gzip, zstd`.
pub fn declared(response: &Response) -> Option<String> {
    let mut names = Vec::new();
    for value in response.headers().get_all(CONTENT_ENCODING) {
        let value = String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase();
        let listed = value.split(',').map(str::trim);
        let is_encoding =
            |name: &&str| !NO_ENCODING.contains(name) && !name.starts_with("charset=");
        names.extend(listed.filter(is_encoding).map(str::to_owned));
    }
    (!names.is_empty()).then(|| names.join(", "))
}

/// Refuses a stream whose bytes its reader would take for the file itself.
pub fn ensure_known(declared: &str) -> Result<(), EncodingError> {
    let is_known = |name: &str| {
        is_media_type(name) || name == "deflate" || STREAM_FORMATS.contains(&without_prefix(name))
    };
    match declared.split(", ").find(|name| !is_known(name)) {
        Some(name) => Err(EncodingError::unknown(name)),
        None => Ok(()),
    }
}

/// The document under the `declared` encodings. No layer may exceed the limit for a document.
pub fn decode(mut bytes: Vec<u8>, declared: Option<&str>) -> Result<Vec<u8>, EncodingError> {
    let Some(declared) = declared else { return Ok(bytes) };
    if declared.split(", ").count() > MAX_LAYERS {
        return Err(EncodingError::new(declared, "that is too many layers"));
    }
    for name in declared.rsplit(", ") {
        let decoded = match (without_prefix(name), &bytes[..]) {
            ("gzip", [0x1f, 0x8b, ..]) => document::read_bytes(MultiGzDecoder::new(&bytes[..])),
            // The second magic is that of a skippable frame, with which pzstd starts.
            ("zstd", [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]) => {
                let decoder = zstd::Decoder::with_buffer(&bytes[..]);
                decoder.map_err(Into::into).and_then(document::read_bytes)
            }
            ("deflate", _) => document::read_bytes(ZlibDecoder::new(&bytes[..])),
            // An uploader has put the label on a plain file.
            ("gzip" | "zstd", plain) => {
                if std::str::from_utf8(plain).is_err() {
                    log::warn(format_args!(
                        "the server says Content-Encoding {name}, but the file is neither that nor \
                         text, so it may be damaged; it is taken as it is"
                    ));
                }
                continue;
            }
            _ if is_media_type(name) => continue,
            _ => return Err(EncodingError::unknown(name)),
        };
        bytes = decoded
            .map_err(|error| EncodingError::new(name, format!("it cannot be decoded: {error}")))?;
    }
    Ok(bytes)
}

/// `x-gzip` is an old name of `gzip`.
fn without_prefix(name: &str) -> &str {
    name.strip_prefix("x-").unwrap_or(name)
}

/// A value such as `application/gzip` was meant for Content-Type, and describes the file itself.
fn is_media_type(name: &str) -> bool {
    name.contains('/')
}
