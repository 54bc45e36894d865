//! Name resolution inside the chroot.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tinplate_action::log;

use crate::chroot::Chroot;

const RESOLV_CONF: &str = "/etc/resolv.conf";

/// Mounts a copy of the container's resolv.conf over wherever the target's leads. The target's own
/// file or link is never moved or changed.
pub fn lend(chroot: &mut Chroot) -> anyhow::Result<()> {
    let own = fs::read(RESOLV_CONF).unwrap_or_default();
    if !String::from_utf8_lossy(&own).lines().any(|line| line.trim().starts_with("nameserver")) {
        log::info("the container knows no name server, so the target's resolv.conf is used");
        return Ok(());
    }
    let (copy, point) = (chroot.scratch("resolv.conf")?, chroot.place(RESOLV_CONF)?);
    fs::write(&copy, own)?;
    fs::set_permissions(&copy, PermissionsExt::from_mode(0o644))?;
    chroot.mounts.bind(&copy, &point)
}
