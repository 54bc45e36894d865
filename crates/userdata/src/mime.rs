//! The parts of a MIME message, as Python's `email` package finds them for cloud-init.

use anyhow::{Context, ensure};
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, Engine, GeneralPurpose, GeneralPurposeConfig};

/// cloud-init reads user data as a message if it finds this, in any case, near the start.
const MARKER: &[u8] = b"mime-version:";
/// How far it looks for the marker.
const MARKER_SEARCH_LEN: usize = 4096;
/// How deep multipart parts may be nested. The limit bounds the recursion.
const MAX_DEPTH: usize = 16;

/// Whether cloud-init reads `text` as a message. The marker counts even in a script or a comment.
pub fn is_message(text: &str) -> bool {
    let start = &text.as_bytes()[..text.len().min(MARKER_SEARCH_LEN)];
    start.windows(MARKER.len()).any(|window| window.eq_ignore_ascii_case(MARKER))
}

/// Whether `text` is a real message, which starts with a header and does not just mention the
/// marker.
pub fn has_headers(text: &str) -> bool {
    is_message(text) && lines(text).next().is_some_and(is_header_line)
}

/// The parts of `message` that are not themselves made of parts.
pub fn parts(message: &str) -> anyhow::Result<Vec<Part<'_>>> {
    let mut found = Vec::new();
    collect_parts(message, 0, &mut found)?;
    Ok(found)
}

/// Adds `text` to `found`, or its parts if it is multipart. `depth` counts the parts around it.
fn collect_parts<'a>(text: &'a str, depth: usize, found: &mut Vec<Part<'a>>) -> anyhow::Result<()> {
    ensure!(depth <= MAX_DEPTH, "its MIME parts are nested more than {MAX_DEPTH} levels deep");
    let part = Part::parse(text);
    if !part.content_type().starts_with("multipart/") {
        found.push(part);
        return Ok(());
    }
    let boundary = part.boundary().context(
        "cloud-init would find no parts, since a multipart Content-Type has no boundary; add one",
    )?;
    let sections = split_at_boundary(part.body, boundary);
    ensure!(
        !sections.is_empty(),
        "cloud-init would find no parts, since no line consists of -- and the boundary that the \
         Content-Type names; make the two agree"
    );
    for section in sections {
        collect_parts(section, depth + 1, found)?;
    }
    Ok(())
}

/// A line that separates the parts of a multipart body.
#[derive(Clone, Copy, PartialEq)]
enum Delimiter {
    /// `--boundary`, which a part follows.
    Opening,
    /// `--boundary--`, which ends the last part.
    Closing,
}

impl Delimiter {
    fn parse(line: &str, boundary: &str) -> Option<Self> {
        let suffix = line.strip_prefix("--")?.strip_prefix(boundary)?;
        match suffix.trim_end_matches([' ', '\t', '\r', '\n']) {
            "" => Some(Self::Opening),
            "--" => Some(Self::Closing),
            _ => None,
        }
    }
}

/// What lies between the delimiters. The line end in front of a delimiter belongs to the delimiter.
fn split_at_boundary<'a>(body: &'a str, boundary: &str) -> Vec<&'a str> {
    let mut sections = Vec::new();
    let mut section_start = None;
    let mut offset = 0;
    for line in lines(body) {
        if let Some(delimiter) = Delimiter::parse(line, boundary) {
            if let Some(start) = section_start {
                sections.push(without_line_end(&body[start..offset]));
            }
            if delimiter == Delimiter::Closing {
                return sections;
            }
            section_start = Some(offset + line.len());
        }
        offset += line.len();
    }
    // Python does without the closing delimiter.
    if let Some(start) = section_start {
        sections.push(without_line_end(&body[start..]));
    }
    sections
}

/// A message, or one part of it.
pub struct Part<'a> {
    /// Each header with its continuation lines.
    headers: Vec<String>,
    /// The body, still in its transfer encoding.
    pub body: &'a str,
}

impl<'a> Part<'a> {
    /// The headers end at a blank line, or at the first line that is not a header.
    fn parse(text: &'a str) -> Self {
        let mut headers: Vec<String> = Vec::new();
        let mut body = text;
        for line in lines(text) {
            if !is_header_line(line) {
                // A blank line only separates. Any other is the first of the body.
                if without_line_end(line).is_empty() {
                    body = &body[line.len()..];
                }
                break;
            }
            body = &body[line.len()..];
            match headers.last_mut() {
                Some(header) if is_continuation(line) => header.push_str(line),
                _ => headers.push(line.to_owned()),
            }
        }
        Self { headers, body }
    }

