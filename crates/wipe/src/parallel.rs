//! Working on all disks at once.

use std::thread;

use anyhow::{anyhow, bail};
use tinplate_disk::Disk;

/// Runs `work` on a thread for each disk, with the disk's index. One that fails stops no other,
/// and the error names every failure.
pub fn on_each_disk(
    disks: &mut [Disk],
    work: impl Fn(usize, &mut Disk) -> anyhow::Result<()> + Sync,
) -> anyhow::Result<()> {
    let mut failures = Vec::new();
    thread::scope(|scope| {
        let work = &work;
        let mut threads = Vec::new();
        for (index, disk) in disks.iter_mut().enumerate() {
            let name = disk.path().display().to_string();
            threads.push((name, scope.spawn(move || work(index, disk))));
        }
        for (name, thread) in threads {
            let result = thread.join().unwrap_or_else(|_| Err(anyhow!("its thread has panicked")));
            if let Err(error) = result {
                failures.push(format!("{name}: {error:#}"));
            }
        }
    });
    if !failures.is_empty() {
        bail!("{}", failures.join("; also "));
    }
    Ok(())
}
