//! The machine config and the credentials that an action is given.

use std::net::IpAddr;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use tinplate_action::{document, log, settings};
use tinplate_fetch::{Client, Location, NetworkSettings, RegistrySettings};

use crate::api::Credentials;
use crate::config::{MachineConfig, Tree, identity_of};
use crate::pki::{self, Identity};
use crate::talosconfig::Talosconfig;
use tinplate_action::retry::Deadline;

/// A certificate is minted for each connection, so this only has to cover a wrong clock.
const MINTED_LIFETIME: Duration = Duration::from_secs(3600);

/// Lets a download that has run out of retries give its own reason.
const LAST_ATTEMPT: Duration = Duration::from_secs(1);

/// The settings that all Talos actions share.
#[derive(clap::Args, Clone)]
pub struct AccessSettings {
    /// A machine config, as a path or URL; a control plane's also serves as credentials
    #[arg(long, env)]
    machine_config: Option<String>,
    /// Credentials, as a path or URL: a talosconfig, a control plane's config or a secrets bundle
    #[arg(long, env)]
    talosconfig: Option<String>,
    /// Either of MACHINE_CONFIG and TALOSCONFIG, told apart by its content
    #[arg(long, env)]
    talos_config: Option<String>,
    /// How long to wait for nodes and documents in all; 0 is for ever
    #[arg(long, env, default_value = "600", value_parser = settings::seconds)]
    timeout_seconds: Duration,
    #[command(flatten)]
    network: NetworkSettings,
}

/// What those settings come to.
pub struct Access {
    /// The machine config, if one was given.
    pub config: Option<MachineConfig>,
    /// For downloads.
    pub client: Client,
    pub(crate) talosconfig: Option<Talosconfig>,
    /// A CA that was given as credentials.
    authority: Option<Identity>,
    /// The config that it came in, unless that was a secrets bundle.
    pub(crate) plane: Option<MachineConfig>,
    pub(crate) deadline: Deadline,
}

impl AccessSettings {
    /// Reads the documents, and starts the clock.
    pub fn load(&self) -> anyhow::Result<Access> {
        let deadline = Deadline::from_timeout(self.timeout_seconds);
        let mut client = Client::new(&self.network, RegistrySettings::default())?;
        client.retry.budget =
            Some(client.retry.budget.unwrap_or(Duration::MAX).min(deadline.remaining()));
        let mut access = Access {
            config: None,
            client,
            talosconfig: None,
            authority: None,
            plane: None,
            deadline,
        };
        if let Some(source) = &self.machine_config {
            let config = access.read(source).and_then(|text| MachineConfig::parse(&text));
            access.config = Some(config.context("MACHINE_CONFIG")?);
        }
        if let Some(source) = &self.talosconfig {
            access.add(source, false).context("TALOSCONFIG")?;
        }
        if let Some(source) = &self.talos_config {
            access.add(source, true).context("TALOS_CONFIG")?;
        }
        Ok(access)
    }
}

impl Access {
    /// The document at a path or URL. Text that was pasted in its place is taken as it is.
    pub(crate) fn read(&self, source: &str) -> anyhow::Result<String> {
        if source.contains('\n') || source.starts_with('{') {
            return document::decode(format!("{source}\n").as_bytes());
        }
        // An error would quote it as a path.
        ensure!(
            source.contains("://") || source.len() < 512,
            "it is too long for a path; if it is a document in base64, decode it"
        );
        let location: Location = source.parse().map_err(anyhow::Error::msg)?;
        let mut client = self.client.clone();
        // Earlier documents have used some of the time, and no wait may go beyond the rest.
        client.retry.budget = client.retry.budget.map(|budget| budget.min(self.time_left()));
        let source = location.clone();
        let (done, result) = mpsc::channel();
        // A download that goes on trickling is abandoned when the time is up.
        std::thread::Builder::new().spawn(move || done.send(client.read(&source)).ok())?;
        let bytes =
            result.recv_timeout(self.time_left().saturating_add(LAST_ATTEMPT)).map_err(|_| {
                anyhow!("{location} did not arrive within TIMEOUT_SECONDS; check the server")
            })?;
        document::decode(&bytes?).with_context(|| location.to_string())
    }

