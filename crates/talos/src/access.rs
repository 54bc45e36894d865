//! The machine config and the credentials that an action is given.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use tinplate_action::contract::Constraint;
use tinplate_action::retry::Deadline;
use tinplate_action::{log, settings};
use tinplate_fetch::{Client, NetworkSettings, RegistrySettings};

use crate::api::Credentials;
use crate::config::{MachineConfig, Tree, identity_of};
use crate::pki::{Identity, pem};
use crate::source;
use crate::talosconfig::Talosconfig;

/// A certificate is issued for each connection, so its lifetime only has to cover a wrong clock.
const CERTIFICATE_LIFETIME: Duration = Duration::from_secs(3600);

/// The settings that all Talos actions share.
#[derive(clap::Args, Clone)]
pub struct AccessSettings {
    /// A machine config, as a path or URL; a control plane's also serves as credentials
    #[arg(long, env)]
    machine_config: Option<String>,
    /// Credentials, as a path or URL: a talosconfig, a control plane's config or a secrets bundle
    #[arg(long, env)]
    talosconfig: Option<String>,
    /// Either a machine config or a talosconfig; which one it is, is detected from its content
    #[arg(long, env)]
    talos_config: Option<String>,
    /// The total time to wait for nodes and downloads; 0 means no limit
    #[arg(long, env, default_value = "600", value_parser = settings::seconds)]
    timeout_seconds: Duration,
    #[command(flatten)]
    network: NetworkSettings,
}

impl AccessSettings {
    /// The constraint of an action that must authenticate to a node.
    pub(crate) fn need_credentials() -> Constraint {
        let advice = "give a control plane's config there, or credentials in TALOSCONFIG";
        // A node that has nothing to do needs none, and only a document's content tells whether it
        // holds any.
        Constraint::any_of(&["MACHINE_CONFIG", "TALOSCONFIG", "TALOS_CONFIG"], advice)
            .checked_late()
    }
}

/// The documents that [`AccessSettings`] name, and the action's time limit.
pub struct Access {
    /// The machine config, if one was given.
    pub config: Option<MachineConfig>,
    /// For downloads.
    pub client: Client,
    pub(crate) talosconfig: Option<Talosconfig>,
    /// A CA with its key that was given as credentials, in a secrets bundle or in a config.
    given_ca: Option<Identity>,
    /// A control plane's config that was given as credentials.
    pub(crate) control_plane_config: Option<MachineConfig>,
    pub(crate) deadline: Deadline,
}

impl AccessSettings {
    /// Starts the clock of `TIMEOUT_SECONDS`, and reads the documents.
    pub fn load(&self) -> anyhow::Result<Access> {
        let deadline = Deadline::from_timeout(self.timeout_seconds);
        let mut client = Client::new(&self.network, RegistrySettings::default())?;
        source::limit_retries(&mut client, deadline);
        let mut access = Access {
            config: None,
            client,
            talosconfig: None,
            given_ca: None,
            control_plane_config: None,
            deadline,
        };
        if let Some(source) = &self.machine_config {
            access.load_config(source).context("MACHINE_CONFIG")?;
        }
        if let Some(source) = &self.talosconfig {
            access.load_credentials(source).context("TALOSCONFIG")?;
        }
        // Last, since it fills the place that the other two have left.
        if let Some(source) = &self.talos_config {
            access.load_config_or_credentials(source).context("TALOS_CONFIG")?;
        }
        Ok(access)
    }
}

impl Access {
    /// The document at a path or URL, or pasted in its place.
    pub(crate) fn read(&self, source: &str) -> anyhow::Result<String> {
        source::read(source, &self.client, self.deadline)
    }

    fn load_config(&mut self, source: &str) -> anyhow::Result<()> {
        self.config = Some(MachineConfig::parse(&self.read(source)?)?);
        Ok(())
    }

    fn load_credentials(&mut self, source: &str) -> anyhow::Result<()> {
        let text = self.read(source)?;
        ensure!(!text.trim().is_empty(), "it is empty");
        match CredentialsFile::recognise(&text)? {
            Some(file) => self.use_credentials_file(&file),
            None => self.use_config_as_credentials(&text),
        }
    }

