//! The settings of the actions that lint knows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::upstream;
use tinplate_tinkerbell::ImageOrigin;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Setting {
    pub variable: String,
    pub flag: Option<String>,
    pub required: bool,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub choices: Vec<String>,
    /// Whether a bad value means the default, and not a failure.
    pub is_lenient: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Bool,
    Seconds,
    Number,
    Choice,
    /// What Go's `ParseBool` takes.
    GoBool,
    GoInt,
    Octal,
    HttpUrl,
    FilePath,
    Reference,
    Digest,
    /// These are kinds of our own actions' text.
    Mode,
    Checksum,
    Location,
    Address,
    Network,
    #[default]
    #[serde(other)]
    Text,
}

/// `cargo xtask docs` writes the file from each action's `--describe`.
static OURS: LazyLock<BTreeMap<String, Vec<Setting>>> =
    LazyLock::new(|| serde_json::from_str(include_str!("actions.json")).unwrap_or_default());

pub fn our_actions() -> impl Iterator<Item = &'static str> + Clone {
    OURS.keys().map(String::as_str)
}

pub fn ours(action: &str) -> Option<&'static [Setting]> {
    OURS.get(action).map(Vec::as_slice)
}

/// All that `image` reads, if it is known.
pub fn settings(image: &str) -> Option<Vec<Setting>> {
    match ImageOrigin::of(image) {
        ImageOrigin::Tinplate(action) => {
            ours(action).map(|all| all.iter().map(|it| refine(action, it)).collect())
        }
        ImageOrigin::Upstream(action) => Some(upstream::settings(action, image)),
        ImageOrigin::Other => None,
    }
}

/// `--describe` calls a value text, or seconds, even if it has a parser of its own. The end-to-end
/// tests hold what is added here against the actions.
fn refine(action: &str, setting: &Setting) -> Setting {
    let name = &*setting.variable;
    let kind = match (setting.kind, name) {
        (Kind::Seconds, _) if !name.ends_with("_SECONDS") => Kind::Text,
        (Kind::Text, "MODE" | "DIRMODE") => Kind::Mode,
        (Kind::Text, "IMG_CHECKSUM" | "TARFILE_CHECKSUM") => Kind::Checksum,
        (Kind::Text, "DEST_PATH") if action == "writefile" => Kind::FilePath,
        (Kind::Text, "NODE_GATEWAY") => Kind::Address,
        (Kind::Text, "NODE_ADDRESS") => Kind::Network,
        (Kind::Text, _) if name.ends_with("_URL") => Kind::Location,
        (kind, _) => kind,
    };
    let is_lenient = ["RETRY_DURATION_MINUTES", "PROGRESS_INTERVAL_SECONDS"].contains(&name);
    Setting { kind, is_lenient, ..setting.clone() }
}
