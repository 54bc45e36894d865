//! Where an action predicts another program, that program judges it on generated inputs.

mod blkid;
mod bootctl;
mod cloud_init;
mod fat;
mod grub;
mod sfdisk;
