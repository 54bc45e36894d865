//! Changing a FAT filesystem in an order that is safe to stop at any point.
//!
//! Two rules make it so. A directory entry never leads to a free cluster: clusters are filled and
//! allocated before an entry names them, and freed after no entry names them any more. And a
//! cluster that any other entry leads to is never written or freed, whatever the table says of it.

use std::io::{self, ErrorKind};
use std::ops::Range;

use super::entry::DirEntry;
use super::layout::{BOOT_SECTOR_LEN, ENTRY_LEN, Layout, RootDirectory, damaged};
use super::table::{AllocationTable, ClusterSet};
use crate::OpenVolume;

/// The cached count of free clusters that tells readers to count for themselves.
const UNKNOWN_COUNT: u32 = u32::MAX;
/// The first cluster of an empty file.
const NO_CLUSTER: u32 = 0;

/// Changes one filesystem, and keeps its allocation table in memory meanwhile.
pub struct Editor<'a> {
    volume: &'a OpenVolume,
    layout: Layout,
    table: AllocationTable,
}

impl<'a> Editor<'a> {
    /// Reads the boot sector and the first copy of the allocation table.
    pub fn open(volume: &'a OpenVolume) -> io::Result<Self> {
        let mut boot_sector = [0; BOOT_SECTOR_LEN];
        volume.read_at(0, &mut boot_sector)?;
        let layout = Layout::parse(&boot_sector, volume.size())?;
        let mut table = vec![0; layout.table_len];
        volume.read_at(layout.tables[0], &mut table)?;
        let table = AllocationTable::new(&layout, table);
        Ok(Self { volume, layout, table })
    }

    /// Gives new content to the file whose directory entry is at `entry_offset`.
    pub fn replace(&mut self, entry_offset: u64, content: &[u8]) -> io::Result<()> {
        let len = u32::try_from(content.len()).map_err(|_| ErrorKind::FileTooLarge)?;
        let fat_type = self.layout.fat_type;
        let entry = DirEntry::read(self.volume, entry_offset)?;
        let mut taken = self.clusters_in_use_without(std::slice::from_ref(&entry))?;
        // The old chain ends where it would run into the clusters of another file.
        let old_chain = self.table.follow(entry.first_cluster(fat_type), &mut taken);

        let needed = content.len().div_ceil(self.layout.cluster_len);
        let free = self.table.free_clusters().filter(|cluster| !taken.contains(*cluster));
        let new_chain: Vec<u32> = free.take(needed).collect();
        if new_chain.len() < needed {
            let message = "the filesystem has no room for the new content beside the old";
            return Err(io::Error::new(ErrorKind::StorageFull, message));
        }

        self.write_content(&new_chain, content)?;
        self.table.link(&new_chain);
        self.write_table()?;
        // This one write, inside one sector, is the step from the old content to the new.
        let first_cluster = new_chain.first().copied().unwrap_or(NO_CLUSTER);
        self.write_entry(&entry.with_content(fat_type, first_cluster, len))?;
        self.free_and_finish(&old_chain)
    }

    /// The slots of the temporary file that an interrupted edit by the first release may have left.
    pub fn leftovers(&self) -> io::Result<Vec<DirEntry>> {
        let mut entries = self.root_entries(&mut ClusterSet::new(&self.layout))?;
        entries.retain(DirEntry::is_leftover);
        Ok(entries)
    }

    /// Removes [`Editor::leftovers`]. Their clusters may have been freed and given to another file
    /// since, so only those that nothing else leads to are freed.
    pub fn remove_leftovers(&mut self) -> io::Result<()> {
        let leftovers = self.leftovers()?;
        if leftovers.is_empty() {
            return Ok(());
        }
        let mut taken = self.clusters_in_use_without(&leftovers)?;
        let mut unshared = Vec::new();
        for entry in &leftovers {
            if entry.owns_clusters() {
                let first_cluster = entry.first_cluster(self.layout.fat_type);
                unshared.extend(self.table.follow(first_cluster, &mut taken));
            }
            self.write_entry(&entry.deleted())?;
        }
        self.free_and_finish(&unshared)
    }

