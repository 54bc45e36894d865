//! The user data, and what else the metadata service knows of the machine.

use anyhow::{Context, ensure};
use flate2::read::MultiGzDecoder;
use tinplate_action::retry::Fault;
use tinplate_action::{Advise, document};
use tinplate_fetch::{Client, EncodingError, Location};
use url::Url;

use crate::cloud_init::mime;
use crate::node::Node;

const USER_DATA_PATH: &str = "/2009-04-04/user-data";

pub struct UserData {
    /// Without what editors add and not every system takes: a byte order mark, their line ends, and
    /// blank lines or `---` in front.
    pub text: String,
    /// What a system that fetches it by itself reads, once unpacked.
    pub as_served: Vec<u8>,
}

pub fn user_data(client: &Client, location: &Location) -> anyhow::Result<UserData> {
    decode(&client.read(location)?).with_context(|| format!("cannot use {location}"))
}

/// `bytes` without gzip, if they have it.
pub fn unpack(bytes: &[u8]) -> anyhow::Result<Vec<u8>> {
    match bytes {
        [0x1f, 0x8b, ..] => document::read_bytes(MultiGzDecoder::new(bytes)).context("gzip"),
        _ => Ok(bytes.to_vec()),
    }
}

fn decode(bytes: &[u8]) -> anyhow::Result<UserData> {
    let as_served = unpack(bytes)?;
    let text = document::decode_exactly(&as_served)?;
    ensure!(
        !text.trim().is_empty(),
        "the user data is empty, which is the metadata service's answer when none is set; set \
         spec.userData in the machine's Hardware"
    );
    let text = with_unix_line_ends(without_blank_lines_in_front(&text));
    // Editors and linters put YAML's marker first, where it hides the line that cloud-init goes by.
    let is_header =
        |rest: &&str| rest.starts_with("#cloud-config") || rest.starts_with("## template:");
    let text = text.strip_prefix("---\n").filter(is_header).unwrap_or(&text).to_owned();
    Ok(UserData { text, as_served })
}

fn without_blank_lines_in_front(text: &str) -> &str {
    let blank = &text[..text.len() - text.trim_start().len()];
    &text[blank.rfind(['\r', '\n']).map_or(0, |last_end| last_end + 1)..]
}

/// The first line shows how the file ends its lines, as it does for cloud-init. Any other carriage
/// return is content. A MIME message is left alone, since each part has line ends of its own.
fn with_unix_line_ends(text: &str) -> String {
    let from_first_end = text.trim_start_matches(|c| c != '\r' && c != '\n');
    if from_first_end.starts_with("\r\n") && !mime::has_headers(text) {
        text.replace("\r\n", "\n")
    } else if from_first_end.starts_with('\r') && !from_first_end.starts_with("\r\n") {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.to_owned()
    }
}

/// The base URL of the metadata service, if `user_data` is on one.
pub fn metadata_service(user_data: &Location) -> Option<Url> {
    let Location::Web(url) = user_data else { return None };
    let mut base = url.clone();
    base.set_path(url.path().strip_suffix(USER_DATA_PATH)?);
    Some(base)
}

/// Fills in the instance ID and, unless it is set, the host name.
pub fn complete(client: &Client, user_data: &Location, node: &mut Node) -> anyhow::Result<()> {
    let Some(service) = metadata_service(user_data) else { return Ok(()) };
    node.instance_id = fact(client, &service, "instance-id")?;
    if node.hostname.is_none() {
        let name = fact(client, &service, "hostname")?.map(|name| name.parse());
        let name = name.transpose().map_err(anyhow::Error::msg);
        node.hostname = name.advise("mend it in the Hardware, or set NODE_HOSTNAME")?;
    }
    Ok(())
}

/// `None` if it is not set, or if this is a plain web server that has only the user data.
fn fact(client: &Client, service: &Url, name: &str) -> anyhow::Result<Option<String>> {
    let mut url = service.clone();
    url.set_path(&format!("{}/2009-04-04/meta-data/{name}", service.path().trim_end_matches('/')));
    client.retry.repeat(|| match client.read_once(&url, None) {
        Ok(bytes) => {
            let text = document::decode_lossy(&bytes).trim().to_owned();
            Ok(Some(text).filter(|text| !text.is_empty() && !text.contains('\n')))
        }
        Err(failure @ (Fault::Passing, _)) => Err(failure),
        Err((fault, error)) if error.is::<EncodingError>() => Err((fault, error)),
        Err(_) => Ok(None),
    })
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn packing_and_padding_make_no_difference() {
        let saved = b"\xef\xbb\xbf\r\n \r\n#!/bin/sh\r\n  a\r\n";
        let mut packed = Vec::new();
        flate2::read::GzEncoder::new(&saved[..], Default::default())
            .read_to_end(&mut packed)
            .unwrap();
        for bytes in [&saved[..], &packed] {
            assert_eq!(decode(bytes).unwrap().text, "#!/bin/sh\n  a\n");
        }
        assert_eq!(decode(b"---\n#cloud-config\n").unwrap().text, "#cloud-config\n");
        assert!(decode(&packed[..packed.len() - 1]).is_err());
        assert!(decode(b" \n").err().unwrap().to_string().contains("spec.userData"));
    }

    #[test]
    fn only_the_files_own_line_ends_are_changed() {
        for (saved, expected) in [
            ("#!/bin/sh\necho 'a\rb\r\n'\n", "#!/bin/sh\necho 'a\rb\r\n'\n"),
            ("#!/bin/sh\r\necho 'a\rb'\r\n", "#!/bin/sh\necho 'a\rb'\n"),
            ("\r#!/bin/sh\recho a\r", "#!/bin/sh\necho a\n"),
            ("MIME-Version: 1.0\r\n\r\n#!\na\r\n", "MIME-Version: 1.0\r\n\r\n#!\na\r\n"),
        ] {
            assert_eq!(decode(saved.as_bytes()).unwrap().text, expected);
        }
    }
}
