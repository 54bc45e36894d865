//! Whether cloud-init would take the user data. It passes over what it cannot read, and the machine
//! comes up with no way in.

use anyhow::{Context, anyhow, bail, ensure};
use flate2::read::MultiGzDecoder;
use tinplate_action::document;
use tinplate_yaml::python;

use super::mime;
use super::template::{self, Outline};
use crate::kind::Kind;
use crate::yaml::{Node, Value, text_at};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Archive,
    Patch,
    Config,
    Template,
    Script,
    Boothook,
    PartHandler,
    Include,
}

/// Each format's first line and MIME type. A longer line stands before its own beginning.
const FORMATS: [(Format, &str, &str); 8] = [
    (Format::Archive, "#cloud-config-archive", "text/cloud-config-archive"),
    (Format::Patch, "#cloud-config-jsonp", "text/cloud-config-jsonp"),
    (Format::Config, "#cloud-config", "text/cloud-config"),
    (Format::Template, "## template: jinja", "text/jinja2"),
    (Format::Script, "#!", "text/x-shellscript"),
    (Format::Boothook, "#cloud-boothook", "text/cloud-boothook"),
    (Format::PartHandler, "#part-handler", "text/part-handler"),
    (Format::Include, "#include", "text/x-include-url"),
];
const GZIP_TYPES: [&str; 8] = [
    "application/gzip",
    "application/gzip-compressed",
    "application/gzipped",
    "application/x-compress",
    "application/x-compressed",
    "application/x-gunzip",
    "application/x-gzip",
    "application/x-gzip-compressed",
];
const NO_HEADER: &str =
    "cloud-init would ignore it; its first line must be #cloud-config, or #! for a script";

impl Format {
    fn by_first_line(text: &str) -> Option<Self> {
        let start: String = text.trim_start().chars().take(32).collect::<String>().to_lowercase();
        FORMATS.iter().find(|(_, line, _)| start.starts_with(line)).map(|(format, ..)| *format)
    }

    fn by_type(content_type: &str) -> Option<Self> {
        match content_type {
            "text/x-include-once-url" => Some(Self::Include),
            "text/x-shellscript-per-boot"
            | "text/x-shellscript-per-instance"
            | "text/x-shellscript-per-once" => Some(Self::Script),
            _ => {
                FORMATS.iter().find(|(.., name)| *name == content_type).map(|(format, ..)| *format)
            }
        }
    }
}

/// Fails if cloud-init would drop `text` or a part that is meant for it, and gives warnings
/// otherwise. `facts` are all that a template may use, if that is known.
pub fn check(text: &str, facts: Option<&serde_json::Value>) -> anyhow::Result<Vec<String>> {
    let mut checker = Checker { facts, place: String::new(), warnings: Vec::new(), taken: 0 };
    if !mime::has_headers(text) {
        Kind::CloudInit.admit(text)?;
    }
    if mime::is_message(text) {
        checker.message(text)?;
    } else {
        let start: String = text.chars().take(16).collect();
        ensure!(
            !start.to_lowercase().starts_with("content-type:"),
            "cloud-init would ignore it; add MIME-Version: 1.0 to its headers"
        );
        checker.content(Format::by_first_line(text).context(NO_HEADER)?, text)?;
    }
    ensure!(
        checker.taken > 0,
        "cloud-init would ignore it, since no part has a type that it knows"
    );
    Ok(checker.warnings)
}

struct Checker<'a> {
    facts: Option<&'a serde_json::Value>,
    /// The part that is being checked, as the start of a warning.
    place: String,
    warnings: Vec<String>,
    /// How many parts cloud-init has a use for.
    taken: usize,
}

