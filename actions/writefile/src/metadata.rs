//! Fetching user data from whichever of several metadata services answers first.

use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};
use tinplate_action::retry::{AttemptError, ErrorClass, RetryAfter};
use tinplate_fetch::Client;
use url::Url;

/// User data, and where it came from.
pub struct Answer {
    pub url: Url,
    pub content: Vec<u8>,
}

/// Every service is asked once before any is asked again, so a dead one does not use up the time.
/// One that asks for a wait is passed over until that has ended, and does not hold up the others.
pub fn first_answer<'a>(
    client: &Client,
    urls: impl Iterator<Item = &'a Url>,
) -> anyhow::Result<Answer> {
    let mut services: Vec<_> = urls.map(|url| Service { url, last_failure: None }).collect();
    ensure!(
        !services.is_empty(),
        "HEGEL_URLS holds no URL; give one such as http://192.0.2.1:7080"
    );
    client.retry.retry(|| ask_each(client, &mut services))
}

/// One metadata service.
struct Service<'a> {
    url: &'a Url,
    last_failure: Option<Failure>,
}

/// How a request to a service failed.
struct Failure {
    class: ErrorClass,
    message: String,
    /// When the service may be asked again, by its `Retry-After`.
    not_before: Instant,
}

impl Failure {
    fn new(attempt: &AttemptError) -> Self {
        let wait = RetryAfter::of(&attempt.error).map_or(Duration::ZERO, RetryAfter::delay);
        Self {
            class: attempt.class,
            message: format!("{:#}", attempt.error),
            not_before: Instant::now() + wait,
        }
    }

    fn wait_left(&self) -> Duration {
        self.not_before.saturating_duration_since(Instant::now())
    }
}

/// Asks the services in turn until one answers.
fn ask_each(client: &Client, services: &mut [Service]) -> Result<Answer, AttemptError> {
    for service in services.iter_mut() {
        let must_wait =
            service.last_failure.as_ref().is_some_and(|failure| !failure.wait_left().is_zero());
        if must_wait {
            continue;
        }
        match client.try_read(service.url, None) {
            Ok(content) => return Ok(Answer { url: service.url.clone(), content }),
            Err(attempt) => service.last_failure = Some(Failure::new(&attempt)),
        }
    }
    let failures: Vec<_> =
        services.iter().filter_map(|service| service.last_failure.as_ref()).collect();
    Err(combine(&failures))
}

/// One error for a round in which every service failed. Whether and when to try again is decided
/// by the services that are most likely to recover.
fn combine(failures: &[&Failure]) -> AttemptError {
    let messages: Vec<_> = failures.iter().map(|failure| failure.message.as_str()).collect();
    let error = anyhow!("none of HEGEL_URLS answered: {}", messages.join("; "));

    // Classes are ordered with the most likely to clear first.
    let Some(best) = failures.iter().min_by_key(|failure| (failure.class, failure.not_before))
    else {
        return AttemptError::permanent(error);
    };
    match best.wait_left() {
        Duration::ZERO => AttemptError::new(best.class, error),
        wait => AttemptError::new(best.class, error.context(RetryAfter(wait))),
    }
}
