//! Where the archives of tinplate's own images are kept, and how to get those that are missing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use tinplate_vm::process::shell_quote;

use crate::new::REGISTRY;
use crate::run::steps::own_image;

/// The architecture of the host's containers, as `cargo xtask dist` names it.
pub const HOST: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
/// That of the throwaway machine.
pub const MACHINE: &str = "amd64";

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The directories that may hold `<action>.tar`.
pub struct Places {
    /// In the order in which they are searched.
    directories: Vec<PathBuf>,
    /// The one to copy archives into.
    home: Option<PathBuf>,
    architecture: &'static str,
}

impl Places {
    /// The `given` directory alone, or else the usual ones.
    pub fn new(given: Option<&Path>, architecture: &'static str) -> anyhow::Result<Self> {
        let Some(given) = given else {
            // By the XDG specification, a path that is not absolute counts as unset.
            let data = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from);
            let data = data
                .filter(|path| path.is_absolute())
                .or_else(|| Some(std::env::home_dir()?.join(".local/share")));
            return Ok(Self::usual(std::env::current_exe().ok(), data, architecture));
        };
        ensure!(
            given.is_dir() || !given.exists(),
            "--images {} is not a directory; give a single archive with --load",
            given.display()
        );
        Ok(Self { directories: vec![given.into()], home: Some(given.into()), architecture })
    }

    fn usual(binary: Option<PathBuf>, data: Option<PathBuf>, architecture: &'static str) -> Self {
        // PREFIX for PREFIX/bin/tinplate, and the target directory for a binary that cargo runs.
        let prefix = binary.as_deref().and_then(|path| path.ancestors().nth(2));
        let home = data.map(|data| data.join("tinplate/images"));
        let usual = [
            Some(Path::new("target/dist").join(architecture)),
            prefix.map(|prefix| prefix.join("dist").join(architecture)),
            home.clone(),
            prefix.map(|prefix| prefix.join("share/tinplate/images")),
        ];
        let mut directories: Vec<_> = usual.into_iter().flatten().collect();
        directories.dedup();
        Self { directories, home, architecture }
    }

    /// The first archive of `action` that exists.
    pub fn archive_of(&self, action: &str) -> Option<PathBuf> {
        let mut paths = self.directories.iter().map(|path| path.join(format!("{action}.tar")));
        paths.find(|path| path.is_file())
    }

    /// What to tell someone who lacks these images, each with its action. `docker_error` is why Docker
    /// could not be asked for them.
    pub fn advice(&self, missing: &BTreeMap<&str, &str>, docker_error: Option<String>) -> String {
        let actions = Vec::from_iter(BTreeSet::from_iter(missing.values().copied())).join(", ");
        let searched = self.directories.iter().map(|path| path.display().to_string());
        let architecture = self.architecture;
        let mut build = vec![format!("cargo xtask dist --arch {architecture}")];
        build.extend(self.home.iter().map(|home| {
            let home = shell_quote(std::path::absolute(home).as_ref().unwrap_or(home).display());
            format!("mkdir -p {home} && cp target/dist/{architecture}/*.tar {home}")
        }));
        let pull = missing.iter().map(|(image, action)| {
            // These name no real registry, and Docker would ask a stranger for the first kind.
            if image.starts_with("tinplate/") || image.starts_with(&format!("{REGISTRY}/")) {
                let pushed = format!("YOUR_REGISTRY/{}", own_image(action));
                format!("docker pull {pushed} && docker tag {pushed} {image}")
            } else {
                format!("docker pull {image}")
            }
        });
        let lack = match docker_error {
            None => format!("there is no image of tinplate's {actions} in this host's Docker, and"),
            Some(cause) => format!(
                "cannot ask this host's Docker for tinplate's {actions} ({cause}), and there is"
            ),
        };
        format!(
            "{lack} no archive in:{}\n\
             Build the images, in a checkout of tinplate {VERSION}:{}\n\
             Or pull them, from a registry that they have been pushed to:{}\n\
             If you have the archives already, name their directory with --images.",
            indented(searched),
            indented(build),
            indented(pull)
        )
    }
}

fn indented(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| format!("\n    {line}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_arm64() -> Places {
        Places::usual(Some("/opt/bin/tinplate".into()), Some("/my data".into()), "arm64")
    }

    #[test]
    fn a_fresh_build_comes_before_the_users_images_and_those_before_the_systems() {
        let expected = [
            "target/dist/arm64",
            "/opt/dist/arm64",
            "/my data/tinplate/images",
            "/opt/share/tinplate/images",
        ];
        assert_eq!(on_arm64().directories, expected.map(PathBuf::from));
    }

    #[test]
    fn only_a_name_with_a_real_registry_is_pulled_as_it_stands() {
        let images =
            ["r.test/tinplate/kexec:1", "registry.example.com/tinplate/kexec:1", "tinplate/kexec"];
        let advice = on_arm64().advice(&images.map(|image| (image, "kexec")).into(), None);
        let pulled = images.map(|image| advice.contains(&format!("docker pull {image}\n")));
        let tagged = images.map(|image| advice.contains(&format!("kexec:{VERSION} {image}\n")));
        assert_eq!((pulled, tagged), ([true, false, false], [false, true, true]), "{advice}");
        assert!(
            advice.contains("cp target/dist/arm64/*.tar '/my data/tinplate/images'"),
            "{advice}"
        );
    }
}
