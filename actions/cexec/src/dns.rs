//! Name resolution inside the chroot.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tinplate_action::log;

use crate::chroot::Chroot;

const RESOLV_CONF: &str = "/etc/resolv.conf";

/// A copy of the container's resolv.conf, which the chroot sees in place of its own.
pub struct ResolvConfCopy {
    path: PathBuf,
    original_content: Vec<u8>,
}

impl ResolvConfCopy {
    /// Mounts the copy over the target's file, or over where its link leads. The target's own file
    /// or link is never moved or changed. `None` if the container has nothing to offer.
    pub fn mount(chroot: &mut Chroot) -> anyhow::Result<Option<Self>> {
        let content = fs::read(RESOLV_CONF).unwrap_or_default();
        let text = String::from_utf8_lossy(&content);
        if !text.lines().any(|line| line.trim().starts_with("nameserver")) {
            log::info("the container knows no name server, so the target's resolv.conf is used");
            return Ok(None);
        }
        let path = chroot.temporary_path("resolv.conf")?;
        let point = chroot.outside_path(RESOLV_CONF)?;
        fs::write(&path, &content)?;
        // Whatever the umask, programs that drop their privileges must be able to read it.
        fs::set_permissions(&path, Permissions::from_mode(0o644))?;
        chroot.mounts.bind(&path, &point)?;
        Ok(Some(Self { path, original_content: content }))
    }

    /// The copy is discarded afterwards, so a command that wrote to it has not done what it meant to.
    pub fn warn_if_changed(&self) {
        if fs::read(&self.path).is_ok_and(|content| content != self.original_content) {
            log::warn(
                "the command's change to /etc/resolv.conf is not kept; to keep it, set \
                 UPDATE_RESOLV_CONF=false",
            );
        }
    }
}
