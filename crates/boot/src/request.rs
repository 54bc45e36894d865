//! The operator's wishes about what to boot.

use crate::firmware::Firmware;

/// What the operator asked for. Whatever is left out comes from the disk's own boot menu.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// The kernel's path on its filesystem.
    pub kernel: Option<&'a str>,
    /// The initrds' paths, separated by commas or white space, or `none`.
    pub initrds: Option<&'a str>,
    /// A whole command line.
    pub cmdline: Option<&'a str>,
    /// Arguments to add to the command line.
    pub append: Option<&'a str>,
    /// A menu entry's index, id or title.
    pub entry: Option<&'a str>,
    /// Where grub.cfg is, if not in a usual place.
    pub grub_config: Option<&'a str>,
    /// Whether to read the disk as UEFI firmware would.
    pub uefi: bool,
}

impl Request<'_> {
    pub(crate) fn firmware(&self) -> Firmware {
        Firmware::from_is_uefi(self.uefi)
    }

    /// Whether it may lead to another kernel or other initrds than the default entry's.
    pub(crate) fn chooses_files(&self) -> bool {
        self.kernel.is_some()
            || self.initrds.is_some()
            || self.entry.is_some()
            || self.grub_config.is_some()
    }

    /// Whether it leaves nothing for a menu entry to supply.
    pub(crate) fn is_complete(&self) -> bool {
        self.kernel.is_some() && self.initrds.is_some() && self.cmdline.is_some()
    }
}
