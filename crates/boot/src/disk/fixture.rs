//! Disks made of directories, for tests and fuzz targets.
#![allow(clippy::unwrap_used)]

use tempfile::TempDir;
use tinplate_disk::probe::Superblock;
use tinplate_disk::table::Partition;

use super::*;

/// A disk whose partition N is the directory of the files whose paths start with `N/`. Its
/// filesystem's UUID is `uuid-N`.
pub fn disk<T: AsRef<[u8]>>(files: &[(&str, T)]) -> (BootDisk, TempDir) {
    let top = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = top.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    (reopen(&top), top)
}

pub fn reopen(top: &TempDir) -> BootDisk {
    let volume = |number: u32| {
        let device = Some(top.path().join(number.to_string())).filter(|it| it.exists())?;
        let (name, uuid) = (String::new(), format!("part-{number}"));
        let partition =
            Partition { number, range: 0..0, name, type_guid: Default::default(), uuid };
        let found =
            Superblock { kind: "ext4", label: String::new(), uuid: format!("uuid-{number}") };
        Some(Volume { device, range: 0..0, partition: Some(partition), superblock: Some(found) })
    };
    let volumes: Vec<_> = (1..20).filter_map(volume).collect();
    let count = volumes.len();
    BootDisk::of(volumes, count, None)
}

pub fn name_partitions(disk: &mut BootDisk, names: &[&str]) {
    for ((volume, _), name) in disk.slots.iter_mut().zip(names) {
        volume.partition.as_mut().unwrap().name = (*name).to_owned();
    }
}
