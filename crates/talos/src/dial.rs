//! Opening a TCP connection to a host that may only just be coming up.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::TcpStream;
use tokio::time::{Instant, interval_at, timeout};

use crate::runtime::block_on;

/// How soon an unanswered connection attempt is joined by another. The kernel alone would wait
/// for seconds before it tried a host that has just come up.
const REDIAL_INTERVAL: Duration = Duration::from_millis(250);

/// Why there is no TCP connection.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("the machine is up, but refuses the connection")]
    Refused,
    #[error("nothing answers; the machine may be off or restarting")]
    TimedOut,
    #[error("cannot connect: {0}")]
    Unreachable(io::Error),
}

/// Connects to whichever of `addresses` answers first, or fails with a [`DialError`].
pub fn dial(addresses: &[SocketAddr], limit: Duration) -> anyhow::Result<TcpStream> {
    let result = block_on(async { timeout(limit, connect_to_any(addresses)).await })?;
    let error = match result {
        Ok(Ok(stream)) => return Ok(stream),
        Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => DialError::Refused,
        Ok(Err(error)) => DialError::Unreachable(error),
        Err(_elapsed) => DialError::TimedOut,
    };
    Err(error.into())
}

/// Tries all addresses at once, and fails when each of them has failed.
async fn connect_to_any(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let attempt = |address: SocketAddr| async move { (address, TcpStream::connect(address).await) };
    let mut unanswered = addresses.to_vec();
    let mut attempts: FuturesUnordered<_> = addresses.iter().copied().map(attempt).collect();
    let mut redial = interval_at(Instant::now() + REDIAL_INTERVAL, REDIAL_INTERVAL);
    let mut failure = io::Error::other("the name has no address");
    while !unanswered.is_empty() {
        tokio::select! {
            biased;
            Some((address, result)) = attempts.next() => match result {
                // A port in the ephemeral range can connect to itself on loopback.
                Ok(stream) if stream.local_addr()? == address => {}
                Ok(stream) => {
                    stream.set_nodelay(true)?;
                    return Ok(stream);
                }
                Err(error) => {
                    unanswered.retain(|other| *other != address);
                    // A refusal says the most, since it proves that the machine is up.
                    if failure.kind() != ErrorKind::ConnectionRefused {
                        failure = error;
                    }
                }
            },
            _ = redial.tick() => attempts.extend(unanswered.iter().copied().map(attempt)),
        }
    }
    Err(failure)
}
