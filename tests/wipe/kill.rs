//! Killing wipedisk before each of its writes.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;

use regex_lite::Regex;
use tinplate_rig::data::is_all;
use tinplate_rig::paths;

use crate::fixture::Fixture;

/// One write of a run that nothing disturbs, with the bytes that it replaces.
struct Write {
    disk: String,
    /// Which of that disk's writes it is, from 1.
    number: usize,
    offset: u64,
    old_bytes: Vec<u8>,
}

/// Runs wipedisk on `disks` under strace, which sees only the writes to `watched`. Says whether it
/// was killed.
fn trace(fixture: &Fixture, disks: &[&str], watched: &str, options: &str) -> bool {
    let wipedisk = paths::built("wipedisk").unwrap();
    let filter = format!("-P {:?} -e trace=pwrite64", fixture.path(watched));
    let mut strace =
        fixture.shell(&format!("exec strace -f -s 0 -o trace {filter} {options} {wipedisk:?}"));
    let output = strace.env("DISKS", disks.join(",")).output().unwrap();
    let is_killed = output.status.signal() == Some(9);
    assert!(is_killed || output.status.success(), "{output:?}");
    is_killed
}

fn read(fixture: &Fixture, disk: &str, offset: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    File::open(fixture.path(disk)).unwrap().read_exact_at(&mut bytes, offset).unwrap();
    bytes
}

/// Finds the writes on copies of the disks.
fn list_writes(fixture: &Fixture, disks: &[&str]) -> Vec<Write> {
    let call = Regex::new(r#"pwrite64\(\d+, ""\.*, (\d+), (\d+)"#).unwrap();
    let copies: Vec<_> = disks.iter().map(|disk| format!("copies/{disk}")).collect();
    let copies: Vec<_> = copies.iter().map(String::as_str).collect();
    let mut writes = Vec::new();
    for (disk, copy) in disks.iter().zip(&copies) {
        fixture.sh(&format!("mkdir -p copies; cp --sparse=always {} copies", disks.join(" ")));
        trace(fixture, &copies, copy, "");
        for (number, call) in (1..).zip(call.captures_iter(&fixture.text("trace"))) {
            let offset = call[2].parse().unwrap();
            let old_bytes = read(fixture, disk, offset, call[1].parse().unwrap());
            writes.push(Write { disk: (*disk).to_owned(), number, offset, old_bytes });
        }
        assert_eq!(writes.last().unwrap().offset, 0, "the table of {disk} is not cleared last");
    }
    writes
}

/// Asserts that, wherever a run on the files `disks` is killed, a second one clears all that one
/// undisturbed run would. Leaves the files wiped, and returns the number of kills.
pub fn assert_a_rerun_finishes(fixture: &Fixture, disks: &[&str]) -> usize {
    let writes = list_writes(fixture, disks);
    for Write { disk: watched, number, .. } in &writes {
        for write in &writes {
            let file = File::options().write(true).open(fixture.path(&write.disk)).unwrap();
            file.write_all_at(&write.old_bytes, write.offset).unwrap();
        }
        let kill = format!("-e inject=pwrite64:signal=KILL:when={number}");
        assert!(trace(fixture, disks, watched, &kill));
        fixture.action("wipedisk").set("DISKS", disks.join(",")).succeeds();
        for Write { disk, offset, old_bytes, .. } in &writes {
            assert!(
                is_all(&read(fixture, disk, *offset, old_bytes.len()), 0),
                "a kill at write {number} to {watched} has left byte {offset} of {disk}"
            );
        }
    }
    writes.len()
}
