//! gRPC over one TLS connection.
//!
//! tonic's own channel is not used, because it reconnects by itself. A call could then reach
//! another server than the one whose handshake was checked.

use std::error::Error;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper::http::uri::PathAndQuery;
use hyper::{Request, Response, Uri};
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;
use tonic::body::Body;
use tonic::client::Grpc;
use tonic::{Status, Streaming};
use tonic_prost::ProstCodec;

use crate::runtime::block_on;

/// The most that one call may return, over all of its messages.
pub const MAX_REPLY_SIZE: usize = 32 << 20;

/// An HTTP/2 connection. Clones share it.
#[derive(Clone)]
pub struct Channel {
    sender: SendRequest<Body>,
}

impl Channel {
    /// Starts HTTP/2 on `stream`.
    pub async fn open(stream: TlsStream<TcpStream>) -> Result<Self, Status> {
        let opened = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await;
        let (sender, connection) = opened.map_err(|error| connection_failure(&error))?;
        // This task does the connection's I/O, whenever a call is blocked on the runtime.
        tokio::spawn(connection);
        Ok(Self { sender })
    }

    /// The messages that a call gives. On the wire, a unary reply is a stream of one message.
    pub fn call<R: Message + Default + 'static>(
        &self,
        origin: Uri,
        path: &'static str,
        mut request: tonic::Request<impl Message + 'static>,
        limit: Duration,
    ) -> Result<Vec<R>, Status> {
        let mut grpc =
            Grpc::with_origin(self.clone(), origin).max_decoding_message_size(MAX_REPLY_SIZE);
        // This only tells the server. Our own side is limited below.
        request.set_timeout(limit);
        let exchange = async {
            grpc.ready().await?;
            let path = PathAndQuery::from_static(path);
            let reply = grpc.server_streaming(request, path, ProstCodec::<_, R>::default()).await?;
            read_all(reply.into_inner()).await
        };
        match block_on(async { timeout(limit, exchange).await })? {
            Ok(result) => result.map_err(mark_connection_failure),
            Err(_elapsed) => {
                Err(Status::deadline_exceeded(format!("no reply in {} s", limit.as_secs())))
            }
        }
    }
}

async fn read_all<R: Message>(mut stream: Streaming<R>) -> Result<Vec<R>, Status> {
    let mut messages = Vec::new();
    let mut size = 0;
    while let Some(message) = stream.message().await? {
        // An empty message counts too, or an endless stream of them would fill the memory.
        size += message.encoded_len() + size_of::<R>() + 1;
        if size > MAX_REPLY_SIZE {
            return Err(Status::resource_exhausted("the reply is larger than 32 MiB"));
        }
        messages.push(message);
    }
    Ok(messages)
}

/// tonic gives a broken connection codes such as `Unknown`, which would pass for the server's
/// answer. They become `Unavailable`.
fn mark_connection_failure(status: Status) -> Status {
    // A status that the server sent has no source. Nor has tonic's own for a message cut short.
    match status.source() {
        Some(cause) => connection_failure(cause),
        None if status.message().starts_with("Unexpected EOF") => connection_failure(&status),
        None => status,
    }
}

fn connection_failure(error: &(dyn Error + 'static)) -> Status {
    let mut root_cause = error;
    while let Some(cause) = root_cause.source() {
        root_cause = cause;
    }
    let cause = root_cause.to_string();
    // In TLS 1.3 a server refuses a client's certificate after the handshake, with an alert.
    if cause.contains("alert") {
        return Status::unavailable(format!(
            "it refuses our certificate ({cause}); check both clocks and the credentials"
        ));
    }
    Status::unavailable(format!("the connection broke: {cause}"))
}

impl tower_service::Service<Request<Body>> for Channel {
    type Response = Response<Incoming>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Self::Response, Status>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), Status>> {
        self.sender.poll_ready(context).map_err(|error| connection_failure(&error))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let reply = self.sender.send_request(request);
        async { reply.await.map_err(|error| connection_failure(&error)) }.boxed()
    }
}
