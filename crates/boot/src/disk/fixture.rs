//! Disks made of directories, for tests and fuzz targets.
#![allow(clippy::unwrap_used)]

use std::path::PathBuf;

use tempfile::TempDir;
use tinplate_disk::Volume;
use tinplate_disk::probe::Superblock;
use tinplate_disk::table::Partition;
use uuid::Uuid;

use super::BootDisk;
use super::survey::Survey;

const MAX_PARTITION_NUMBER: u32 = 19;

/// A disk whose partition N holds the files whose paths start with `N/`, and the directory that the
/// partitions are in. The UUID of partition N's filesystem is `uuid-N`.
pub fn disk<T: AsRef<[u8]>>(files: &[(&str, T)]) -> (BootDisk, TempDir) {
    let top = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = top.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    (reopen(&top), top)
}

/// The disk in the directory that [`disk`] made, with all its partitions selected.
pub fn reopen(top: &TempDir) -> BootDisk {
    let mut volumes = Vec::new();
    for number in 1..=MAX_PARTITION_NUMBER {
        let directory = top.path().join(number.to_string());
        if directory.exists() {
            volumes.push(volume(directory, number));
        }
    }
    BootDisk::new(Survey::of_partitions(volumes), None)
}

fn volume(directory: PathBuf, number: u32) -> Volume {
    let partition = Partition {
        number,
        range: 0..0,
        name: String::new(),
        type_guid: Uuid::nil(),
        uuid: format!("part-{number}"),
    };
    let superblock =
        Superblock { kind: "ext4", label: String::new(), uuid: format!("uuid-{number}") };
    Volume {
        device: directory,
        range: 0..0,
        partition: Some(partition),
        superblock: Some(superblock),
    }
}

/// Gives the first partitions these GPT names.
pub fn name_partitions(disk: &mut BootDisk, names: &[&str]) {
    for (lazy, name) in disk.volumes.iter_mut().zip(names) {
        lazy.known.volume.partition.as_mut().unwrap().name = (*name).to_owned();
    }
}
