//! Unpacks a tar of files onto a filesystem, as GNU tar does when it runs as root.
//!
//! [`Archive`] does the whole job, from a URL to synced files. [`tarfile`] is the reader beneath
//! it, which also serves to take a disk image out of a tar.

mod acl;
mod archive;
mod extractor;
mod metadata;
pub mod tarfile;
mod warnings;

pub use archive::Archive;
