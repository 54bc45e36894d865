//! Where the file's content comes from.

use anyhow::{bail, ensure};
use tinplate_action::settings::{List, Verbatim};
use tinplate_bootconfig::Bootconfig;
use tinplate_fetch::{Client, Location, NetworkSettings, RegistrySettings};
use url::Url;

use crate::metadata;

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

/// The one setting that gives the content.
pub enum Source<'a> {
    /// Content that is in the settings themselves.
    Bytes(Vec<u8>),
    Url(&'a Location),
    MetadataServices(&'a [UserDataUrl]),
}

impl Source<'_> {
    /// The file's mode if none is given, where this source calls for a certain one.
    pub fn default_mode(&self) -> Option<u32> {
        match self {
            // User data holds secrets.
            Self::MetadataServices(_) => Some(0o600),
            Self::Bytes(_) | Self::Url(_) => None,
        }
    }
}

impl Settings {
    /// The one source that is set. With none, the file is empty.
    pub fn source(&self) -> anyhow::Result<Source<'_>> {
        let mut sources = Vec::new();
        if let Some(Verbatim(text)) = &self.contents {
            sources.push(Source::Bytes(text.clone().into()));
        }
        if let Some(location) = &self.contents_url {
            sources.push(Source::Url(location));
        }
        if let Some(List(urls)) = &self.hegel_urls {
            sources.push(Source::MetadataServices(urls));
        }
        if let Some(config) = &self.bootconfig_contents {
            sources.push(Source::Bytes(config.to_initrd()));
        }
        ensure!(sources.len() <= 1, "set only one of {SOURCES}");
        let source = sources.pop();

        if let Some(name) = self.unsupported_setting(source.is_some()) {
            bail!(
                "{name} is not supported, since no DHCP lease is turned into a file here; use \
                 userdata2disk with NODE_MAC and NODE_ADDRESS, or give the file in CONTENTS"
            );
        }
        Ok(source.unwrap_or(Source::Bytes(Vec::new())))
    }

    /// The first setting that asks for what only EKS Anywhere's writefile does: to make a network
    /// config from a DHCP lease.
    fn unsupported_setting(&self, has_source: bool) -> Option<&'static str> {
        if self.static_netplan {
            Some("STATIC_NETPLAN")
        } else if self.static_bottlerocket {
            Some("STATIC_BOTTLEROCKET")
        } else if has_source {
            // The other two only say how to get the lease, so they do no harm beside a source.
            None
        } else if self.ifname.is_some() {
            Some("IFNAME")
        } else if self.dhcp_timeout.is_some() {
            Some("DHCP_TIMEOUT")
        } else {
            None
        }
    }

    /// The content that `source` gives, downloaded if need be.
    pub fn read(&self, source: &Source) -> anyhow::Result<Vec<u8>> {
        match source {
            Source::Bytes(bytes) => Ok(bytes.clone()),
            Source::Url(location) => refuse_if_empty(self.client()?.read(location)?, location),
            Source::MetadataServices(urls) => {
                let urls = urls.iter().map(|UserDataUrl(url)| url);
                let answer = metadata::first_answer(&self.client()?, urls)?;
                refuse_if_empty(answer.content, &Location::Web(answer.url))
            }
        }
    }

    fn client(&self) -> anyhow::Result<Client> {
        Client::new(&self.network, RegistrySettings::default())
    }
}

/// An empty download is nearly always a mistake, and would give a machine without its config.
fn refuse_if_empty(content: Vec<u8>, location: &Location) -> anyhow::Result<Vec<u8>> {
    ensure!(
        !content.is_empty(),
        "{location} is empty, which is the metadata service's answer when the Hardware has no \
         spec.userData; set that, or for an empty file set none of {SOURCES}"
    );
    Ok(content)
}
