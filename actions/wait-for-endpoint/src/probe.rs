//! One look at one endpoint.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use tinplate_action::contract::values::Service;
use tinplate_action::redact;
use tinplate_action::retry::RetryAfter;
use tinplate_fetch::ProbeOutcome;
use tinplate_talos::api::resources::{MachineStatus, Stage};
use tinplate_talos::api::{Credentials, Mode, NodeClient};
use tinplate_talos::{Access, Endpoint};
use url::Url;

/// Three connection attempts without an answer count as down, so that is noticed within a second.
const DIAL_TIMEOUT_FOR_DOWN: Duration = Duration::from_millis(750);
/// Waiting for up allows a slower link. New attempts keep starting meanwhile.
const DIAL_TIMEOUT_FOR_UP: Duration = Duration::from_secs(3);

/// A state that can be waited for.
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
    /// Whether only a Talos node can be in this state.
    pub fn is_stage(self) -> bool {
        !matches!(self, Self::Up | Self::Down)
    }
}

impl fmt::Display for Until {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Something to wait for.
#[derive(Clone)]
pub enum Target {
    Tcp(Endpoint),
    Web(Url),
    Talos(Endpoint),
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.parse()? {
            Service::Tcp(address) => Self::Tcp(address.into()),
            Service::Web(url) => Self::Web(url),
            Service::Talos(address) => Self::Talos(address.into()),
        })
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

/// What one look has found.
#[derive(Clone)]
pub struct Observation {
    /// The states that the endpoint is in. A Talos node can be in several at once.
    states: Vec<Until>,
    /// The same in words, for the log.
    pub description: String,
    /// How long a web server has asked to be left alone.
    pub retry_after: Option<RetryAfter>,
}

impl Observation {
    fn new(states: impl Into<Vec<Until>>, description: impl Into<String>) -> Self {
        Self { states: states.into(), description: description.into(), retry_after: None }
    }

    /// Neither up nor down, so that it ends no wait.
    pub fn inconclusive(reason: impl fmt::Display) -> Self {
        Self::new([], format!("{reason:#}"))
    }

    fn down(reason: impl fmt::Display) -> Self {
        Self::new([Until::Down], format!("{reason:#}"))
    }

    pub fn is_in(&self, state: Until) -> bool {
        self.states.contains(&state)
    }
}

/// Looks at one target.
pub struct Probe {
    pub target: Target,
    pub until: Until,
    /// The HTTP statuses that count as up, in place of 200 to 399.
    pub statuses: Option<Vec<u16>>,
    pub access: Arc<Access>,
}

impl Probe {
    /// Blocks until the target has answered, or has failed to.
    pub fn look(&self) -> Observation {
        match &self.target {
            Target::Tcp(endpoint) => self.look_at_port(endpoint),
            Target::Web(url) => self.look_at_url(url),
            Target::Talos(endpoint) => self.look_at_talos(endpoint),
        }
    }

    fn look_at_port(&self, endpoint: &Endpoint) -> Observation {
        // A name that does not resolve may be a typing error, and must not pass for down.
        if let Err(error) = endpoint.resolve() {
            return Observation::inconclusive(error);
        }
        let limit =
            if self.until == Until::Down { DIAL_TIMEOUT_FOR_DOWN } else { DIAL_TIMEOUT_FOR_UP };
        match endpoint.dial(limit) {
            Ok(_) => Observation::new([Until::Up], "it is open"),
            Err(error) => Observation::down(error),
        }
    }

    fn look_at_url(&self, url: &Url) -> Observation {
        // The port is tried first, since the HTTP client is much slower to notice a silent host.
        let host = url.host_str().unwrap_or_default();
        if !self.access.client.is_proxied(url)
            && let Ok(endpoint) = Endpoint::parse(host, url.port_or_known_default())
        {
            let port = self.look_at_port(&endpoint);
            if !port.is_in(Until::Up) {
                return port;
            }
        }
        let report = self.access.client.poll(url);
        let observation = match report.outcome {
            ProbeOutcome::Status(status) => {
                let state = if self.counts_as_up(status) { Until::Up } else { Until::Down };
                Observation::new([state], format!("status {status}"))
            }
            ProbeOutcome::Unusable(error) => Observation::inconclusive(error),
            ProbeOutcome::None(error) => Observation::down(error),
        };
        Observation { retry_after: report.retry_after, ..observation }
    }

    fn counts_as_up(&self, status: u16) -> bool {
        match &self.statuses {
            Some(statuses) => statuses.contains(&status),
            None => (200..400).contains(&status),
        }
    }

    fn look_at_talos(&self, endpoint: &Endpoint) -> Observation {
        // The port is tried first, since the API's client is slower to notice a silent host.
        if self.until == Until::Down {
            let port = self.look_at_port(endpoint);
            if !port.is_in(Until::Up) {
                return port;
            }
        }
        let credentials = match self.access.credentials() {
            Ok(credentials) => credentials,
            Err(error) => return Observation::inconclusive(error),
        };
        match NodeClient::connect(endpoint, &credentials) {
            Ok(node) if matches!(node.mode, Mode::Maintenance) => observe_in_maintenance(&node),
            Ok(node) => observe_configured(&node, &credentials),
            Err(error) => Observation::down(error),
        }
    }
}

/// For a server that asks for no client certificate, which any web server might be.
fn observe_in_maintenance(node: &NodeClient) -> Observation {
    let stage = match node.status() {
        Ok(status) => status.stage(),
        Err(failure) => {
            let problem = failure.message();
            return Observation::down(format!(
                "a server answers, but not as Talos does: {problem}"
            ));
        }
    };
    let mut states = vec![Until::Up];
    if stage == Stage::Maintenance {
        states.push(Until::Maintenance);
    }
    Observation::new(states, format!("Talos has no config, and is in the stage {stage}"))
}

/// For a server that asks for a client certificate.
fn observe_configured(node: &NodeClient, credentials: &Credentials) -> Observation {
    if !node.seems_configured() {
        return Observation::down(
            "a server asks for a client certificate, but does not look like Talos",
        );
    }
    // With no CA to verify it against, any cluster will do.
    let counts_as_configured =
        matches!(node.mode, Mode::Configured) || credentials.roots.is_empty();
    let mut states = vec![Until::Up];
    if counts_as_configured {
        states.push(Until::Configured);
    }
    match node.status() {
        Ok(status) => {
            if status.stage() == Stage::Running {
                states.push(Until::Running);
                if status.status.ready {
                    states.push(Until::Ready);
                }
            }
            Observation::new(states, describe(&status))
        }
        // Without credentials the call was bound to fail, and that is not worth reporting.
        Err(_) if counts_as_configured && credentials.identity.is_none() => {
            Observation::new(states, "Talos is configured")
        }
        Err(failure) => {
            Observation::new(states, format!("Talos answers, but {}", failure.message()))
        }
    }
}

/// A configured node's stage, and what it waits for.
fn describe(status: &MachineStatus) -> String {
    let mut description = format!("Talos is configured, is in the stage {}", status.stage());
    for condition in &status.status.unmet {
        description += &format!(", waits for {} ({})", condition.name, condition.reason);
    }
    description
}
