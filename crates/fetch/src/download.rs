//! A download that resumes after a cut or a stall, and never splices two versions of a file.
//!
//! A range is asked for only with a strong validator, or when a digest will be checked. Otherwise
//! the file is fetched again, and goes on only if it starts with the bytes already handed out.

use std::time::{Duration, Instant};

use anyhow::anyhow;
use bytes::{Buf, Bytes};
use reqwest::header::{CONTENT_RANGE, DATE, ETAG, IF_RANGE, LAST_MODIFIED};
use reqwest::header::{RANGE, TRANSFER_ENCODING};
use reqwest::{Response, StatusCode};
use tinplate_action::retry::Backoff;
use tinplate_action::units;
use xxhash_rust::xxh3::Xxh3;

use crate::failure::Failure;
use crate::resource::{Resource, header};
use crate::{Client, SourceChanged, encoding};

/// How long a read goes on gathering once it has something. Large reads wake the next stage less.
const GATHER: Duration = Duration::from_millis(20);

/// How many failures are borne to confirm an end that the caller will check anyway.
const CONFIRMATIONS: u32 = 3;

/// What a reply says about which file it is from.
#[derive(Clone, PartialEq)]
pub struct Version {
    pub size: Option<u64>,
    pub encoding: Option<String>,
    validator: Option<String>,
}

impl Version {
    fn of(response: &Response, size: Option<u64>) -> Self {
        let encoding = encoding::declared(response);
        let time = |name| httpdate::parse_http_date(header(response, name)?).ok();
        // A file can change twice within the second that its date names.
        let settled = time(LAST_MODIFIED).zip(time(DATE)).is_some_and(|(then, now)| then < now);
        let validator = match header(response, ETAG) {
            Some(tag) => Some(tag).filter(|tag| !tag.starts_with("W/")),
            None => header(response, LAST_MODIFIED).filter(|_| settled && encoding.is_none()),
        };
        Self { size, encoding, validator: validator.map(Into::into) }
    }
}

/// One reply's bytes.
struct Body {
    response: Response,
    unread: Bytes,
    /// How the reply ended, once it has.
    end: Option<Result<(), Failure>>,
}

impl Body {
    fn new(response: Response) -> Self {
        Self { response, unread: Bytes::new(), end: None }
    }

    /// Whether its end can be told from a closed connection.
    fn is_framed(response: &Response) -> bool {
        response.content_length().is_some()
            || header(response, TRANSFER_ENCODING)
                .is_some_and(|it| it.to_lowercase().ends_with("chunked"))
    }

    fn read(&mut self, client: &Client, buffer: &mut [u8]) -> Result<usize, Failure> {
        let started = Instant::now();
        let mut filled = 0;
        loop {
            let count = self.unread.len().min(buffer.len() - filled);
            self.unread.copy_to_slice(&mut buffer[filled..filled + count]);
            filled += count;
            if filled == buffer.len() || self.end.is_some() {
                break;
            }
            let next = if filled == 0 {
                client.wait(self.response.chunk())
            } else {
                let left = GATHER.checked_sub(started.elapsed());
                match left.and_then(|left| client.within(left, self.response.chunk())) {
                    Some(result) => result.map_err(Failure::from_transport),
                    None => break,
                }
            };
            match next {
                Ok(Some(chunk)) => self.unread = chunk,
                ended => self.end = Some(ended.map(drop)),
            }
        }
        match self.end.take_if(|end| filled == 0 && end.is_err()) {
            Some(Err(failure)) => Err(failure),
            _ => Ok(filled),
        }
    }
}

pub struct Download {
    resource: Resource,
    pub version: Version,
    /// The caller will notice a wrong or missing byte by a digest.
    pub has_digest: bool,
    /// The caller will notice a missing end by the format.
    pub has_end_marker: bool,
    body: Option<Body>,
    framed: bool,
    /// Where a reply last ended in a way that a cut would also look like.
    doubtful_end: Option<u64>,
    /// By how much such a reply last fell short of what has been handed out.
    short_end: Option<u64>,
    finished: bool,
    position: u64,
    delivered: Xxh3,
    backoff: Backoff,
}

impl Download {
    pub fn start(mut resource: Resource) -> anyhow::Result<Self> {
        let mut backoff = resource.client.retry.backoff();
        let response = loop {
            match resource.get(&[]).and_then(whole_file) {
                Ok(response) => break response,
                Err(failure) => backoff.wait(failure.fault, failure.error)?,
            }
        };
        Ok(Self {
            resource,
            version: Version::of(&response, response.content_length()),
            has_digest: false,
            has_end_marker: false,
            framed: Body::is_framed(&response),
            body: Some(Body::new(response)),
            doubtful_end: None,
            short_end: None,
            finished: false,
            position: 0,
            delivered: Xxh3::new(),
            backoff,
        })
    }

