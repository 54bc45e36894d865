//! Checking that cloud-init would take the user data. It skips what it cannot read, and the machine
//! then comes up with no user or key to log in with.

use anyhow::{Context, bail, ensure};
use flate2::read::MultiGzDecoder;
use tinplate_action::document;
use tinplate_yaml::{Node, Value, python};

use super::format::{self, Format};
use super::merge_rule;
use super::template::{self, Preview};
use crate::kind::UserDataKind;
use crate::nocloud::MetaData;
use crate::{mime, yaml};

/// The most that all the gzip parts of a message may unpack to.
const MAX_UNPACKED_LEN: u64 = 256 << 20;

/// Fails if cloud-init would drop `text` or a part that is meant for it, and returns warnings
/// otherwise. `meta_data` is all that a template may look up, if that is known.
pub fn check(text: &str, meta_data: Option<&MetaData>) -> anyhow::Result<Vec<String>> {
    if !mime::has_headers(text) {
        UserDataKind::CloudInit.reject_other_kinds(text)?;
    }
    let mut checker = Checker { meta_data, ..Checker::default() };
    if mime::is_message(text) {
        checker.check_message(text)?;
    } else {
        ensure!(
            !format::starts_with_any_case(text, "content-type:"),
            "cloud-init would ignore it; add MIME-Version: 1.0 to its headers"
        );
        let format = Format::by_first_line(text).context(
            "cloud-init would ignore it; its first line must be #cloud-config, or #! for a script",
        )?;
        checker.check_content(format, text)?;
    }
    ensure!(
        checker.has_known_part,
        "cloud-init would ignore it, since no part has a type that it knows"
    );
    Ok(checker.warnings)
}

/// Walks through the parts of the user data as cloud-init does, and collects warnings.
#[derive(Default)]
struct Checker<'a> {
    meta_data: Option<&'a MetaData<'a>>,
    /// Names the part that is being checked, such as `MIME part 2: `.
    warning_prefix: String,
    warnings: Vec<String>,
    /// Whether any part so far is in one of cloud-init's formats.
    has_known_part: bool,
    /// What the gzip parts so far have unpacked to.
    unpacked_len: u64,
}

