//! Changing a FAT filesystem in an order that is safe to stop at any point.
//!
//! Two rules make it so. A directory entry never leads to a free cluster: clusters are filled and
//! allocated before an entry names them, and freed after it has let go. And a cluster that any
//! other entry leads to is never written or freed, whatever the table says about it.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::Device;
use super::entry::Entry;
use super::layout::{ENTRY_LEN, Layout, TopDirectory, damaged};
use super::table::{ClusterSet, Table};

/// The cached count of free clusters that tells readers to count for themselves.
const UNKNOWN_COUNT: u32 = u32::MAX;

pub struct Editor<'a> {
    device: &'a Device,
    layout: Layout,
    table: Table,
}

impl<'a> Editor<'a> {
    pub fn open(device: &'a Device) -> io::Result<Self> {
        let start = device.range.start;
        let mut boot_sector = [0; 512];
        device.file.read_exact_at(&mut boot_sector, start)?;
        let layout = Layout::parse(&boot_sector, device.range.end - start)?;
        let mut table = vec![0; layout.table_len];
        device.file.read_exact_at(&mut table, start + layout.tables[0])?;
        Ok(Self { device, table: Table::new(&layout, table), layout })
    }

    /// Gives new content to the file whose directory entry is at `entry_at`.
    pub fn replace(&mut self, entry_at: u64, content: &[u8]) -> io::Result<()> {
        let len = u32::try_from(content.len()).map_err(|_| ErrorKind::FileTooLarge)?;
        let width = self.layout.width;
        let entry = self.entries_in(entry_at..entry_at + ENTRY_LEN as u64)?.remove(0);
        let mut taken = self.clusters_in_use_without(std::slice::from_ref(&entry))?;
        let old_chain = self.table.follow(entry.first_cluster(width), &mut taken);

        let needed = content.len().div_ceil(self.layout.cluster_len);
        let free = self.table.free_clusters().filter(|cluster| !taken.contains(*cluster));
        let new_chain: Vec<u32> = free.take(needed).collect();
        if new_chain.len() < needed {
            let message = "the filesystem has no room for the new content beside the old";
            return Err(io::Error::new(ErrorKind::StorageFull, message));
        }

        self.fill(&new_chain, content)?;
        self.table.link(&new_chain);
        self.write_table()?;
        // This one write, inside one sector, is the step from the old content to the new.
        let first_cluster = new_chain.first().copied().unwrap_or(0);
        self.write_entry(&entry.with_content(width, first_cluster, len))?;
        self.free(&old_chain)
    }

    /// The slots of the temporary file that an interrupted edit by the first release may have left.
    pub fn leftovers(&self) -> io::Result<Vec<Entry>> {
        let mut entries = self.top_entries(&mut ClusterSet::new(&self.layout))?;
        entries.retain(Entry::is_leftover);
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
                let first_cluster = entry.first_cluster(self.layout.width);
                unshared.extend(self.table.follow(first_cluster, &mut taken));
            }
            self.write_entry(&entry.deleted())?;
        }
        self.free(&unshared)
    }

    /// The clusters of every directory and file, apart from those of `excluded`.
    fn clusters_in_use_without(&self, excluded: &[Entry]) -> io::Result<ClusterSet> {
        // Directories have a set of their own until all are read, or a file that is wrongly
        // linked into one would hide its content.
        let mut in_use = ClusterSet::new(&self.layout);
        let mut first_clusters_of_files = Vec::new();
        let mut pending = self.top_entries(&mut in_use)?;
        let mut excluded_count = 0;
        while let Some(entry) = pending.pop() {
            let first_cluster = entry.first_cluster(self.layout.width);
            if excluded.iter().any(|other| other.at == entry.at) {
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

    fn top_entries(&self, seen: &mut ClusterSet) -> io::Result<Vec<Entry>> {
        match &self.layout.top {
            TopDirectory::Region(region) => self.entries_in(region.clone()),
            TopDirectory::Chain(first_cluster) => self.entries_of_chain(*first_cluster, seen),
        }
    }

    fn entries_of_chain(
        &self,
        first_cluster: u32,
        seen: &mut ClusterSet,
    ) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for cluster in self.table.follow(first_cluster, seen) {
            let start = self.layout.start_of(cluster);
            entries.extend(self.entries_in(start..start + self.layout.cluster_len as u64)?);
        }
        Ok(entries)
    }

    /// Every slot in `region`. Like Linux, this does not stop at one that was never used.
    fn entries_in(&self, region: Range<u64>) -> io::Result<Vec<Entry>> {
        let mut bytes = vec![0; (region.end - region.start) as usize];
        self.device.file.read_exact_at(&mut bytes, self.device.range.start + region.start)?;
        let slots = region.step_by(ENTRY_LEN).zip(bytes.as_chunks().0);
        Ok(slots.map(|(at, bytes)| Entry { at, bytes: *bytes }).collect())
    }

    /// Writes `content` into `chain`, with one write for each run of neighbouring clusters.
    fn fill(&self, chain: &[u32], mut content: &[u8]) -> io::Result<()> {
        for run in chain.chunk_by(|cluster, next| cluster + 1 == *next) {
            let len = content.len().min(run.len() * self.layout.cluster_len);
            self.write(self.layout.start_of(run[0]), &content[..len])?;
            content = &content[len..];
        }
        Ok(())
    }

    /// Frees `clusters`, as the last step of an edit.
    fn free(&mut self, clusters: &[u32]) -> io::Result<()> {
        self.table.free(clusters);
        self.write_table()?;
        self.write_free_count(self.table.free_clusters().count() as u32)?;
        self.device.file.sync_all()
    }

    /// Writes the table's changes to each copy. A stop between two copies leaves them different
    /// only in clusters that belong to no file.
    fn write_table(&mut self) -> io::Result<()> {
        self.write_free_count(UNKNOWN_COUNT)?;
        if let Some((offset, bytes)) = self.table.take_changes() {
            for table in &self.layout.tables {
                self.device.file.write_all_at(bytes, self.device.range.start + table + offset)?;
            }
        }
        Ok(())
    }

    fn write_free_count(&self, count: u32) -> io::Result<()> {
        self.layout.free_count_at.map_or(Ok(()), |at| self.write(at, &count.to_le_bytes()))
    }

    /// The syncs keep the disk from moving this write before an earlier one, or after a later one.
    fn write_entry(&self, entry: &Entry) -> io::Result<()> {
        self.device.file.sync_all()?;
        self.write(entry.at, &entry.bytes)?;
        self.device.file.sync_all()
    }

    fn write(&self, at: u64, bytes: &[u8]) -> io::Result<()> {
        self.device.file.write_all_at(bytes, self.device.range.start + at)
    }
}