    /// A hash of all that has been read.
    pub fn fingerprint(&self) -> u128 {
        self.delivered.digest128()
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> anyhow::Result<usize> {
        while !self.finished && !buffer.is_empty() {
            match self.step(buffer) {
                Ok(0) => {}
                Ok(count) => {
                    self.position += count as u64;
                    self.delivered.update(&buffer[..count]);
                    self.backoff.reset();
                    return Ok(count);
                }
                Err(failure) => self.recover(failure)?,
            }
        }
        Ok(0)
    }

    /// Waits before another attempt, or gives up.
    fn recover(&mut self, failure: Failure) -> anyhow::Result<()> {
        self.body = None;
        // Some servers answer only once. If the caller can tell a cut from the end by itself, an
        // end that cannot be confirmed is left to the caller.
        let may_end = self.doubtful_end == Some(self.position)
            && (self.has_digest || self.has_end_marker)
            && !failure.error.is::<SourceChanged>();
        let done = units::bytes(self.position);
        let failure = failure.context(format!("the download stopped after {done}"));
        let waited = self.backoff.wait(failure.fault, failure.error);
        self.finished = may_end && (waited.is_err() || self.backoff.failures() > CONFIRMATIONS);
        if self.finished { Ok(()) } else { waited }
    }

    /// Reads, reconnects or finishes. Only a read gives more than 0.
    fn step(&mut self, buffer: &mut [u8]) -> Result<usize, Failure> {
        if self.version.size == Some(self.position) {
            self.finished = true;
            return Ok(0);
        }
        let Some(body) = &mut self.body else { return self.reconnect(buffer).map(|()| 0) };
        let left = self.version.size.map_or(u64::MAX, |size| size - self.position);
        let wanted = left.min(buffer.len() as u64) as usize;
        let count = body.read(&self.resource.client, &mut buffer[..wanted])?;
        if count == 0 {
            if self.version.size.is_some() {
                return Err(ended_early());
            }
            // A reply with no length ends by closing, as a crashed server does. It is believed
            // when a second request finds nothing more.
            let seen_before = self.doubtful_end.replace(self.position) == Some(self.position);
            self.finished = self.framed || seen_before;
            self.body = None;
        }
        Ok(count)
    }

    fn reconnect(&mut self, scratch: &mut [u8]) -> Result<(), Failure> {
        let range = format!("bytes={}-", self.position);
        let validator = self.version.validator.clone();
        let mut headers = Vec::new();
        if self.position > 0 && (validator.is_some() || self.has_digest) {
            headers.push((RANGE, &*range));
            headers.extend(validator.as_deref().map(|validator| (IF_RANGE, validator)));
        }
        let mut response = self.resource.get(&headers)?;
        if !headers.is_empty() && matches!(response.status().as_u16(), 206 | 416) {
            let (start, size) = content_range(&response).unwrap_or_default();
            if start.is_none() && size == Some(self.position) && self.version.size.is_none() {
                self.finished = true;
                return Ok(());
            }
            let mut version = Version::of(&response, size);
            version.validator = version.validator.filter(|_| validator.is_some());
            let expected = Version { size: self.version.size.or(size), ..self.version.clone() };
            if start == Some(self.position) && size.is_some() && version == expected {
                self.version = version;
                self.body = Some(Body::new(response));
                return Ok(());
            }
            response = self.resource.get(&[])?;
        }
        self.replay(whole_file(response)?, scratch)
    }

    /// Skips what has been handed out already, making sure that it is the same.
    fn replay(&mut self, response: Response, scratch: &mut [u8]) -> Result<(), Failure> {
        let version = Version::of(&response, response.content_length());
        let size = version.size.or(self.version.size);
        let resized = self.version.size.is_some_and(|known| Some(known) != size);
        if resized || version.encoding != self.version.encoding {
            return Err(anyhow!(SourceChanged).into());
        }
        let framed = Body::is_framed(&response);
        let mut body = Body::new(response);
        let mut again = Xxh3::new();
        let mut left = self.position;
        while left > 0 {
            let wanted = left.min(scratch.len() as u64) as usize;
            match body.read(&self.resource.client, &mut scratch[..wanted])? {
                // Twice at the same byte, it is no cut: the file has become shorter.
                0 if framed || self.short_end.replace(left) == Some(left) => {
                    return Err(anyhow!(SourceChanged).into());
                }
                0 => return Err(ended_early()),
                count => {
                    again.update(&scratch[..count]);
                    left -= count as u64;
                }
            }
        }
        if again.digest128() != self.fingerprint() {
            return Err(anyhow!(SourceChanged).into());
        }
        (self.version, self.framed, self.body) = (Version { size, ..version }, framed, Some(body));
        Ok(())
    }
}

fn ended_early() -> Failure {
    Failure::passing(anyhow!("the reply ended early; check the server and the network"))
}

fn whole_file(response: Response) -> Result<Response, Failure> {
    match response.status() {
        StatusCode::OK => Ok(response),
        _ => Err(Failure::from_response(&response)),
    }
}

/// The first byte and the file's size, from `bytes 5-9/10` or `bytes */10`.
fn content_range(response: &Response) -> Option<(Option<u64>, Option<u64>)> {
    let (range, size) = header(response, CONTENT_RANGE)?.strip_prefix("bytes")?.split_once('/')?;
    let start: Option<u64> = range.split('-').next()?.trim().parse().ok();
    Some((start, size.parse().ok().filter(|size| start.is_none_or(|start| start < *size))))
}