    /// The clusters of every directory and file, apart from those of `excluded`.
    fn clusters_in_use_without(&self, excluded: &[DirEntry]) -> io::Result<ClusterSet> {
        // The chains of files are followed only after every directory has been read. Otherwise a
        // file that wrongly shares a directory's cluster would mark it as seen, and hide its entries.
        let mut in_use = ClusterSet::new(&self.layout);
        let mut first_clusters_of_files = Vec::new();
        let mut pending = self.root_entries(&mut in_use)?;
        let mut excluded_count = 0;
        while let Some(entry) = pending.pop() {
            let first_cluster = entry.first_cluster(self.layout.fat_type);
            if excluded.iter().any(|other| other.offset == entry.offset) {
                excluded_count += 1;
            } else if entry.owns_clusters() && entry.is_directory() {
                pending.extend(self.entries_of_chain(first_cluster, &mut in_use)?);
            } else if entry.owns_clusters() {
                first_clusters_of_files.push(first_cluster);
            }
        }
        if excluded_count != excluded.len() {
            return Err(damaged("the file's entry is in no directory"));
        }
        for first_cluster in first_clusters_of_files {
            self.table.follow(first_cluster, &mut in_use);
        }
        Ok(in_use)
    }

    /// The slots of the root directory. Its clusters, if it has any, are added to `seen`.
    fn root_entries(&self, seen: &mut ClusterSet) -> io::Result<Vec<DirEntry>> {
        match &self.layout.root {
            RootDirectory::Region(region) => self.entries_in(region.clone()),
            RootDirectory::Chain(first_cluster) => self.entries_of_chain(*first_cluster, seen),
        }
    }

    /// The slots of the directory that starts at `first_cluster`. Its clusters are added to `seen`.
    fn entries_of_chain(
        &self,
        first_cluster: u32,
        seen: &mut ClusterSet,
    ) -> io::Result<Vec<DirEntry>> {
        let mut entries = Vec::new();
        for cluster in self.table.follow(first_cluster, seen) {
            let start = self.layout.start_of(cluster);
            entries.extend(self.entries_in(start..start + self.layout.cluster_len as u64)?);
        }
        Ok(entries)
    }

    /// Every slot in `region`. Like Linux, this does not stop at one that was never used.
    fn entries_in(&self, region: Range<u64>) -> io::Result<Vec<DirEntry>> {
        let mut bytes = vec![0; (region.end - region.start) as usize];
        self.volume.read_at(region.start, &mut bytes)?;
        let (slots, _) = bytes.as_chunks();
        let offsets = region.step_by(ENTRY_LEN);
        Ok(offsets.zip(slots).map(|(offset, bytes)| DirEntry { offset, bytes: *bytes }).collect())
    }

    /// Writes `content` into `chain`, with one write for each run of neighbouring clusters.
    fn write_content(&self, chain: &[u32], mut content: &[u8]) -> io::Result<()> {
        for run in chain.chunk_by(|cluster, next| cluster + 1 == *next) {
            let len = content.len().min(run.len() * self.layout.cluster_len);
            self.volume.write_at(self.layout.start_of(run[0]), &content[..len])?;
            content = &content[len..];
        }
        Ok(())
    }

    /// Frees `clusters`, as the last step of an edit.
    fn free_and_finish(&mut self, clusters: &[u32]) -> io::Result<()> {
        self.table.free(clusters);
        self.write_table()?;
        self.write_free_count(self.table.free_clusters().count() as u32)?;
        self.volume.sync()
    }

    /// Writes the table's changes to each copy. A stop between two copies leaves them different
    /// only in clusters that belong to no file.
    fn write_table(&mut self) -> io::Result<()> {
        // The cached count would be wrong from here until the edit is complete.
        self.write_free_count(UNKNOWN_COUNT)?;
        if let Some(changes) = self.table.take_changes() {
            for table_start in &self.layout.tables {
                self.volume.write_at(table_start + changes.offset, changes.bytes)?;
            }
        }
        Ok(())
    }

    fn write_free_count(&self, count: u32) -> io::Result<()> {
        match self.layout.free_count_at {
            Some(offset) => self.volume.write_at(offset, &count.to_le_bytes()),
            None => Ok(()),
        }
    }

    /// The syncs keep the disk from moving this write before an earlier one, or after a later one.
    fn write_entry(&self, entry: &DirEntry) -> io::Result<()> {
        self.volume.sync()?;
        self.volume.write_at(entry.offset, &entry.bytes)?;
        self.volume.sync()
    }
}