impl Checker<'_> {
    fn warn(&mut self, warning: &str) {
        self.warnings.push(format!("{}{warning}", self.place));
    }

    /// Runs `check` with `name` in front of its errors and warnings.
    fn within(
        &mut self,
        name: String,
        check: impl FnOnce(&mut Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let outer_len = self.place.len();
        self.place += &format!("{name}: ");
        check(self).context(name)?;
        self.place.truncate(outer_len);
        Ok(())
    }

    fn message(&mut self, text: &str) -> anyhow::Result<()> {
        let mut unpacked_len = 0;
        let has_headers = mime::has_headers(text);
        for (part, number) in mime::parts(text)?.iter().zip(1..) {
            let name = if has_headers {
                format!("MIME part {number}")
            } else {
                "read as MIME, since it holds the words MIME-Version:".into()
            };
            self.within(name, |checker| checker.part(part, &mut unpacked_len))?;
        }
        Ok(())
    }

    fn part(&mut self, part: &mime::Part, unpacked_len: &mut u64) -> anyhow::Result<()> {
        let mut content_type = part.content_type();
        let mut content = part.content()?;
        if GZIP_TYPES.contains(&&*content_type) {
            content = document::read_bytes(MultiGzDecoder::new(&content[..])).context("gzip")?;
            content_type = "text/plain".into();
            *unpacked_len += content.len() as u64;
            ensure!(*unpacked_len <= 16 * document::MAX_LEN, "the parts unpack to over 256 MiB");
        }
        let text = String::from_utf8_lossy(&content);
        let is_vague =
            matches!(&*content_type, "text/plain" | "text/x-not-multipart" | "text/x-shellscript");
        let by_first_line = Format::by_first_line(&text).filter(|_| is_vague);
        let Some(format) = by_first_line.or(Format::by_type(&content_type)) else {
            self.pass_over(&text);
            return Ok(());
        };
        ensure!(std::str::from_utf8(&content).is_ok(), "it is not UTF-8 text; save it as that");
        // Python hands such a part over in Latin-1, with `\u20ac` for what that lacks, and
        // cloud-init reads it as UTF-8.
        const ENCODE: &str = "use ASCII, or give the part Content-Transfer-Encoding: base64";
        if let Some(offset) = part.body.find(|c| ('\u{80}'..='\u{ff}').contains(&c)) {
            let line = 1 + part.body[..offset].matches('\n').count();
            bail!("cloud-init would drop it for a character in its line {line}; {ENCODE}");
        }
        if !part.body.is_ascii() {
            self.warn(&format!("cloud-init will write \\u codes for what is not ASCII; {ENCODE}"));
        }
        self.content(format, &text)
    }

    /// Such a part may be meant for a part handler, or for another program.
    fn pass_over(&mut self, text: &str) {
        if !text.is_empty() {
            self.warn("cloud-init itself has no use for a part of this type");
        }
    }

    fn content(&mut self, format: Format, text: &str) -> anyhow::Result<()> {
        self.taken += 1;
        match format {
            Format::Config => self.config(text)?,
            Format::Archive => self.archive(text)?,
            Format::Template => self.template(text)?,
            Format::Script => self.script(text),
            Format::Patch => patch(text)?,
            // Only the machine can run or fetch these.
            Format::Boothook | Format::PartHandler | Format::Include => {}
        }
        Ok(())
    }

    /// `None` if there is nothing in it.
    fn yaml(&mut self, text: &str) -> anyhow::Result<Option<Node>> {
        let document =
            python::parse(text).map_err(|error| anyhow!("cloud-init would ignore it: {error}"))?;
        if let [first, more @ ..] = &document.repeated_keys[..] {
            let more = if more.is_empty() { "" } else { ", as do later lines" };
            self.warn(&format!(
                "line {first} repeats a key{more}; cloud-init keeps only a key's last value"
            ));
        }
        Ok(document.root.filter(|root| !root.is_null()))
    }

    fn config(&mut self, text: &str) -> anyhow::Result<()> {
        let Some(root) = self.yaml(text)? else { return Ok(()) };
        ensure!(
            matches!(*root.value, Value::Map(_)),
            "a #cloud-config must be a map of keys and values; mend it"
        );
        if let Some(rule) = super::merge_rule(&root) {
            ensure!(
                has_known_mergers(rule),
                "cloud-init would ignore it: line {}: the merge rule must be made of dict(), \
                 list() and str()",
                rule.key_line
            );
        }
        Ok(())
    }

    fn archive(&mut self, text: &str) -> anyhow::Result<()> {
        let Some(root) = self.yaml(text)? else { return Ok(()) };
        ensure!(
            matches!(*root.value, Value::List(_)),
            "a #cloud-config-archive must be a list of parts; mend it"
        );
        for entry in root.items() {
            self.within(format!("the entry at line {}", entry.line), |checker| {
                checker.entry(entry)
            })?;
        }
        Ok(())
    }

    fn entry(&mut self, entry: &Node) -> anyhow::Result<()> {
        let is_text = |node: &Node| matches!(*node.value, Value::Scalar { plain: false, .. });
        let content = match &*entry.value {
            Value::Map(pairs) => {
                pairs.iter().find(|(key, _)| key == "content").map(|(_, node)| node)
            }
            _ => Some(entry),
        };
        ensure!(
            content.is_none_or(is_text),
            "cloud-init needs its content as text; write content: | above it"
        );
        let text = content.and_then(Node::text).unwrap_or_default();
        let format = match text_at(entry, "type").filter(|name| !name.is_empty()) {
            Some(name) if name.contains('/') => Format::by_type(&name.to_lowercase()),
            Some(_) => bail!("cloud-init needs a type such as text/cloud-config; mend it"),
            None => Format::by_first_line(text).or(Some(Format::Config)),
        };
        match format {
            Some(Format::Archive | Format::Include) => {
                bail!("cloud-init would ignore an #include or an archive here; use a MIME message")
            }
            Some(format) => self.content(format, text)?,
            None => self.pass_over(text),
        }
        Ok(())
    }

    fn template(&mut self, text: &str) -> anyhow::Result<()> {
        let body = template::body(text).context(
            "cloud-init would ignore it; its first line must be just ## template: jinja",
        )?;
        let outline = Outline::of(body)?;
        if let Some(facts) = self.facts {
            outline.check_facts(facts)?;
        }
        match Format::by_first_line(body) {
            Some(Format::Config) if outline.is_complete => self.config(&outline.text)?,
            Some(Format::Config) => {
                // The outline has every branch, so a fault in it may not be in the real result.
                if let Err(doubt) = python::parse(&outline.text) {
                    self.warn(&format!(
                        "unless its Jinja changes this, cloud-init will ignore it: {doubt}"
                    ));
                }
            }
            Some(Format::Script) => {}
            Some(Format::Boothook) => self.warn("older cloud-init ignores a boothook in Jinja"),
            // The line is made at boot.
            None if body.trim_start().starts_with('{') => {}
            _ => bail!(
                "cloud-init would ignore it; its line below the Jinja header must be \
                 #cloud-config, or #! for a script"
            ),
        }
        Ok(())
    }

    fn script(&mut self, text: &str) {
        if !text.starts_with("#!") {
            self.warn("the script cannot be run, since #! is not at its very start");
        }
        let first_line = text.split('\n').next().unwrap_or_default();
        if !first_line.ends_with('\r') && text.contains("\r\n") {
            self.warn("the script keeps its CRLF line ends, since its first line has none");
        }
    }
}

