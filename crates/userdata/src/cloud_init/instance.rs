//! What cloud-init remembers of an earlier boot, which would keep it from reading anything new.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tinplate_action::document;
use tinplate_disk::Root;

use super::image;
use crate::source;

pub const STATE: &str = "/var/lib/cloud";

/// cloud-init's state directory, as it is seen by the instance that is to boot.
pub struct Instance<'a> {
    pub root: &'a Root,
    /// Where [`STATE`] is on `root`.
    pub directory: PathBuf,
    pub id: &'a str,
}

/// What the next boot is to apply.
pub struct Request<'a> {
    /// As cloud-init will read it.
    pub user_data: &'a [u8],
    /// Whether the seed or the configuration differs from what the disk has.
    pub changes_files: bool,
    pub sets_network: bool,
}

impl Instance<'_> {
    /// Where cloud-init notes which steps it has run for this ID.
    fn records(&self) -> PathBuf {
        self.directory.join("instances").join(self.id.replace('/', "_"))
    }

    fn is_the_last_booted(&self) -> bool {
        let last = image::read(self.root, self.directory.join("data/instance-id"));
        last.is_some_and(|last| last.trim() == self.id)
    }

    /// Whether the system has last booted as this instance, with this user data.
    fn has_booted_with(&self, user_data: &[u8]) -> bool {
        let read = || {
            let file = self.root.file(self.records().join("user-data.txt"))?;
            source::unpack(&document::read_bytes(file)?)
        };
        self.is_the_last_booted() && read().is_ok_and(|taken| taken == user_data)
    }

    /// Makes sure that the next boot applies `request`, unless an earlier one has.
    pub fn prepare(&self, request: &Request) -> anyhow::Result<()> {
        let marker = self.directory.join("data/upgraded-network");
        let is_network_blocked = request.sets_network && self.root.has(&marker);
        if request.changes_files || is_network_blocked || !self.has_booted_with(request.user_data) {
            self.forget()?;
        }
        if is_network_blocked {
            image::set_aside(self.root, &marker, "it keeps cloud-init from setting the network")?;
        }
        Ok(self.root.sync()?)
    }

    /// Has the next boot count as the first.
    fn forget(&self) -> anyhow::Result<()> {
        // The link leads to the cached datasource, which `manual_cache_clean` has cloud-init trust.
        self.remove(Path::new("instance"))?;
        // By these it knows that it need not set the host name and the network.
        self.remove(Path::new("data/set-hostname"))?;
        if self.is_the_last_booted() {
            self.remove(Path::new("data/instance-id"))?;
        }
        if self.root.has(self.records().join("sem")) {
            let why = "cloud-init would not run its steps a second time; the next boot counts as \
                       the first, and makes new SSH host keys";
            image::set_aside(self.root, &self.records(), why)?;
        }
        Ok(())
    }

    fn remove(&self, name: &Path) -> anyhow::Result<()> {
        let path = self.directory.join(name);
        match image::reach(self.root, &path).and_then(std::fs::remove_file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            // An image that was copied with its links followed has a directory there.
            Err(error) if error.kind() == ErrorKind::IsADirectory => {
                image::set_aside(self.root, &path, "cloud-init needs a link there")
            }
            result => result.with_context(|| format!("cannot remove {}", path.display())),
        }
    }
}
