//! One look at one endpoint.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use tinplate_action::redact;
use tinplate_action::retry::RetryAfter;
use tinplate_fetch::{ProbeOutcome, ProbeReport};
use tinplate_talos::api::resources::Stage;
use tinplate_talos::api::{Mode, Node};
use tinplate_talos::{Access, Endpoint};
use url::Url;

/// Three connection attempts without an answer count as down, so that is noticed within a second.
const SILENCE: Duration = Duration::from_millis(750);
/// Waiting for up allows a slower link. New attempts keep starting meanwhile.
const SLOW_LINK: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Until {
    Up,
    Down,
    Maintenance,
    Configured,
    Running,
    Ready,
}

impl Until {
    pub fn is_stage(self) -> bool {
        !matches!(self, Self::Up | Self::Down)
    }
}

impl fmt::Display for Until {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone)]
pub enum Target {
    Tcp(Endpoint),
    Web(Url),
    Talos(Endpoint),
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("tcp", text));
        let shown = redact::url(text);
        match &*scheme.to_ascii_lowercase() {
            "tcp" => Endpoint::parse(rest, None).map(Self::Tcp),
            "talos" => text.parse().map(Self::Talos),
            "http" | "https" => text
                .parse()
                .map(Self::Web)
                .map_err(|error| format!("{shown} is not a URL: {error}")),
            _ => Err(format!("{shown} is not tcp://, http://, https:// or talos://")),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp(endpoint) => write!(f, "tcp://{endpoint}"),
            Self::Web(url) => f.write_str(&redact::url(url.as_str())),
            Self::Talos(endpoint) => write!(f, "talos://{endpoint}"),
        }
    }
}

#[derive(Clone)]
pub struct Sighting {
    pub is_reached: bool,
    pub seen: String,
    /// How long a web server has asked to be left alone.
    pub retry_after: Option<RetryAfter>,
}

pub struct Probe {
    pub target: Target,
    pub until: Until,
    pub statuses: Option<Vec<u16>>,
    pub access: Arc<Access>,
}

/// The states that an endpoint is in, and the words for that.
type Seen = (Vec<Until>, String);

impl Probe {
    pub fn look(&self) -> Sighting {
        let mut retry_after = None;
        let seen = match &self.target {
            Target::Tcp(endpoint) => {
                self.port(endpoint).map(|()| (vec![Until::Up], "it is open".into()))
            }
            Target::Web(url) => self.web(url).and_then(|probed| {
                retry_after = probed.retry_after;
                self.judge(probed.outcome)
            }),
            Target::Talos(endpoint) => self.talos(endpoint),
        };
        let (states, seen) = seen.unwrap_or_else(|seen| seen);
        Sighting { is_reached: states.contains(&self.until), seen, retry_after }
    }

    /// A name that does not resolve is neither up nor down: it may be a typing error.
    fn port(&self, endpoint: &Endpoint) -> Result<(), Seen> {
        endpoint.resolve().map_err(|error| (Vec::new(), format!("{error:#}")))?;
        let limit = if self.until == Until::Down { SILENCE } else { SLOW_LINK };
        endpoint.dial(limit).map(drop).map_err(down)
    }

    fn web(&self, url: &Url) -> Result<ProbeReport, Seen> {
        if !self.access.client.is_proxied(url) {
            let endpoint =
                Endpoint::parse(url.host_str().unwrap_or_default(), url.port_or_known_default());
            endpoint.map_or(Ok(()), |endpoint| self.port(&endpoint))?;
        }
        Ok(self.access.client.poll(url))
    }

    fn judge(&self, answer: ProbeOutcome) -> Result<Seen, Seen> {
        match answer {
            ProbeOutcome::Status(status) => {
                let usual = (200..400).contains(&status);
                let is_up = self.statuses.as_ref().map_or(usual, |all| all.contains(&status));
                Ok((vec![if is_up { Until::Up } else { Until::Down }], format!("status {status}")))
            }
            ProbeOutcome::Unusable(error) => Ok((Vec::new(), format!("{error:#}"))),
            ProbeOutcome::None(error) => Err(down(error)),
        }
    }

    fn talos(&self, endpoint: &Endpoint) -> Result<Seen, Seen> {
        if self.until == Until::Down {
            self.port(endpoint)?;
        }
        let credentials =
            self.access.credentials().map_err(|error| (Vec::new(), format!("{error:#}")))?;
        let node = Node::connect(endpoint, &credentials).map_err(down)?;
        let mut states = vec![Until::Up];
        let status = node.status();
        match (&node.mode, &status) {
            (Mode::Maintenance, Err(status)) => {
                let seen = format!("a server answers, but not as Talos does: {}", status.message());
                return Ok((vec![Until::Down], seen));
            }
            (Mode::Maintenance, Ok(status)) => {
                states.extend((status.stage() == Stage::Maintenance).then_some(Until::Maintenance));
                return Ok((
                    states,
                    format!("Talos has no config, and is in the stage {}", status.stage()),
                ));
            }
            _ if !node.seems_configured() => {
                let seen = "a server asks for a client certificate, but does not look like Talos";
                return Ok((vec![Until::Down], seen.into()));
            }
            // With nothing to verify it against, any cluster will do.
            (Mode::Unverified(_), _) if !credentials.roots.is_empty() => {}
            _ => states.push(Until::Configured),
        }
        let status = match status {
            Ok(status) => status,
            Err(_) if credentials.identity.is_none() && states.contains(&Until::Configured) => {
                return Ok((states, "Talos is configured".into()));
            }
            Err(status) => return Ok((states, format!("Talos answers, but {}", status.message()))),
        };
        if status.stage() == Stage::Running {
            states.push(Until::Running);
            states.extend(status.status.ready.then_some(Until::Ready));
        }
        let unmet =
            status.status.unmet.iter().map(|it| format!(", waits for {} ({})", it.name, it.reason));
        let unmet: String = unmet.collect();
        Ok((states, format!("Talos is configured, is in the stage {}{unmet}", status.stage())))
    }
}

fn down(error: anyhow::Error) -> Seen {
    (vec![Until::Down], format!("{error:#}"))
}
