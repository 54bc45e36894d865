//! Where a path leads on btrfs, which depends on the subvolume that it counts from.

use std::path::Path;

use tinplate_disk::FilesystemType;
use tinplate_disk::system::System;

use super::{BootDisk, BootFile, Subvolume, VolumeId};

impl BootDisk {
    pub(crate) fn is_btrfs(&self, volume: VolumeId) -> bool {
        self.volume(volume).filesystem_type() == Some(FilesystemType::Btrfs)
    }

    /// The file at `path` in `subvolume`. Other filesystems than btrfs have only their top.
    pub(crate) fn file_in(&self, volume: VolumeId, subvolume: Subvolume, path: &str) -> BootFile {
        let subvolume = if self.is_btrfs(volume) { subvolume } else { Subvolume::Default };
        BootFile { subvolume, ..BootFile::new(volume, path) }
    }

    /// The regular file at `path` on the first of `volumes` that has one.
    pub(crate) fn find_file(&self, volumes: &[VolumeId], path: &str) -> Option<BootFile> {
        volumes.iter().find_map(|volume| self.find_on(*volume, path))
    }

    /// The regular file that an operator or the installed system means by `path` on `volume`.
    ///
    /// On btrfs that is what the system has there, or else what the default subvolume has, or else
    /// what the top level has. Snapshots, which have copies of it, are thus left alone.
    pub(crate) fn find_on(&self, volume: VolumeId, path: &str) -> Option<BootFile> {
        let in_default = BootFile::new(volume, path);
        if !self.is_btrfs(volume) {
            return self.is_file(&in_default).then_some(in_default);
        }
        // Where the two are one file, the path stays as it was given.
        let in_system = self
            .in_installed_system(&in_default)
            .filter(|file| !self.is_same_file(file, &in_default));
        let in_top_level = self.file_in(volume, Subvolume::TOP_LEVEL, path);
        in_system.into_iter().chain([in_default, in_top_level]).find(|file| self.is_file(file))
    }

    /// Where the system whose root is on the volume of `file` keeps that path, if on that volume.
    fn in_installed_system(&self, file: &BootFile) -> Option<BootFile> {
        let lazy = &self.volumes[file.volume.0];
        let source = lazy.known.source();
        let system = lazy.system.get_or_init(|| System::find(std::slice::from_ref(source)).ok());
        let location = system.as_ref()?.locate(Path::new(&file.path)).ok()?;
        if !location.volume.is_same_as(source) {
            return None;
        }
        Some(self.file_in(file.volume, Subvolume::TOP_LEVEL, location.path.to_str()?))
    }

    /// `file` with a path that counts from the top level. It is then equal to the same file as
    /// reached from any other subvolume.
    pub(crate) fn seen_from_top_level(&self, file: &BootFile) -> BootFile {
        if !self.is_btrfs(file.volume) || file.subvolume == Subvolume::TOP_LEVEL {
            return file.clone();
        }
        let filesystem = self.filesystem(file.volume).ok();
        match filesystem.and_then(|filesystem| filesystem.canonical_path(file).ok()) {
            Some(path) => self.file_in(file.volume, Subvolume::TOP_LEVEL, &path.to_string_lossy()),
            None => file.clone(),
        }
    }

    /// `file` with a path that counts from the default subvolume, if it lies inside that.
    pub(crate) fn seen_from_default(&self, file: &BootFile) -> Option<BootFile> {
        if file.subvolume == Subvolume::Default {
            return Some(file.clone());
        }
        let default = self.filesystem(file.volume).ok()?.default_subvolume();
        let from_top_level = self.seen_from_top_level(file);
        let path = Path::new(&from_top_level.path).strip_prefix(default).ok()?;
        Some(BootFile::new(file.volume, path.to_str()?))
    }
}
