//! The configuration that an image's cloud-init comes with.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tinplate_action::{document, log};
use tinplate_disk::Root;
use tinplate_yaml::{Node, python};

use super::merge_rule;
use super::template::{self, Preview};

const MAIN_CONFIG: &str = "/etc/cloud/cloud.cfg";
const CONFIG_DIRECTORY: &str = "/etc/cloud/cloud.cfg.d";
/// Named to outrank the files that most images come with, but not a user's `99_z…`.
pub const OUR_CONFIG: &str = "/etc/cloud/cloud.cfg.d/99_tinplate.cfg";
/// Written only if the image's files would defeat a setting, and named to outrank them all.
pub const OUR_OVERRIDES: &str = "/etc/cloud/cloud.cfg.d/zz_tinplate.cfg";

/// cloud-init does nothing while this file exists.
const DISABLED_MARKER: &str = "/etc/cloud/cloud-init.disabled";
/// How that file starts if Ubuntu's installer has written it.
const DISABLED_BY_INSTALLER: &str = "Disabled by Ubuntu live installer";
/// The units without which cloud-init does not apply all user data, in old and new versions.
const SYSTEMD_UNITS: [&str; 7] = [
    "cloud-config.service",
    "cloud-final.service",
    "cloud-init.target",
    "cloud-init-local.service",
    "cloud-init.service",
    "cloud-init-main.service",
    "cloud-init-network.service",
];

/// cloud.cfg, or one of the image's files in cloud.cfg.d.
pub struct ConfigFile {
    pub path: String,
    pub content: Node,
}

impl ConfigFile {
    /// Whether its settings win over those of the file in cloud.cfg.d at `other_path`.
    pub fn outranks(&self, other_path: &str) -> bool {
        // The later name wins, and every file in cloud.cfg.d wins over cloud.cfg.
        let wins_by_name = self.path != MAIN_CONFIG && self.path.as_str() > other_path;
        wins_by_name || merge_rule::find(&self.content).is_some_and(merge_rule::replaces_values)
    }

    /// The value at a path of keys. Unlike [`Node::at`], this also finds a null, which hides the
    /// values of other files.
    pub fn get(&self, keys: &[&str]) -> Option<&Node> {
        let mut node = &self.content;
        for wanted in keys {
            let (_, value) = node.pairs().iter().find(|(key, _)| key == wanted)?;
            node = value;
        }
        Some(node)
    }
}

/// cloud-init's files, other than ours, from the lowest rank to the highest.
pub fn config_files(root: &Root) -> anyhow::Result<Vec<ConfigFile>> {
    let mut paths = vec![MAIN_CONFIG.to_owned()];
    for path in files_in(root, CONFIG_DIRECTORY) {
        if path.ends_with(".cfg") && path != OUR_CONFIG && path != OUR_OVERRIDES {
            paths.push(path);
        }
    }
    let mut files = Vec::new();
    for path in paths {
        if let Some(content) = parse_config_file(root, &path)? {
            files.push(ConfigFile { path, content });
        }
    }

    // cloud.cfg can name another directory in place of the one that our files go to.
    if let Some(main) = files.iter().find(|file| file.path == MAIN_CONFIG)
        && let Some(directory) = main.get(&["conf_d"])
    {
        ensure!(
            directory.text().map(Path::new) == Some(Path::new(CONFIG_DIRECTORY)),
            "the image's {MAIN_CONFIG} keeps cloud-init from reading {CONFIG_DIRECTORY}; remove \
             conf_d from it"
        );
    }
    Ok(files)
}

/// `None` if the file is empty or is not valid YAML. cloud-init passes over such a file too.
fn parse_config_file(root: &Root, path: &str) -> anyhow::Result<Option<Node>> {
    let mut text = document::read(root.file(path)?)
        .with_context(|| format!("cloud-init would stop at the image's {path}"))?;
    // These files may be Jinja templates, as user data may.
    if let Some(body) = template::body(&text)
        && let Ok(preview) = Preview::render(body)
    {
        text = preview.text;
    }
    match python::parse(&text) {
        Ok(document) => Ok(document.root),
        Err(error) => {
            log::warn(format_args!("the image's {path} cannot be read: {error}"));
            Ok(None)
        }
    }
}

/// Fails if the image's maker has turned cloud-init off. Ubuntu's installer does so after every
/// installation, so its marker is no error. That marker's path is returned, to be set aside.
pub fn check_enabled(root: &Root) -> anyhow::Result<Option<&'static str>> {
    for unit in SYSTEMD_UNITS {
        let path = format!("/etc/systemd/system/{unit}");
        // A masked unit is a link to /dev/null. `resolve` gives paths relative to the root.
        let target = root.resolve(Path::new(&path)).unwrap_or_default();
        ensure!(
            target != Path::new("./dev/null"),
            "the image has masked a unit of cloud-init; remove {path} from it"
        );
    }
    if !root.has(DISABLED_MARKER) {
        return Ok(None);
    }
    let marker = read(root, DISABLED_MARKER).unwrap_or_default();
    ensure!(
        marker.starts_with(DISABLED_BY_INSTALLER),
        "the image has turned cloud-init off; remove {DISABLED_MARKER} from it"
    );
    Ok(Some(DISABLED_MARKER))
}

/// The paths of the regular files in `directory`, sorted. A missing directory has none.
pub fn files_in(root: &Root, directory: &str) -> Vec<String> {
    let names = root.list(directory).unwrap_or_default();
    let paths = names.into_iter().map(|name| format!("{directory}/{name}"));
    paths.filter(|path| root.file(path).is_ok()).collect()
}

/// The text of one of the image's files, or `None` if it is absent or cannot be read.
pub fn read(root: &Root, path: impl AsRef<Path>) -> Option<String> {
    let bytes = document::read_bytes(root.file(path).ok()?).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The path by which `std::fs` reaches the image's `path`. Links on the way are followed within
/// the image, but if `path` itself is a link, the result is that link.
pub fn host_path(root: &Root, path: &Path) -> io::Result<PathBuf> {
    let directory = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let name = path.file_name().ok_or(io::ErrorKind::InvalidInput)?;
    Ok(root.proc_path(&root.resolve(directory)?).join(name))
}

/// Renames `path` so that nothing reads it, and logs that with the `reason`.
pub fn set_aside(root: &Root, path: &Path, reason: &str) -> anyhow::Result<()> {
    // What an earlier run has set aside is never replaced.
    let mut backup = format!("{}.before-tinplate", path.display());
    let mut number = 1u32;
    while root.has(&backup) {
        number += 1;
        backup = format!("{}.before-tinplate-{number}", path.display());
    }
    rename(root, path, Path::new(&backup))
        .with_context(|| format!("cannot rename {}", path.display()))?;
    log::warn(format_args!("renamed {} to {backup}, since {reason}", path.display()));
    Ok(())
}

fn rename(root: &Root, from: &Path, to: &Path) -> io::Result<()> {
    std::fs::rename(host_path(root, from)?, host_path(root, to)?)
}
