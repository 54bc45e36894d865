//! What cloud-init remembers of an earlier boot, which would keep it from reading anything new.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tinplate_action::document;
use tinplate_disk::Root;

use super::image;
use crate::source;

pub const STATE_DIRECTORY: &str = "/var/lib/cloud";

// These paths are relative to the state directory.
/// A link to the current instance's directory, which holds the cached datasource.
const CURRENT_INSTANCE_LINK: &str = "instance";
/// The ID of the instance that booted last. If it is the same again, the network is not set.
const LAST_INSTANCE_ID: &str = "data/instance-id";
/// The host name that was set last. If it is the same again, it is not set.
const LAST_HOSTNAME: &str = "data/set-hostname";
/// While this file exists, cloud-init never sets the network.
const KEEP_NETWORK_MARKER: &str = "data/upgraded-network";

/// The instance that is to boot, and the state that cloud-init will find.
pub struct Instance<'a> {
    /// The system, with its mounts.
    pub root: &'a Root,
    pub id: &'a str,
}

/// What the next boot is to apply.
pub struct NextBoot<'a> {
    /// The user data as cloud-init will read it.
    pub user_data: &'a [u8],
    /// Whether the seed or the configuration differs from what the disk has.
    pub has_new_files: bool,
    pub sets_network: bool,
}

impl Instance<'_> {
    /// Makes sure that the next boot applies all that it should. If an earlier boot has applied the
    /// very same, its state is left alone.
    pub fn prepare(&self, next_boot: &NextBoot) -> anyhow::Result<()> {
        let marker = Path::new(STATE_DIRECTORY).join(KEEP_NETWORK_MARKER);
        let is_network_blocked = next_boot.sets_network && self.root.has(&marker);
        if next_boot.has_new_files
            || is_network_blocked
            || !self.has_booted_with(next_boot.user_data)
        {
            self.reset()?;
        }
        if is_network_blocked {
            image::set_aside(self.root, &marker, "it keeps cloud-init from setting the network")?;
        }
        self.root.sync()?;
        Ok(())
    }

    /// Where cloud-init keeps this instance's user data, and notes which steps it has run.
    fn instance_directory(&self) -> PathBuf {
        Path::new(STATE_DIRECTORY).join("instances").join(self.id.replace('/', "_"))
    }

    /// Whether the last boot had this instance's ID.
    fn has_booted_last(&self) -> bool {
        let last_id = image::read(self.root, Path::new(STATE_DIRECTORY).join(LAST_INSTANCE_ID));
        last_id.is_some_and(|last_id| last_id.trim() == self.id)
    }

    /// Whether the system has last booted as this instance, with this user data.
    fn has_booted_with(&self, user_data: &[u8]) -> bool {
        self.has_booted_last() && self.saved_user_data().is_ok_and(|saved| saved == user_data)
    }

    /// cloud-init's copy of the user data that it has applied to this instance.
    fn saved_user_data(&self) -> anyhow::Result<Vec<u8>> {
        let file = self.root.file(self.instance_directory().join("user-data.txt"))?;
        source::gunzip_if_compressed(&document::read_bytes(file)?)
    }

    /// Has the next boot count as the first.
    fn reset(&self) -> anyhow::Result<()> {
        // With `manual_cache_clean`, cloud-init would trust the cached datasource without asking.
        self.remove(CURRENT_INSTANCE_LINK)?;
        self.remove(LAST_HOSTNAME)?;
        if self.has_booted_last() {
            self.remove(LAST_INSTANCE_ID)?;
        }
        // `sem` has a semaphore file for each step that has run.
        let directory = self.instance_directory();
        if self.root.has(directory.join("sem")) {
            let reason = "cloud-init would not run its steps a second time; the next boot counts \
                          as the first, and makes new SSH host keys";
            image::set_aside(self.root, &directory, reason)?;
        }
        Ok(())
    }

    /// Removes a file or link of the state directory, if it is there.
    fn remove(&self, name: &str) -> anyhow::Result<()> {
        let path = Path::new(STATE_DIRECTORY).join(name);
        match image::host_path(self.root, &path).and_then(std::fs::remove_file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            // An image that was copied with its links followed has a directory there.
            Err(error) if error.kind() == ErrorKind::IsADirectory => {
                image::set_aside(self.root, &path, "cloud-init needs a link there")
            }
            result => result.with_context(|| format!("cannot remove {}", path.display())),
        }
    }
}
