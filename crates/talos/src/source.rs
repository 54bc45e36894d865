//! Reading a document that a setting names, within the action's time limit.

use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use tinplate_action::document;
use tinplate_action::retry::Deadline;
use tinplate_fetch::{Client, Location};

/// A longer value is taken for a pasted document, not for a path.
const MAX_PATH_LEN: usize = 511;

/// How long after the deadline a download may still report its own error, which says more than ours.
const GRACE_PERIOD: Duration = Duration::from_secs(1);

/// The document at a path or URL. Text that was pasted in its place is taken as it is.
pub fn read(source: &str, client: &Client, deadline: Deadline) -> anyhow::Result<String> {
    let is_pasted = source.contains('\n') || source.starts_with('{');
    if is_pasted {
        // Settings are trimmed, which takes the line end that a final `|` block would keep.
        return document::decode(format!("{source}\n").as_bytes());
    }
    // Otherwise "no such file" would quote the whole value, with the keys in it.
    ensure!(
        source.contains("://") || source.len() <= MAX_PATH_LEN,
        "it is too long for a path; if it is a document in base64, decode it"
    );
    let location: Location = source.parse().map_err(anyhow::Error::msg)?;
    let bytes = fetch_before(deadline, client, &location)?;
    document::decode(&bytes).with_context(|| location.to_string())
}

fn fetch_before(
    deadline: Deadline,
    client: &Client,
    location: &Location,
) -> anyhow::Result<Vec<u8>> {
    let mut client = client.clone();
    limit_retries(&mut client, deadline);

    // A download that trickles never runs out of retries. It has a thread of its own, so that it
    // can be abandoned when the time is up.
    let (sender, receiver) = mpsc::channel();
    let wanted = location.clone();
    std::thread::Builder::new().spawn(move || {
        let _ = sender.send(client.read(&wanted));
    })?;
    match receiver.recv_timeout(deadline.remaining().saturating_add(GRACE_PERIOD)) {
        Ok(result) => result,
        Err(_) => bail!("{location} did not arrive within TIMEOUT_SECONDS; check the server"),
    }
}

/// Keeps the retries of a download that starts now from going beyond `deadline`.
pub fn limit_retries(client: &mut Client, deadline: Deadline) {
    let budget = client.retry.budget.unwrap_or(Duration::MAX);
    client.retry.budget = Some(budget.min(deadline.remaining()));
}
