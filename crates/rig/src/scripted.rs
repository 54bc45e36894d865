//! An HTTP server that misbehaves on cue, in the ways that no real one can be told to.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

/// A request's head.
#[derive(Clone, Debug)]
pub struct Request {
    /// How many came before it.
    pub number: usize,
    /// The path and query.
    pub target: String,
    headers: Vec<String>,
}

impl Request {
    /// A header's value.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut pairs = self.headers.iter().filter_map(|line| line.split_once(": "));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

/// An answer, and how it goes wrong.
#[derive(Clone, Debug)]
pub struct Reply {
    status: u16,
    headers: Vec<String>,
    body: Vec<u8>,
    /// Whether to keep the connection open in silence after the body.
    stall: bool,
}

impl Reply {
    /// A whole answer with a length.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        Self {
            status,
            headers: vec![format!("Content-Length: {}", body.len())],
            body,
            stall: false,
        }
    }

    /// `file`, or the part of it that `request` asks for. With an `etag` it honours `If-Range`.
    pub fn ranged(request: &Request, file: &[u8], etag: Option<&str>) -> Self {
        let start =
            request.header("range").and_then(|it| it[6..].trim_end_matches('-').parse().ok());
        let len = file.len();
        let reply = match start.filter(|_| etag.is_none() || request.header("if-range") == etag) {
            None => Self::new(200, file),
            Some(start) if start >= len => {
                Self::new(416, "").with("Content-Range", &format!("bytes */{len}"))
            }
            Some(start) => Self::new(206, &file[start..])
                .with("Content-Range", &format!("bytes {start}-{}/{len}", len - 1)),
        };
        etag.into_iter().fold(reply, |reply, etag| reply.with("ETag", etag))
    }

    /// Adds a header.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push(format!("{name}: {value}"));
        self
    }

    /// Declares no length, so that only the closed connection ends the body.
    pub fn without_length(mut self) -> Self {
        self.headers.remove(0);
        self
    }

    /// Closes the connection after `len` bytes of the body.
    pub fn cut_after(mut self, len: usize) -> Self {
        self.body.truncate(len);
        self
    }

    /// Falls silent after `len` bytes of the body.
    pub fn stall_after(self, len: usize) -> Self {
        Self { stall: true, ..self.cut_after(len) }
    }
}

/// The server. It stops accepting when this is dropped.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
    stopped: Arc<AtomicBool>,
}

impl Server {
    /// Answers each request on loopback with what `script` gives.
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = Self {
            address: listener.local_addr()?,
            requests: Arc::default(),
            stopped: Arc::default(),
        };
        let (requests, stopped, script) =
            (server.requests.clone(), server.stopped.clone(), Arc::new(script));
        std::thread::spawn(move || {
            for socket in
                listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst))
            {
                let (requests, script) = (requests.clone(), script.clone());
                std::thread::spawn(move || answer(&socket, &requests, &*script));
            }
        });
        Ok(server)
    }

    /// Its host and port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The URL of `path`.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.address)
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn answer(
    mut socket: &TcpStream,
    requests: &Mutex<Vec<Request>>,
    script: &dyn Fn(&Request) -> Reply,
) -> io::Result<()> {
    let mut reader = BufReader::new(socket);
    // A TLS greeting gets what a plain server gives it.
    if !reader.fill_buf()?.starts_with(b"GET ") {
        return socket.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
    }
    let headers: Vec<_> =
        reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let target =
        headers.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default().to_owned();
    let mut seen = requests.lock().unwrap_or_else(PoisonError::into_inner);
    let request = Request { number: seen.len(), target, headers };
    seen.push(request.clone());
    drop(seen);

    let reply = script(&request);
    let headers: String = reply.headers.iter().map(|header| format!("{header}\r\n")).collect();
    socket.set_nodelay(true)?;
    socket.write_all(
        format!("HTTP/1.1 {} X\r\nConnection: close\r\n{headers}\r\n", reply.status).as_bytes(),
    )?;
    socket.write_all(&reply.body)?;
    if reply.stall {
        io::copy(&mut socket, &mut io::sink())?;
    }
    Ok(())
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}
