//! The real programs whose decisions the actions predict, ready to be asked.

pub mod bootctl;
pub mod cloud_init;
pub mod grub;
mod jail;
