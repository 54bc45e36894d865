//! Writing files into the installed system.

use anyhow::Context;
use tinplate_action::{Advise, log};
use tinplate_disk::{Attributes, Root, Volume};

/// A file that has been made in memory, and is still to be written.
#[derive(Debug, PartialEq)]
pub struct NewFile {
    pub path: String,
    pub content: Vec<u8>,
}

impl NewFile {
    pub fn new(path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), content: content.into() }
    }
}

/// Writes `files` in order, each atomically and for root alone to read, and then syncs. `root` is
/// `volume`, mounted.
pub fn write_files(volume: &Volume, root: &Root, files: &[NewFile]) -> anyhow::Result<()> {
    for NewFile { path, content } in files {
        root.create_parents(path, Attributes::default())
            .and_then(|()| root.write(path, content, Attributes::PRIVATE))
            .with_context(|| format!("cannot write {path} on {volume}"))
            .advise("check that the filesystem has room")?;
    }
    root.sync().with_context(|| format!("cannot sync {volume}"))?;

    let paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
    log::info(format_args!("wrote {} on {volume}", paths.join(", ")));
    Ok(())
}
