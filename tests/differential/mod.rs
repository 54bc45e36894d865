//! Differential tests. Where an action predicts another program, both get the same generated
//! inputs, and must agree. A failure prints the seed or the input.

mod blkid;
mod bootctl;
mod cloud_init;
mod fat;
mod grub;
mod lvm;
mod sfdisk;
