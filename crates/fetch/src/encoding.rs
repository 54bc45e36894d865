//! Content-Encoding, which some servers apply although every request asks for none.

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use reqwest::Response;
use reqwest::header::CONTENT_ENCODING;
use tinplate_action::{document, log};

/// Bounds the work for one reply, since each layer may decode to the full size of a document.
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
    /// Empty, or a clause that starts with ", and".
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
        for name in value.split(',').map(str::trim) {
            if !NO_ENCODING.contains(&name) && !name.starts_with("charset=") {
                names.push(name.to_owned());
            }
        }
    }
    (!names.is_empty()).then(|| names.join(", "))
}

/// Refuses the `declared` encodings unless a stream's reader can undo them all. It would otherwise
/// take the encoded bytes for the file itself.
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
    // The last encoding that was applied is the first to undo.
    for name in declared.rsplit(", ") {
        bytes = decode_layer(bytes, name)?;
    }
    Ok(bytes)
}

fn decode_layer(bytes: Vec<u8>, name: &str) -> Result<Vec<u8>, EncodingError> {
    let decoded = match without_prefix(name) {
        "gzip" if is_gzip(&bytes) => document::read_bytes(MultiGzDecoder::new(&bytes[..])),
        "zstd" if is_zstd(&bytes) => read_zstd(&bytes),
        "deflate" => document::read_bytes(ZlibDecoder::new(&bytes[..])),
        // An uploader has put the label on a plain file.
        "gzip" | "zstd" => {
            if std::str::from_utf8(&bytes).is_err() {
                log::warn(format_args!(
                    "the server says Content-Encoding {name}, but the file is neither that nor \
                     text, so it may be damaged; it is taken as it is"
                ));
            }
            return Ok(bytes);
        }
        _ if is_media_type(name) => return Ok(bytes),
        _ => return Err(EncodingError::unknown(name)),
    };
    decoded.map_err(|error| EncodingError::new(name, format!("it cannot be decoded: {error}")))
}

fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

fn is_zstd(bytes: &[u8]) -> bool {
    let is_frame = bytes.starts_with(&[0x28, 0xb5, 0x2f, 0xfd]);
    // pzstd starts with one of these.
    let is_skippable_frame = matches!(bytes, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]);
    is_frame || is_skippable_frame
}

fn read_zstd(bytes: &[u8]) -> anyhow::Result<Vec<u8>> {
    document::read_bytes(zstd::Decoder::with_buffer(bytes)?)
}

/// `x-gzip` is an old name of `gzip`.
fn without_prefix(name: &str) -> &str {
    name.strip_prefix("x-").unwrap_or(name)
}

/// A value such as `application/gzip` was meant for Content-Type, and describes the file itself.
fn is_media_type(name: &str) -> bool {
    name.contains('/')
}
