//! Making UEFI firmware boot a disk next.

mod boot_entries;
pub(crate) mod load_option;
mod next_boot;
mod secure_boot;
mod variables;

pub use self::next_boot::NextBoot;
pub use self::secure_boot::SecureBoot;