impl Checker<'_> {
    fn warn(&mut self, warning: &str) {
        self.warnings.push(format!("{}{warning}", self.warning_prefix));
    }

    /// Runs `check` with the part's `name` in front of its errors and warnings.
    fn within_part(
        &mut self,
        name: String,
        check: impl FnOnce(&mut Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let outer_prefix_len = self.warning_prefix.len();
        self.warning_prefix += &format!("{name}: ");
        check(self).context(name)?;
        self.warning_prefix.truncate(outer_prefix_len);
        Ok(())
    }

    /// Checks each part of a MIME message.
    fn check_message(&mut self, text: &str) -> anyhow::Result<()> {
        let has_headers = mime::has_headers(text);
        for (number, part) in (1..).zip(mime::parts(text)?) {
            let name = if has_headers {
                format!("MIME part {number}")
            } else {
                // The author did not mean it as a message, and needs to be told why it is one.
                "read as MIME, since it holds the words MIME-Version:".into()
            };
            self.within_part(name, |checker| checker.check_mime_part(&part))?;
        }
        Ok(())
    }

    /// Decodes one part, and checks it if it has a format that cloud-init knows.
    fn check_mime_part(&mut self, part: &mime::Part) -> anyhow::Result<()> {
        let mut content_type = part.content_type();
        let mut content = part.decoded_body()?;
        if format::is_gzip(&content_type) {
            content = document::read_bytes(MultiGzDecoder::new(&content[..])).context("gzip")?;
            // What was inside is known by its first line.
            content_type = "text/plain".into();
            self.unpacked_len += content.len() as u64;
            ensure!(self.unpacked_len <= MAX_UNPACKED_LEN, "the parts unpack to over 256 MiB");
        }
        let text = String::from_utf8_lossy(&content);
        let Some(format) = Format::of_mime_part(&content_type, &text) else {
            self.warn_of_unknown_type(&text);
            return Ok(());
        };
        ensure!(std::str::from_utf8(&content).is_ok(), "it is not UTF-8 text; save it as that");
        self.check_body_is_ascii(part.body)?;
        self.check_content(format, &text)
    }

    /// Python hands a part's raw body over in Latin-1, with codes such as `\u20ac` for what Latin-1
    /// lacks, and cloud-init then reads that as UTF-8. So only ASCII arrives as it was written.
    fn check_body_is_ascii(&mut self, body: &str) -> anyhow::Result<()> {
        const ADVICE: &str = "use ASCII, or give the part Content-Transfer-Encoding: base64";
        let is_upper_half_of_latin1 = |c: char| matches!(c, '\u{80}'..='\u{ff}');
        if let Some(offset) = body.find(is_upper_half_of_latin1) {
            let line = 1 + body[..offset].matches('\n').count();
            bail!("cloud-init would drop it for a character in its line {line}; {ADVICE}");
        }
        if !body.is_ascii() {
            self.warn(&format!("cloud-init will write \\u codes for what is not ASCII; {ADVICE}"));
        }
        Ok(())
    }

    /// This is no error, since the part may be meant for a part handler or for another program.
    fn warn_of_unknown_type(&mut self, text: &str) {
        if !text.is_empty() {
            self.warn("cloud-init itself has no use for a part of this type");
        }
    }

    /// Checks `text` by the rules of its `format`.
    fn check_content(&mut self, format: Format, text: &str) -> anyhow::Result<()> {
        self.has_known_part = true;
        match format {
            Format::CloudConfig => self.check_cloud_config(text)?,
            Format::Archive => self.check_archive(text)?,
            Format::Template => self.check_template(text)?,
            Format::Script => self.check_script(text),
            Format::JsonPatch => check_json_patch(text)?,
            // Only the machine can run or fetch these.
            Format::Boothook | Format::PartHandler | Format::Include => {}
        }
        Ok(())
    }

    /// Parses `text` as cloud-init does. `None` if there is nothing in it.
    fn parse_yaml(&mut self, text: &str) -> anyhow::Result<Option<Node>> {
        let document = python::parse(text).context("cloud-init would ignore it")?;
        if let Some((first_line, later_lines)) = document.repeated_keys.split_first() {
            let more = if later_lines.is_empty() { "" } else { ", as do later lines" };
            self.warn(&format!(
                "line {first_line} repeats a key{more}; cloud-init keeps only a key's last value"
            ));
        }
        Ok(document.root.filter(|root| !root.is_null()))
    }

    /// Checks only what makes cloud-init drop the whole document, and not each setting.
    fn check_cloud_config(&mut self, text: &str) -> anyhow::Result<()> {
        let Some(root) = self.parse_yaml(text)? else { return Ok(()) };
        ensure!(
            matches!(*root.value, Value::Map(_)),
            "a #cloud-config must be a map of keys and values; mend it"
        );
        if let Some(rule) = merge_rule::find(&root) {
            ensure!(
                merge_rule::has_only_known_mergers(rule),
                "cloud-init would ignore it: line {}: the merge rule must be made of dict(), \
                 list() and str()",
                rule.key_line
            );
        }
        Ok(())
    }

    /// Checks each entry of a `#cloud-config-archive`.
    fn check_archive(&mut self, text: &str) -> anyhow::Result<()> {
        let Some(root) = self.parse_yaml(text)? else { return Ok(()) };
        let Value::List(entries) = &*root.value else {
            bail!("a #cloud-config-archive must be a list of parts; mend it");
        };
        for entry in entries {
            let name = format!("the entry at line {}", entry.line);
            self.within_part(name, |checker| checker.check_archive_entry(entry))?;
        }
        Ok(())
    }

    fn check_archive_entry(&mut self, entry: &Node) -> anyhow::Result<()> {
        let text = archive_entry_content(entry)?;
        let format = match yaml::text_at(entry, "type").unwrap_or_default() {
            // Unlike elsewhere, content without a header is taken here, as cloud-config.
            "" => Some(Format::by_first_line(text).unwrap_or(Format::CloudConfig)),
            name if name.contains('/') => Format::by_content_type(&name.to_lowercase()),
            _ => bail!("cloud-init needs a type such as text/cloud-config; mend it"),
        };
        match format {
            Some(Format::Archive | Format::Include) => {
                bail!("cloud-init would ignore an #include or an archive here; use a MIME message")
            }
            Some(format) => self.check_content(format, text)?,
            None => self.warn_of_unknown_type(text),
        }
        Ok(())
    }

    /// Checks the Jinja, and then as much of its result as can be known here.
    fn check_template(&mut self, text: &str) -> anyhow::Result<()> {
        let body = template::body(text).context(
            "cloud-init would ignore it; its first line must be just ## template: jinja",
        )?;
        let preview = Preview::render(body)?;
        if let Some(meta_data) = self.meta_data {
            preview.check_variables(meta_data)?;
        }
        match Format::by_first_line(body) {
            Some(Format::CloudConfig) if preview.has_final_shape => {
                self.check_cloud_config(&preview.text)?;
            }
            Some(Format::CloudConfig) => {
                // The preview has every branch, so an error in it may not be in the real result.
                if let Err(error) = python::parse(&preview.text) {
                    self.warn(&format!(
                        "unless its Jinja changes this, cloud-init will ignore it: {error}"
                    ));
                }
            }
            Some(Format::Script) => {}
            Some(Format::Boothook) => self.warn("older cloud-init ignores a boothook in Jinja"),
            // A tag comes first, so the first line is known only once the machine renders it.
            None if body.trim_start().starts_with('{') => {}
            _ => bail!(
                "cloud-init would ignore it; its line below the Jinja header must be \
                 #cloud-config, or #! for a script"
            ),
        }
        Ok(())
    }

    /// A script is never refused, since cloud-init takes any. It may still fail to run.
    fn check_script(&mut self, text: &str) {
        if !text.starts_with("#!") {
            self.warn("the script cannot be run, since #! is not at its very start");
        }
        // cloud-init converts a script's line ends only if its first line ends with CRLF.
        let first_line = text.split('\n').next().unwrap_or_default();
        if !first_line.ends_with('\r') && text.contains("\r\n") {
            self.warn("the script keeps its CRLF line ends, since its first line has none");
        }
    }
}

