//! Adding one partition, with its content, to a disk's GPT.

use anyhow::Context;
use uuid::{Uuid, uuid};

use crate::table::{HEAD_LEN, Partition, Table};
use crate::{Disk, member, random};

const LINUX_DATA: Uuid = uuid!("0fc63daf-8483-4772-8e79-3d69d8477de4");
const ALIGNMENT: u64 = 1 << 20;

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
        const NO_GPT: &str = "it has no valid GPT; write the image again";
        // The backup table would also land on the array's metadata.
        member::ensure_own_partitions(self.path())?;
        let mut head = vec![0; HEAD_LEN];
        self.read_at(0, &mut head)?;
        let table = Table::parse(&head, self.sector_size().unwrap_or(512)).context(NO_GPT)?;
        let gpt = table.gpt.as_ref().context(NO_GPT)?;

        let len = content.len() as u64;
        let first = table.end().max(1).checked_next_multiple_of(ALIGNMENT).context(NO_GPT)?;
        let last = self.size().saturating_sub(gpt.backup_len() + len) / ALIGNMENT * ALIGNMENT;
        let start = (first <= last)
            .then_some(if placement == Placement::EndOfDisk { last } else { first })
            .with_context(|| {
                format!("it has less than {} MiB free at its end; use a larger disk", len >> 20)
            })?;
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
        for (at, bytes) in [(start, content), (backup.offset, &backup.bytes), (0, primary)] {
            self.write_at(at, bytes)?;
            self.sync()?;
        }
        self.tell_kernel(crate::nodes::reconcile).map(|()| number)
    }
}
