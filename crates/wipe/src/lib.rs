//! Stops the arrays and volumes on disks, and erases the disks.
//!
//! [`wipe`] is all of wipedisk. The imaging actions use two of its parts: a [`Stack`] is what the
//! kernel runs on top of some disks, and [`Signatures`] is what is written on them.

mod active_groups;
mod choose;
mod ioctl;
mod job;
mod nvme;
mod parallel;
mod read_back;
mod settings;
mod signatures;
mod stack;
mod zero;

pub use job::wipe;
pub use settings::Settings;
pub use signatures::Signatures;
pub use stack::Stack;
