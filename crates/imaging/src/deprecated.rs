//! The old paths of items that have moved.

/// Unpacking a tar of files, which is the job of the `tinplate-untar` crate.
pub mod tree {
    /// A tar, compressed or not, and where to get it.
    #[deprecated(note = "use tinplate_untar::Archive")]
    pub type Archive = tinplate_untar::Archive;
}