    /// The value of the first header of that name.
    fn header(&self, wanted: &str) -> Option<&str> {
        let mut fields = self.headers.iter().filter_map(|header| header.split_once(':'));
        let (_, value) = fields.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        Some(value.trim_start_matches([' ', '\t']).trim_end_matches(['\r', '\n']))
    }

    /// The type in lower case and without parameters. A missing or malformed one is `text/plain`.
    pub fn content_type(&self) -> String {
        let value = self.header("content-type").unwrap_or_default();
        let name = value.split(';').next().unwrap_or_default().trim().to_lowercase();
        let is_type_and_subtype = name.matches('/').count() == 1;
        if is_type_and_subtype { name } else { "text/plain".into() }
    }

    /// The `boundary` parameter of the Content-Type.
    fn boundary(&self) -> Option<&str> {
        // A semicolon between quotes does not end a parameter.
        let mut is_in_quotes = false;
        let is_separator = |c: char| {
            if c == '"' {
                is_in_quotes = !is_in_quotes;
            }
            c == ';' && !is_in_quotes
        };
        let (_, value) = self
            .header("content-type")?
            .split(is_separator)
            .filter_map(|parameter| parameter.split_once('='))
            .find(|(name, _)| name.trim().eq_ignore_ascii_case("boundary"))?;
        let value = value.trim();
        let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        Some(unquoted.unwrap_or(value).trim_end())
    }

    /// The body without its transfer encoding.
    pub fn decoded_body(&self) -> anyhow::Result<Vec<u8>> {
        let encoding = self.header("content-transfer-encoding").unwrap_or_default();
        match encoding.to_lowercase().as_str() {
            "base64" => decode_base64(self.body).context("its base64 is damaged"),
            "quoted-printable" => Ok(decode_quoted_printable(self.body)),
            _ => Ok(self.body.into()),
        }
    }
}

/// Lines with their ends, which are LF, CRLF or CR.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let len = match rest.find(['\r', '\n']) {
            Some(end) if rest[end..].starts_with("\r\n") => end + 2,
            Some(end) => end + 1,
            None => rest.len(),
        };
        let (line, after) = rest.split_at(len);
        rest = after;
        (!line.is_empty()).then_some(line)
    })
}

fn without_line_end(text: &str) -> &str {
    let text = text.strip_suffix('\n').unwrap_or(text);
    text.strip_suffix('\r').unwrap_or(text)
}

/// Whether `line` is a field, its continuation, or the `From ` line that a mailbox puts first.
fn is_header_line(line: &str) -> bool {
    let is_field_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_graphic());
    is_continuation(line)
        || line.starts_with("From ")
        || line.split_once(':').is_some_and(|(name, _)| is_field_name(name))
}

fn is_continuation(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

/// Python skips what is not base64, and does without the padding.
fn decode_base64(body: &str) -> Option<Vec<u8>> {
    let before_padding = body.bytes().take_while(|byte| *byte != b'=');
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let digits: Vec<u8> = before_padding.filter(is_digit).collect();
    let lenient = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    GeneralPurpose::new(&STANDARD, lenient).decode(digits).ok()
}

/// Quoted-printable writes a byte as `=` and two hex digits.
fn decode_quoted_printable(body: &str) -> Vec<u8> {
    let mut pieces = body.split('=');
    let mut content = Vec::from(pieces.next().unwrap_or_default());
    // Each of the other pieces follows an equals sign.
    for piece in pieces {
        if let Some(rest) = piece.strip_prefix('\n').or(piece.strip_prefix("\r\n")) {
            // At the end of a line, the sign joins it to the next.
            content.extend(rest.bytes());
        } else if let Some((digits, rest)) = piece.split_at_checked(2)
            && let Ok(byte) = hex::decode(digits)
        {
            content.extend(byte);
            content.extend(rest.bytes());
        } else {
            // A sign that starts no escape stands for itself.
            content.push(b'=');
            content.extend(piece.bytes());
        }
    }
    content
}
