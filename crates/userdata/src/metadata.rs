//! Tinkerbell's metadata service, which has the paths of Amazon EC2's.

use tinplate_action::{Advise, document, find_cause};
use tinplate_fetch::{Client, EncodingError, Location};
use url::Url;

use crate::node::NodeConfig;

const USER_DATA_PATH: &str = "/2009-04-04/user-data";
const META_DATA_PATH: &str = "/2009-04-04/meta-data";

/// A metadata service, which knows the machine by the address that it asks from.
pub struct MetadataService {
    /// The URL of the user data without [`USER_DATA_PATH`].
    pub base_url: Url,
}

impl MetadataService {
    /// The service that `user_data` is on, if its URL looks like one of a metadata service.
    pub fn serving(user_data: &Location) -> Option<Self> {
        let Location::Web(url) = user_data else { return None };
        let mut base_url = url.clone();
        base_url.set_path(url.path().strip_suffix(USER_DATA_PATH)?);
        Some(Self { base_url })
    }

    /// Fills in the instance ID and, unless the settings have given one, the host name.
    pub fn fill_in(&self, client: &Client, node: &mut NodeConfig) -> anyhow::Result<()> {
        node.instance_id = self.get(client, "instance-id")?;
        if node.hostname.is_none()
            && let Some(name) = self.get(client, "hostname")?
        {
            let hostname = name
                .parse()
                .map_err(anyhow::Error::msg)
                .advise("mend it in the Hardware, or set NODE_HOSTNAME")?;
            node.hostname = Some(hostname);
        }
        Ok(())
    }

    /// The value of one key of the meta-data, or `None` if it is not set.
    fn get(&self, client: &Client, key: &str) -> anyhow::Result<Option<String>> {
        let base_path = self.base_url.path().trim_end_matches('/');
        let mut url = self.base_url.clone();
        url.set_path(&format!("{base_path}{META_DATA_PATH}/{key}"));

        client.retry.retry(|| match client.try_read(&url, None) {
            Ok(reply) => Ok(single_line(&reply)),
            Err(failure) if failure.is_transient() => Err(failure),
            // The server has a value, but it could not be decoded.
            Err(failure) if find_cause::<EncodingError>(&failure.error).is_some() => Err(failure),
            // This may be a plain web server that has only the user data.
            Err(_) => Ok(None),
        })
    }
}

/// A value is one line. A longer reply is something else, such as a web page.
fn single_line(reply: &[u8]) -> Option<String> {
    let text = document::decode_lossy(reply);
    let text = text.trim();
    if text.is_empty() || text.contains('\n') {
        return None;
    }
    Some(text.to_owned())
}
