//! The settings of the actions that lint knows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::upstream;
use crate::Origin;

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
    match Origin::of(image) {
        Origin::Tinplate(action) => {
            // What upstream forgives, ours forgives too.
            let theirs = upstream::settings("image2disk", "");
            let with_lenience = |setting: &Setting| Setting {
                is_lenient: theirs
                    .iter()
                    .any(|it| it.variable == setting.variable && it.kind == Kind::GoInt),
                ..setting.clone()
            };
            ours(action).map(|settings| settings.iter().map(with_lenience).collect())
        }
        Origin::Upstream(action) => Some(upstream::settings(action, image)),
        Origin::Other => None,
    }
}
