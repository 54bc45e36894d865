//! Name resolution inside the chroot.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tinplate_action::log;

use crate::chroot::Chroot;

const RESOLV_CONF: &str = "/etc/resolv.conf";

/// The copy that the chroot sees, and what it held at first.
pub struct Loan {
    copy: PathBuf,
    content: Vec<u8>,
}

impl Loan {
    /// The copy goes with the chroot, so a command that wrote to it has not done what it meant to.
    pub fn warn_if_changed(&self) {
        if fs::read(&self.copy).is_ok_and(|content| content != self.content) {
            log::warn(
                "the command's change to /etc/resolv.conf is not kept; to keep it, set \
                 UPDATE_RESOLV_CONF=false",
            );
        }
    }
}

/// Mounts a copy of the container's resolv.conf over wherever the target's leads. The target's own
/// file or link is never moved or changed.
pub fn lend(chroot: &mut Chroot) -> anyhow::Result<Option<Loan>> {
    let own = fs::read(RESOLV_CONF).unwrap_or_default();
    if !String::from_utf8_lossy(&own).lines().any(|line| line.trim().starts_with("nameserver")) {
        log::info("the container knows no name server, so the target's resolv.conf is used");
        return Ok(None);
    }
    let (copy, point) = (chroot.scratch("resolv.conf")?, chroot.place(RESOLV_CONF)?);
    fs::write(&copy, &own)?;
    fs::set_permissions(&copy, PermissionsExt::from_mode(0o644))?;
    chroot.mounts.bind(&copy, &point)?;
    Ok(Some(Loan { copy, content: own }))
}
