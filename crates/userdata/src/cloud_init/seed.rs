//! The NoCloud seed in the system's own /var.

use std::path::Path;

use anyhow::Context;
use tinplate_disk::{Root, Volume};

use super::image;
use crate::files::{NewFile, write_files};
use crate::nocloud;

pub const DIRECTORY: &str = "/var/lib/cloud/seed/nocloud";

/// Whether the system has the files of `seed`, and no other seed file.
pub fn is_in_place(root: &Root, seed: &[NewFile]) -> bool {
    nocloud::FILE_NAMES.into_iter().all(|name| {
        let old = image::read(root, Path::new(DIRECTORY).join(name));
        let new = seed.iter().find(|file| file.path == name);
        old.as_ref().map(String::as_bytes) == new.map(|file| file.content.as_slice())
    })
}

/// Writes `seed`, which may be empty, and removes the other files of an earlier one. `root` is the
/// system on `root_volume`, mounted.
pub fn replace(root_volume: &Volume, root: &Root, mut seed: Vec<NewFile>) -> anyhow::Result<()> {
    for name in nocloud::FILE_NAMES {
        if !seed.iter().any(|file| file.path == name) {
            root.remove(Path::new(DIRECTORY).join(name))
                .with_context(|| format!("cannot remove {name}"))?;
        }
    }
    if seed.is_empty() {
        root.sync()?;
        return Ok(());
    }
    for file in &mut seed {
        file.path = format!("{DIRECTORY}/{}", file.path);
    }
    let location = root.location(DIRECTORY);
    write_files(location.as_ref().map_or(root_volume, |location| &location.volume), root, &seed)
}
