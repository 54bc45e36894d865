//! Adding one partition, with its content, to a disk's GPT.

use anyhow::{Context, bail};
use uuid::{Uuid, uuid};

use crate::ioctl::DEFAULT_SECTOR_SIZE;
use crate::table::{HEAD_LEN, Partition, Table};
use crate::{Disk, member, nodes, random};

/// The GPT type "Linux filesystem data".
const LINUX_DATA: Uuid = uuid!("0fc63daf-8483-4772-8e79-3d69d8477de4");
const MIB: u64 = 1 << 20;
/// Where partitioning tools start partitions.
const ALIGNMENT: u64 = MIB;
const NO_GPT: &str = "it has no valid GPT; write the image again";

/// Where a new partition goes in the free space at the end of a disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Right after the last partition.
    AfterLastPartition,
    /// As far back as possible, which leaves the last partition room to grow.
    EndOfDisk,
}

impl Disk {
    /// Adds a partition that holds `content`, a whole number of MiB, and gives its number.
    ///
    /// The content is on the disk before either copy of the table names it.
    pub fn append_partition(
        &mut self,
        name: &str,
        content: &[u8],
        placement: Placement,
    ) -> anyhow::Result<u32> {
        // On one member of an array, the backup table would land on the array's metadata.
        member::ensure_own_partitions(self.path())?;
        let mut head = vec![0; HEAD_LEN];
        self.read_at(0, &mut head)?;
        let sector_size = self.sector_size().unwrap_or(DEFAULT_SECTOR_SIZE);
        let table = Table::parse(&head, sector_size).context(NO_GPT)?;
        let gpt = table.gpt.as_ref().context(NO_GPT)?;

        let len = content.len() as u64;
        // Even with no partitions, the first byte is taken by the table.
        let used_end = table.end().max(1);
        let earliest_start = used_end.checked_next_multiple_of(ALIGNMENT).context(NO_GPT)?;
        let latest_unaligned = self.size().saturating_sub(gpt.backup_len() + len);
        let latest_start = latest_unaligned - latest_unaligned % ALIGNMENT;
        if earliest_start > latest_start {
            bail!("it has less than {} MiB free at its end; use a larger disk", len / MIB);
        }
        let start = match placement {
            Placement::AfterLastPartition => earliest_start,
            Placement::EndOfDisk => latest_start,
        };

        let number = table.partitions.last().map_or(0, |last| last.number) + 1;
        let partition = Partition {
            number,
            range: start..start + len,
            name: name.to_owned(),
            type_guid: LINUX_DATA,
            uuid: random::uuid().to_string(),
        };
        gpt.set_entry(&mut head, &partition).context("its GPT is full; remove a partition")?;
        let backup = gpt.resize(&mut head, self.size()).context(NO_GPT)?;
        let primary = head.get(..gpt.primary_len()).context(NO_GPT)?;

        // Linux reads only the primary table, so writing that last is what adds the partition.
        for (offset, bytes) in [(start, content), (backup.offset, &backup.bytes), (0, primary)] {
            self.write_at(offset, bytes)?;
            self.sync()?;
        }
        self.update_kernel_partitions(nodes::reconcile)?;
        Ok(number)
    }
}
