//! Where the file's content comes from.

use anyhow::ensure;
use tinplate_action::contract::values::MetadataService;
use tinplate_action::contract::{Constraint, DeclareAction, DeclareSetting, ValueKind};
use tinplate_action::settings::{List, Verbatim};
use tinplate_bootconfig::Bootconfig;
use tinplate_fetch::{Client, Location, NetworkSettings, RegistrySettings};

use crate::metadata;

/// The settings that give the file its content.
const SOURCES: &[&str] = &["CONTENTS", "CONTENTS_URL", "HEGEL_URLS", "BOOTCONFIG_CONTENTS"];

/// EKS Anywhere's build of writefile can make a network config from the machine's DHCP lease.
const NO_DHCP_LEASES: &str = "making a file from a DHCP lease is not supported, so use \
     userdata2disk with NODE_MAC and NODE_ADDRESS, or give the file in CONTENTS";
const USE_USERDATA2DISK: &str =
    "use userdata2disk with NODE_MAC and NODE_ADDRESS, or give the file in CONTENTS";

#[derive(clap::Args)]
#[command(constraint = Constraint::at_most_one_of(SOURCES))]
#[command(constraint = Constraint::unsupported("STATIC_NETPLAN", USE_USERDATA2DISK))]
#[command(constraint = Constraint::unsupported("STATIC_BOTTLEROCKET", USE_USERDATA2DISK))]
#[command(constraint = Constraint::requires("IFNAME", SOURCES, NO_DHCP_LEASES))]
#[command(constraint = Constraint::requires("DHCP_TIMEOUT", SOURCES, NO_DHCP_LEASES))]
pub struct Settings {
    /// The content, byte for byte; with no source of content the file is empty
    #[arg(long, env)]
    contents: Option<Verbatim>,
    /// A URL or path to take the content from, which keeps it out of the template; up to 16 MiB
    #[arg(long, env)]
    contents_url: Option<Location>,
    /// Base URLs of metadata services; the content is the user data from the first that answers
    #[arg(long, env)]
    hegel_urls: Option<List<MetadataService>>,
    /// Kernel boot configuration, to be encoded as for Bottlerocket's bootconfig.data
    #[arg(long, env, value_kind = ValueKind::Bootconfig)]
    bootconfig_contents: Option<Bootconfig>,
    /// A setting of EKS Anywhere's writefile that is not supported; true is an error
    #[arg(long, env)]
    static_netplan: bool,
    /// A setting of EKS Anywhere's writefile that is not supported; true is an error
    #[arg(long, env)]
    static_bottlerocket: bool,
    /// A setting of EKS Anywhere's writefile that is ignored; it is an error if no content is given
    #[arg(long, env)]
    ifname: Option<String>,
    /// A setting of EKS Anywhere's writefile that is ignored; it is an error if no content is given
    #[arg(long, env)]
    dhcp_timeout: Option<String>,
    #[command(flatten)]
    network: NetworkSettings,
}

/// The one setting that gives the content.
pub enum Source<'a> {
    /// Content that is in the settings themselves.
    Bytes(Vec<u8>),
    Url(&'a Location),
    MetadataServices(&'a [MetadataService]),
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
    /// The source that is set. With none, the file is empty.
    pub fn source(&self) -> Source<'_> {
        if let Some(Verbatim(text)) = &self.contents {
            Source::Bytes(text.clone().into_bytes())
        } else if let Some(location) = &self.contents_url {
            Source::Url(location)
        } else if let Some(List(services)) = &self.hegel_urls {
            Source::MetadataServices(services)
        } else if let Some(config) = &self.bootconfig_contents {
            Source::Bytes(config.to_initrd())
        } else {
            Source::Bytes(Vec::new())
        }
    }

    /// The content that `source` gives, downloaded if need be.
    pub fn read(&self, source: &Source) -> anyhow::Result<Vec<u8>> {
        match source {
            Source::Bytes(bytes) => Ok(bytes.clone()),
            Source::Url(location) => refuse_if_empty(self.client()?.read(location)?, location),
            Source::MetadataServices(urls) => {
                let urls = urls.iter().map(|service| &service.user_data_url);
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
         spec.userData; set that, or for an empty file set none of {}",
        SOURCES.join(", ")
    );
    Ok(content)
}
