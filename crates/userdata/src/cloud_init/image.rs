//! The configuration that an image's cloud-init comes with.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tinplate_action::{document, log};
use tinplate_disk::Root;
use tinplate_yaml::python;

use super::template::{self, Outline};
use crate::yaml::Node;

const MAIN: &str = "/etc/cloud/cloud.cfg";
const DIRECTORY: &str = "/etc/cloud/cloud.cfg.d";
/// Named to be read after the files that most images come with, and before a user's `99_z…`.
pub const CONFIG: &str = "/etc/cloud/cloud.cfg.d/99_tinplate.cfg";
/// Written only if the image's files would defeat a setting, and named to be read last.
pub const OVERRIDES: &str = "/etc/cloud/cloud.cfg.d/zz_tinplate.cfg";
const DISABLED: &str = "/etc/cloud/cloud-init.disabled";
/// How Ubuntu's installer signs that file.
const BY_INSTALLER: &str = "Disabled by Ubuntu live installer";
/// The units without which cloud-init does not apply all user data, in old and new versions.
const UNITS: [&str; 7] = [
    "cloud-config.service",
    "cloud-final.service",
    "cloud-init.target",
    "cloud-init-local.service",
    "cloud-init.service",
    "cloud-init-main.service",
    "cloud-init-network.service",
];

pub struct ConfigFile {
    pub path: String,
    pub root: Node,
}

impl ConfigFile {
    /// Whether it wins over the file at `path`, by its name or by a merge rule that replaces.
    pub fn outranks(&self, path: &str) -> bool {
        let rule = super::merge_rule(&self.root).map(|rule| rule.to_json().to_string());
        let rule = rule.unwrap_or_default().to_lowercase();
        let replaces = rule.split("dict").skip(1).any(|rest| {
            // The settings end with the call, or with the list that holds them.
            let settings = rest.split([')', ']']).next().unwrap_or_default();
            settings.replace("no_replace", "").contains("replace")
        });
        replaces || self.path != MAIN && *self.path > *path
    }
}

/// cloud-init's files, other than ours, in the order of rising rank.
pub fn config_files(root: &Root) -> anyhow::Result<Vec<ConfigFile>> {
    let mut paths = vec![MAIN.to_owned()];
    paths.extend(files_in(root, DIRECTORY).into_iter().filter(|path| path.ends_with(".cfg")));
    let mut files = Vec::new();
    for path in paths.into_iter().filter(|path| path != CONFIG && path != OVERRIDES) {
        let text = document::read(root.file(&path)?)
            .with_context(|| format!("cloud-init would stop at the image's {path}"))?;
        let outline = template::body(&text).and_then(|body| Outline::of(body).ok());
        match python::parse(outline.as_ref().map_or(&text, |outline| &outline.text)) {
            Ok(document) => files.extend(document.root.map(|root| ConfigFile { path, root })),
            // cloud-init passes over such a file too.
            Err(error) => log::warn(format_args!("the image's {path} cannot be read: {error}")),
        }
    }
    let main = files.first().filter(|file| file.path == MAIN);
    let directory = main.and_then(|main| main.root.pairs().iter().find(|(key, _)| key == "conf_d"));
    if let Some((_, directory)) = directory {
        ensure!(
            directory.text().map(Path::new) == Some(Path::new(DIRECTORY)),
            "the image's {MAIN} keeps cloud-init from reading {DIRECTORY}; remove conf_d from it"
        );
    }
    Ok(files)
}

/// The paths of the regular files in `directory`, sorted. A missing directory has none.
pub fn files_in(root: &Root, directory: &str) -> Vec<String> {
    let names = root.list(directory).unwrap_or_default();
    let paths = names.into_iter().map(|name| format!("{directory}/{name}"));
    paths.filter(|path| root.file(path).is_ok()).collect()
}

/// `None` if there is no such file.
pub fn read(root: &Root, path: impl AsRef<Path>) -> Option<String> {
    let bytes = document::read_bytes(root.file(path).ok()?).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Fails if the image's maker has turned cloud-init off. Ubuntu's installer does so after every
/// installation, and its marker is returned, to be set aside.
pub fn check_enabled(root: &Root) -> anyhow::Result<Option<String>> {
    for unit in UNITS {
        let path = format!("/etc/systemd/system/{unit}");
        let target = root.resolve(path.as_ref()).unwrap_or_default();
        ensure!(
            target != Path::new("./dev/null"),
            "the image has masked a unit of cloud-init; remove {path} from it"
        );
    }
    if !root.has(DISABLED) {
        return Ok(None);
    }
    if !read(root, DISABLED).is_some_and(|text| text.starts_with(BY_INSTALLER)) {
        bail!("the image has turned cloud-init off; remove {DISABLED} from it");
    }
    Ok(Some(DISABLED.into()))
}

/// A path by which `std::fs` reaches `path` itself, even if that is a link.
pub fn reach(root: &Root, path: &Path) -> io::Result<PathBuf> {
    let (Some(directory), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    Ok(root.reach(&root.resolve(directory)?).join(name))
}

/// Renames `path` so that nothing reads it, and replaces nothing that was set aside before.
pub fn set_aside(root: &Root, path: &Path, why: &str) -> anyhow::Result<()> {
    let name = |number: u32| match number {
        1 => format!("{}.before-tinplate", path.display()),
        _ => format!("{}.before-tinplate-{number}", path.display()),
    };
    let new = (1..).map(name).find(|new| !root.has(new)).unwrap_or_default();
    let rename = || std::fs::rename(reach(root, path)?, reach(root, new.as_ref())?);
    rename().with_context(|| format!("cannot rename {}", path.display()))?;
    log::warn(format_args!("renamed {} to {new}, since {why}", path.display()));
    Ok(())
}