fn patch(text: &str) -> anyhow::Result<()> {
    // Blank lines stay, so that an error has the right line.
    let json = text.replacen("#cloud-config-jsonp", "", 1);
    let patch: serde_json::Value = serde_json::from_str(&json)
        .map_err(|error| anyhow!("cloud-init would ignore it, since it is not JSON: {error}"))?;
    ensure!(patch.is_array(), "a #cloud-config-jsonp must be a list of operations; mend it");
    Ok(())
}

/// A rule is text such as `list(append)+dict()`, or a list of names with their settings.
fn has_known_mergers(rule: &Node) -> bool {
    let is_known = |name: &str| matches!(name, "dict" | "list" | "str");
    if let Some(text) = rule.text() {
        let text = text.to_lowercase();
        let mut calls = text.split('+').map(str::trim).filter(|call| !call.is_empty());
        return calls.all(|call| {
            call.ends_with(')') && call.split_once('(').is_some_and(|(name, _)| is_known(name))
        });
    }
    rule.pairs().is_empty()
        && rule.items().iter().all(|merger| {
            let has_settings = merger.pairs().iter().any(|(key, _)| key == "settings");
            let name = merger.at(&["name"]).filter(|_| has_settings).or(merger.items().first());
            name.and_then(Node::text).is_some_and(is_known)
        })
}