    fn add(&mut self, source: &str, may_be_config: bool) -> anyhow::Result<()> {
        let text = self.read(source)?;
        ensure!(may_be_config || !text.trim().is_empty(), "it is empty");
        let documents = Tree::documents(&text).unwrap_or_default();
        let has_credentials = self.talosconfig.is_some() || self.authority.is_some();
        match documents.first() {
            Some(file) if file.get("clusters").is_some() => {
                bail!("it is a kubeconfig, not a talosconfig")
            }
            Some(file) if file.get("contexts").or(file.at("certs.os")).is_some() => {
                ensure!(
                    !has_credentials,
                    "it holds credentials, as TALOSCONFIG does; set only one"
                );
                match file.at("certs.os") {
                    Some(pair) => self.authority = identity_of(pair).context("certs.os")?,
                    None => self.talosconfig = Some(Talosconfig::read(file)?),
                }
            }
            _ if may_be_config && self.config.is_none() => {
                self.config = Some(MachineConfig::parse(&text)?);
            }
            _ => {
                ensure!(!has_credentials, "MACHINE_CONFIG and TALOSCONFIG are both set; drop one");
                let authority = self.plane.insert(MachineConfig::parse(&text)?).authority()?;
                self.authority = Some(authority.context(
                    "it has no CA key, as with a worker's config; give a talosconfig or a control \
                     plane's config",
                )?);
            }
        }
        Ok(())
    }

    /// How much of `TIMEOUT_SECONDS` is left.
    pub fn time_left(&self) -> Duration {
        self.deadline.remaining()
    }

    /// The VIPs of every config that was given.
    pub(crate) fn vips(&self) -> Vec<IpAddr> {
        self.config.iter().chain(&self.plane).flat_map(MachineConfig::vips).collect()
    }

    /// The CA with its key, if a document holds it.
    pub(crate) fn authority(&self) -> anyhow::Result<Option<Identity>> {
        match (&self.authority, &self.config) {
            (None, Some(config)) => config.authority(),
            (given, _) => Ok(given.clone()),
        }
    }

    /// The talosconfig's credentials, or else newly minted ones, or else only the config's CA.
    pub fn credentials(&self) -> anyhow::Result<Credentials> {
        let authority = self.authority()?;
        if let Some(talosconfig) = &self.talosconfig {
            let (identity, now) = (talosconfig.identity.clone(), log::clock());
            if identity.expiry() > now {
                let roots = pki::certificates(&talosconfig.ca)?;
                return Ok(Credentials { roots, identity: Some(identity) });
            }
            let [expiry, now] = [identity.expiry(), now].map(humantime::format_rfc3339_seconds);
            ensure!(
                authority.is_some(),
                "the talosconfig expired at {expiry}, and this machine's clock says {now}; make a \
                 new one from a control plane's config with talos-credentials"
            );
        }
        let mut roots = self.config.as_ref().map_or(Ok(Vec::new()), |it| it.roots())?;
        roots.extend(authority.iter().flat_map(|authority| authority.certified.cert.clone()));
        let identity = authority.map(|it| it.client(&["os:admin".into()], MINTED_LIFETIME));
        Ok(Credentials { roots, identity: identity.transpose()? })
    }

    /// Fails unless a configured node can be asked.
    pub fn require_identity(&self) -> anyhow::Result<()> {
        let missing = || {
            anyhow!(
                "there are no credentials; give TALOSCONFIG, or a control plane's MACHINE_CONFIG"
            )
        };
        self.credentials()?.identity.map(drop).ok_or_else(missing)
    }
}
