//! Putting the user's values into a system's template.
//!
//! A template is not YAML until it is rendered, so it is edited as text. What goes into the middle
//! of a value has been checked to need no quoting, and what is a whole value is quoted.

use std::net::IpAddr;

use anyhow::{Context, ensure};

use super::options::Options;
use super::shipped;

/// The template of the chosen system, with the values in `options`.
pub fn fill_in(options: &Options) -> anyhow::Result<String> {
    let text = shipped::template(&options.system).context("no such template")?;
    let text =
        text.replace(shipped::CONTROL_PLANE_LIST, &go_list(&options.control_plane_addresses));
    // The template's own checksum fits neither another image nor a second checksum.
    let drops_own_checksum = options.image_url.is_some() || options.image_checksum.is_some();

    let mut filled = String::new();
    let mut has_disk_image = false;
    for line in text.lines() {
        let content = line.trim_start();
        let indent = &line[..line.len() - content.len()];
        if let Some(image) = action_image(content, options) {
            filled += &format!("{indent}image: {image}\n");
        } else if content.starts_with("IMG_URL:") && !has_disk_image {
            // Only the first image is the system's. A second is for another disk.
            has_disk_image = true;
            filled += &match &options.image_url {
                Some(url) => format!("{indent}IMG_URL: {}\n", quote(url)),
                None => replace_examples(line, options),
            };
            if let Some(checksum) = &options.image_checksum {
                filled += &format!("{indent}IMG_CHECKSUM: {}\n", quote(checksum));
            }
        } else if !(content.starts_with("IMG_CHECKSUM:") && drops_own_checksum) {
            filled += &replace_examples(line, options);
        }
    }
    ensure!(
        has_disk_image || options.image_url.is_none(),
        "{} writes no image; leave out --image-url",
        options.system
    );
    ensure!(
        has_disk_image || options.image_checksum.is_none(),
        "{} writes no image; leave out --image-checksum",
        options.system
    );
    Ok(filled)
}

/// A call of the template function `list`, such as `list "192.0.2.10" "192.0.2.11"`.
fn go_list(addresses: &[IpAddr]) -> String {
    let mut call = String::from("list");
    for address in addresses {
        call += &format!(" \"{address}\"");
    }
    call
}

/// If `line` names an action's image, that image in the user's registry and with their tag.
fn action_image(line: &str, options: &Options) -> Option<String> {
    let example = line.strip_prefix("image: ")?;
    // What is left is such as `/tinplate/kexec:`.
    let action = example.strip_prefix(shipped::REGISTRY)?.strip_suffix(shipped::TAG)?;
    let image = format!("{}{action}{}", options.registry, options.tag);
    // To YAML, the bracket of an IPv6 address would start a list.
    Some(if image.starts_with('[') { quote(&image) } else { image })
}

/// `line` with the user's Talos version and metadata service, and with a line end.
fn replace_examples(line: &str, options: &Options) -> String {
    let line = line
        .replace(shipped::TALOS_VERSION, &options.talos_version)
        .replace(shipped::METADATA_URL, &options.metadata_url);
    line + "\n"
}

/// `text` in YAML's double quotes.
fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted += &format!("\\{c}"),
            // clusterctl would expand `$`, and Go's templates `{{`. The ranges take in all control
            // characters and Unicode's line separators.
            '$' | '{' | '\0'..' ' | '\x7f'..='\u{ffff}' => {
                quoted += &format!("\\u{:04x}", u32::from(c));
            }
            _ => quoted.push(c),
        }
    }
    quoted.push('"');
    quoted
}
