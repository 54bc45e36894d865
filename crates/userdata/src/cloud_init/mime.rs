//! The parts of a MIME message, as Python's `email` package finds them for cloud-init.

use anyhow::{Context, ensure};
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, Engine, GeneralPurpose, GeneralPurposeConfig};

/// How far cloud-init looks for the words that mark a message.
const WINDOW: usize = 4096;
const MARK: &[u8] = b"mime-version:";
const MAX_DEPTH: usize = 16;

/// Whether cloud-init reads `text` as a message. The mark counts even in a script or a comment.
pub fn is_message(text: &str) -> bool {
    let start = &text.as_bytes()[..text.len().min(WINDOW)];
    start.windows(MARK.len()).any(|window| window.eq_ignore_ascii_case(MARK))
}

/// Whether `text` is a message that starts as one does.
pub fn has_headers(text: &str) -> bool {
    is_message(text) && lines(text).next().is_some_and(is_header)
}

/// A message, or one part of it.
pub struct Part<'a> {
    /// Each has its continuation lines.
    headers: Vec<String>,
    /// Still in its transfer encoding.
    pub body: &'a str,
}

/// The parts of `message` that are not themselves made of parts.
pub fn parts(message: &str) -> anyhow::Result<Vec<Part<'_>>> {
    let mut found = Vec::new();
    collect(message, 0, &mut found)?;
    Ok(found)
}

fn collect<'a>(text: &'a str, depth: usize, found: &mut Vec<Part<'a>>) -> anyhow::Result<()> {
    ensure!(depth <= MAX_DEPTH, "its MIME parts are nested more than {MAX_DEPTH} levels deep");
    let part = Part::parse(text);
    if !part.content_type().starts_with("multipart/") {
        found.push(part);
        return Ok(());
    }
    let boundary = part.boundary().context(
        "cloud-init would find no parts, since a multipart Content-Type has no boundary; add one",
    )?;
    let sections = sections(part.body, &boundary);
    ensure!(
        !sections.is_empty(),
        "cloud-init would find no parts, since no line is -- and the Content-Type's boundary; \
         make the two agree"
    );
    sections.into_iter().try_for_each(|section| collect(section, depth + 1, found))
}

/// What lies between the boundary lines. The closing one may be missing.
fn sections<'a>(body: &'a str, boundary: &str) -> Vec<&'a str> {
    let mut sections = Vec::new();
    let mut start = None;
    let mut offset = 0;
    for line in lines(body) {
        let marked = line.strip_prefix("--").and_then(|rest| rest.strip_prefix(boundary));
        let suffix = marked.map(|rest| rest.trim_end_matches([' ', '\t', '\r', '\n']));
        if matches!(suffix, Some("" | "--")) {
            sections.extend(start.take().map(|start| without_line_end(&body[start..offset])));
            if suffix == Some("--") {
                break;
            }
            start = Some(offset + line.len());
        }
        offset += line.len();
    }
    sections.extend(start.map(|start| without_line_end(&body[start..])));
    sections
}

impl<'a> Part<'a> {
    /// The headers end at a blank line, or at the first line that is not one.
    fn parse(text: &'a str) -> Self {
        let mut headers: Vec<String> = Vec::new();
        let mut body = text;
        for line in lines(text) {
            let is_blank = without_line_end(line).is_empty();
            if is_blank || is_header(line) {
                body = &body[line.len()..];
            }
            if !is_header(line) {
                break;
            }
            match headers.last_mut() {
                Some(header) if line.starts_with([' ', '\t']) => header.push_str(line),
                _ => headers.push(line.to_owned()),
            }
        }
        Self { headers, body }
    }

    fn header(&self, wanted: &str) -> Option<&str> {
        let mut fields = self.headers.iter().filter_map(|header| header.split_once(':'));
        let (_, value) = fields.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        Some(value.trim_start_matches([' ', '\t']).trim_end_matches(['\r', '\n']))
    }

    /// In lower case, and without parameters.
    pub fn content_type(&self) -> String {
        let value = self.header("content-type").unwrap_or_default();
        let name = value.split(';').next().unwrap_or_default().trim().to_lowercase();
        if name.matches('/').count() == 1 { name } else { "text/plain".into() }
    }

    fn boundary(&self) -> Option<String> {
        let mut is_quoted = false;
        let parameters = self.header("content-type")?.split(|c| {
            is_quoted ^= c == '"';
            c == ';' && !is_quoted
        });
        let mut parameters = parameters.filter_map(|parameter| parameter.split_once('='));
        let (_, value) =
            parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("boundary"))?;
        let value = value.trim();
        let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        Some(unquoted.unwrap_or(value).trim_end().to_owned())
    }

    /// The body without its transfer encoding.
    pub fn content(&self) -> anyhow::Result<Vec<u8>> {
        match &*self.header("content-transfer-encoding").unwrap_or_default().to_lowercase() {
            "base64" => base64(self.body).context("its base64 is damaged"),
            "quoted-printable" => Ok(quoted_printable(self.body)),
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

/// A field, its continuation, or the line that a mailbox puts first.
fn is_header(line: &str) -> bool {
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_graphic());
    line.starts_with([' ', '\t'])
        || line.starts_with("From ")
        || line.split_once(':').is_some_and(|(name, _)| is_name(name))
}

/// Python skips what is not base64, and does without the padding.
fn base64(body: &str) -> Option<Vec<u8>> {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let digits: Vec<u8> = body.bytes().take_while(|byte| *byte != b'=').filter(is_digit).collect();
    let lenient = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    GeneralPurpose::new(&STANDARD, lenient).decode(digits).ok()
}

fn quoted_printable(body: &str) -> Vec<u8> {
    let mut pieces = body.split('=');
    let mut content = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        if let Some(rest) = piece.strip_prefix('\n').or(piece.strip_prefix("\r\n")) {
            content.extend(rest.bytes());
        } else if let Some(byte) = piece.get(..2).and_then(|digits| hex::decode(digits).ok()) {
            content.extend(byte);
            content.extend(piece[2..].bytes());
        } else {
            content.push(b'=');
            content.extend(piece.bytes());
        }
    }
    content
}