    fn load_config_or_credentials(&mut self, source: &str) -> anyhow::Result<()> {
        let text = self.read(source)?;
        if let Some(file) = CredentialsFile::recognise(&text)? {
            ensure!(
                !self.was_given_credentials(),
                "it holds credentials, as TALOSCONFIG does; set only one"
            );
            return self.use_credentials_file(&file);
        }
        if self.config.is_none() {
            self.config = Some(MachineConfig::parse(&text)?);
            return Ok(());
        }
        ensure!(
            !self.was_given_credentials(),
            "MACHINE_CONFIG and TALOSCONFIG are both set; drop one"
        );
        self.use_config_as_credentials(&text)
    }

    fn was_given_credentials(&self) -> bool {
        self.talosconfig.is_some() || self.given_ca.is_some()
    }

    fn use_credentials_file(&mut self, file: &CredentialsFile) -> anyhow::Result<()> {
        match file {
            CredentialsFile::Talosconfig(document) => {
                self.talosconfig = Some(Talosconfig::from_document(document)?);
            }
            CredentialsFile::SecretsBundle { talos_ca } => {
                self.given_ca = identity_of(talos_ca).context("certs.os")?;
            }
        }
        Ok(())
    }

    fn use_config_as_credentials(&mut self, text: &str) -> anyhow::Result<()> {
        let config = MachineConfig::parse(text)?;
        let ca = config.authority()?.context(
            "it has no CA key, as with a worker's config; give a talosconfig or a control plane's \
             config",
        )?;
        self.given_ca = Some(ca);
        self.control_plane_config = Some(config);
        Ok(())
    }

    /// How much of `TIMEOUT_SECONDS` is left.
    pub fn time_left(&self) -> Duration {
        self.deadline.remaining()
    }

    /// The VIPs of every config that was given.
    pub(crate) fn vips(&self) -> Vec<IpAddr> {
        let configs = self.config.iter().chain(&self.control_plane_config);
        configs.flat_map(MachineConfig::vips).collect()
    }

    /// The CA with its key, if a document holds it.
    pub(crate) fn authority(&self) -> anyhow::Result<Option<Identity>> {
        match (&self.given_ca, &self.config) {
            (Some(ca), _) => Ok(Some(ca.clone())),
            (None, Some(config)) => config.authority(),
            (None, None) => Ok(None),
        }
    }

    /// The talosconfig's credentials, or else newly issued ones, or else only the config's CA.
    pub fn credentials(&self) -> anyhow::Result<Credentials> {
        let authority = self.authority()?;
        if let Some(talosconfig) = &self.talosconfig {
            let expiry = talosconfig.identity.expiry();
            let now = log::clock();
            if expiry > now {
                return Ok(Credentials {
                    roots: pem::certificates(&talosconfig.ca)?,
                    identity: Some(talosconfig.identity.clone()),
                });
            }
            // With the CA's key, an expired talosconfig is not needed.
            ensure!(
                authority.is_some(),
                "the talosconfig expired at {}, and this machine's clock says {}; make a new one \
                 from a control plane's config with talos-credentials",
                humantime::format_rfc3339_seconds(expiry),
                humantime::format_rfc3339_seconds(now)
            );
        }

        let mut credentials = Credentials::default();
        if let Some(config) = &self.config {
            credentials.roots = config.roots()?;
        }
        if let Some(ca) = authority {
            credentials.roots.extend_from_slice(&ca.certified.cert);
            credentials.identity =
                Some(ca.issue_client(&["os:admin".into()], CERTIFICATE_LIFETIME)?);
        }
        Ok(credentials)
    }

    /// Fails unless there is a client certificate, without which a configured node answers nothing.
    pub fn require_identity(&self) -> anyhow::Result<()> {
        ensure!(
            self.credentials()?.identity.is_some(),
            "there are no credentials; give TALOSCONFIG, or a control plane's MACHINE_CONFIG"
        );
        Ok(())
    }
}

/// A document that holds credentials, and is not a machine config.
enum CredentialsFile {
    Talosconfig(Tree),
    SecretsBundle { talos_ca: Tree },
}

impl CredentialsFile {
    /// `None` for anything else, bad YAML included: the parser of configs explains those.
    fn recognise(text: &str) -> anyhow::Result<Option<Self>> {
        let documents = Tree::documents(text).unwrap_or_default();
        let Some(document) = documents.into_iter().next() else { return Ok(None) };
        if document.get("clusters").is_some() {
            bail!("it is a kubeconfig, not a talosconfig");
        }
        if let Some(talos_ca) = document.at("certs.os") {
            return Ok(Some(Self::SecretsBundle { talos_ca: talos_ca.clone() }));
        }
        if document.get("contexts").is_some() {
            return Ok(Some(Self::Talosconfig(document)));
        }
        Ok(None)
    }
}
