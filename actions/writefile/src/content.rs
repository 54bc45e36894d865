//! Where the file's content comes from.

use std::time::{Duration, Instant};

use anyhow::{anyhow, bail, ensure};
use tinplate_action::retry::{AttemptError, ErrorClass, RetryAfter};
use tinplate_action::settings::{List, Verbatim};
use tinplate_bootconfig::Bootconfig;
use tinplate_fetch::{Client, Location, NetworkSettings, RegistrySettings};
use url::Url;

const SOURCES: &str = "CONTENTS, CONTENTS_URL, HEGEL_URLS and BOOTCONFIG_CONTENTS";

#[derive(clap::Args)]
pub struct Settings {
    /// The content, byte for byte; with no source of content the file is empty
    #[arg(long, env)]
    contents: Option<Verbatim>,
    /// A URL or path to take the content from, which keeps it out of the template; up to 16 MiB
    #[arg(long, env)]
    contents_url: Option<Location>,
    /// Base URLs of metadata services; the content is the user data from the first that answers
    #[arg(long, env)]
    hegel_urls: Option<List<UserDataUrl>>,
    /// Kernel boot configuration, to be encoded as for Bottlerocket's bootconfig.data
    #[arg(long, env)]
    bootconfig_contents: Option<Bootconfig>,
    /// EKS Anywhere's; not supported, so true is an error
    #[arg(long, env)]
    static_netplan: bool,
    /// EKS Anywhere's; not supported, so true is an error
    #[arg(long, env)]
    static_bottlerocket: bool,
    /// EKS Anywhere's; not supported, so an error if there is no source of content
    #[arg(long, env)]
    ifname: Option<String>,
    /// EKS Anywhere's; not supported, so an error if there is no source of content
    #[arg(long, env)]
    dhcp_timeout: Option<String>,
    #[command(flatten)]
    network: NetworkSettings,
}

/// The user data's place under a metadata service's base URL.
#[derive(Clone)]
pub struct UserDataUrl(Url);

impl std::str::FromStr for UserDataUrl {
    type Err = String;

    fn from_str(base: &str) -> Result<Self, String> {
        let Location::Web(mut url) = base.parse()? else {
            return Err("each must be a URL such as http://192.0.2.1:7080".into());
        };
        url.set_path(&format!("{}/2009-04-04/user-data", url.path().trim_end_matches('/')));
        Ok(Self(url))
    }
}

pub enum Source<'a> {
    Bytes(Vec<u8>),
    Url(&'a Location),
    MetadataServices(&'a [UserDataUrl]),
}

impl Source<'_> {
    /// The mode to use if none is given. User data holds secrets.
    pub fn mode(&self) -> Option<u32> {
        matches!(self, Self::MetadataServices(_)).then_some(0o600)
    }
}

impl Settings {
    /// The one source that is set.
    pub fn source(&self) -> anyhow::Result<Source<'_>> {
        let given = [
            self.contents.as_ref().map(|text| Source::Bytes(text.0.clone().into())),
            self.contents_url.as_ref().map(Source::Url),
            self.hegel_urls.as_ref().map(|urls| Source::MetadataServices(&urls.0)),
            self.bootconfig_contents.as_ref().map(|config| Source::Bytes(config.to_initrd())),
        ];
        let mut given = given.into_iter().flatten();
        let source = given.next();
        ensure!(given.next().is_none(), "set only one of {SOURCES}");
        let unsupported = [
            ("STATIC_NETPLAN", self.static_netplan),
            ("STATIC_BOTTLEROCKET", self.static_bottlerocket),
            ("IFNAME", self.ifname.is_some() && source.is_none()),
            ("DHCP_TIMEOUT", self.dhcp_timeout.is_some() && source.is_none()),
        ];
        if let Some((name, _)) = unsupported.iter().find(|(_, is_set)| *is_set) {
            bail!(
                "{name} is not supported, since no DHCP lease is turned into a file here; use \
                 userdata2disk with NODE_MAC and NODE_ADDRESS, or give the file in CONTENTS"
            );
        }
        Ok(source.unwrap_or(Source::Bytes(Vec::new())))
    }

    pub fn read(&self, source: &Source) -> anyhow::Result<Vec<u8>> {
        let client = || Client::new(&self.network, RegistrySettings::default());
        let (location, content) = match source {
            Source::Bytes(bytes) => return Ok(bytes.clone()),
            Source::Url(location) => ((*location).clone(), client()?.read(location)?),
            Source::MetadataServices(urls) => first_answer(&client()?, urls)?,
        };
        ensure!(
            !content.is_empty(),
            "{location} is empty, which is the metadata service's answer when the Hardware has no \
             spec.userData; set that, or for an empty file set none of {SOURCES}"
        );
        Ok(content)
    }
}

/// How a metadata service last failed.
struct Refusal {
    class: ErrorClass,
    problem: String,
    /// When it may be asked again, by its `Retry-After`.
    not_before: Instant,
}

impl Refusal {
    fn wait_left(&self) -> Duration {
        self.not_before.saturating_duration_since(Instant::now())
    }
}

/// Every service is asked once before any is asked again, so a dead one does not use up the time.
/// One that asks for a wait is passed over until that has ended, and does not hold up the others.
fn first_answer(client: &Client, urls: &[UserDataUrl]) -> anyhow::Result<(Location, Vec<u8>)> {
    ensure!(!urls.is_empty(), "HEGEL_URLS holds no URL; give one such as http://192.0.2.1:7080");
    let mut refusals: Vec<Option<Refusal>> = urls.iter().map(|_| None).collect();
    client.retry.retry(|| {
        for (UserDataUrl(url), refusal) in urls.iter().zip(&mut refusals) {
            if refusal.as_ref().is_some_and(|refusal| !refusal.wait_left().is_zero()) {
                continue;
            }
            let AttemptError { class, error, .. } = match client.try_read(url, None) {
                Ok(content) => return Ok((Location::Web(url.clone()), content)),
                Err(failure) => failure,
            };
            let wait = RetryAfter::of(&error).map_or(Duration::ZERO, RetryAfter::delay);
            let not_before = Instant::now() + wait;
            *refusal = Some(Refusal { class, problem: format!("{error:#}"), not_before });
        }

        let refusals = || refusals.iter().flatten();
        let problems: Vec<_> = refusals().map(|refusal| &*refusal.problem).collect();
        let error = anyhow!("none of HEGEL_URLS answered: {}", problems.join("; "));
        let mildest =
            refusals().map(|refusal| refusal.class).min().unwrap_or(ErrorClass::Permanent);
        let hopeful = refusals().filter(|refusal| refusal.class == mildest);
        match hopeful.map(Refusal::wait_left).min().filter(|wait| !wait.is_zero()) {
            Some(wait) => Err(AttemptError::new(mildest, error.context(RetryAfter(wait)))),
            None => Err(AttemptError::new(mildest, error)),
        }
    })
}
