//! Debian's signed boot loaders, which firmware with Microsoft's keys starts.

use std::path::PathBuf;

use crate::debian::{SUITE, Sysroot};

/// The two programs between the firmware and a signed kernel.
#[derive(Clone, Debug)]
pub struct SignedLoaders {
    /// shim, which Microsoft has signed. It starts the `grubx64.efi` beside it.
    pub shim: PathBuf,
    /// GRUB, which Debian has signed. It reads `EFI/debian/grub.cfg`.
    pub grub: PathBuf,
}

impl SignedLoaders {
    /// Takes them from the cache, fetching them first if they are not there.
    pub fn prepare() -> anyhow::Result<Self> {
        let packages =
            Sysroot::of("signed-loaders", SUITE, &["grub-efi-amd64-signed", "shim-signed"])?;
        Ok(Self {
            shim: packages.path("usr/lib/shim/shimx64.efi.signed"),
            grub: packages.path("usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed"),
        })
    }
}