/// An entry of an archive is either a map with `content`, or the content itself.
fn archive_entry_content(entry: &Node) -> anyhow::Result<&str> {
    let content = match &*entry.value {
        Value::Map(fields) => match fields.iter().find(|(key, _)| key == "content") {
            Some((_, content)) => content,
            None => return Ok(""),
        },
        _ => entry,
    };
    match &*content.value {
        // From the PyYAML reader, a plain scalar is a number, a boolean or null.
        Value::Scalar { text, plain: false } => Ok(text),
        _ => bail!("cloud-init needs its content as text; write content: | above it"),
    }
}

/// Checks that a `#cloud-config-jsonp` is a list in JSON.
fn check_json_patch(text: &str) -> anyhow::Result<()> {
    // The header's line stays, empty, so that an error has the right line number.
    let json = text.replacen("#cloud-config-jsonp", "", 1);
    let patch: serde_json::Value =
        serde_json::from_str(&json).context("cloud-init would ignore it, since it is not JSON")?;
    ensure!(patch.is_array(), "a #cloud-config-jsonp must be a list of operations; mend it");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cloud_init_would_pass_over_is_refused_without_being_quoted() {
        for (text, cause) in [
            ("password: hunter2", "first line must be #cloud-config"),
            ("#cloud-config\na: b\npassword: hunter2: x", "line 3"),
            ("#cloud-config\npassword: *hunter2", "line 2: an alias has no anchor"),
            ("#cloud-config\n- hunter2", "must be a map"),
            ("#cloud-config\na: b\n---\npassword: hunter2", "line 3: a second YAML document"),
            ("## template: jinja\npassword: hunter2", "below the Jinja header must be"),
            ("## template: jinja\n#cloud-config\na: b\npassword: hunter2: x", "line 4"),
            ("Content-Type: multipart/mixed; boundary=hunter2\n\n", "add MIME-Version"),
            ("{\"ignition\": \"hunter2\"}", "it is Ignition JSON"),
        ] {
            let error = format!("{:#}", check(text, None).unwrap_err());
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn what_cloud_init_would_take_passes() {
        for text in [
            "#cloud-config\n",
            "#cloud-config\n---\na: b\n...\n",
            "#!/bin/sh\n: :",
            "## template: jinja\n#cloud-config\n{% if a %}",
            "## template: jinja\n{% set a = 1 %}\n#cloud-config",
            "Content-Type: multipart/mixed; boundary=a\nMIME-Version: 1.0\n\n--a\n\n#!/bin/sh",
            &crate::kubeadm::sample(""),
        ] {
            check(text, None).unwrap();
        }
    }
}
