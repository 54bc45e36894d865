//! User data, datasources and networks, against Debian's cloud-init.

mod images;
mod samples;
mod user_data;

use tinplate_rig::ActionRun;

use crate::fixture::Fixture;
use crate::random::chosen_seed;

/// The seed of the generated inputs.
fn seed() -> u64 {
    chosen_seed().unwrap_or(1)
}

/// Makes the file `disk` a filesystem with what is in the directory `tree`.
fn make_disk(fixture: &Fixture, tree: &str) {
    fixture.sh(&format!("rm -f disk; mke2fs -q -t ext4 -O ^has_journal -d {tree} disk 4M"));
}

/// userdata2disk, set to configure the file `disk`.
fn userdata2disk(fixture: &Fixture, user_data: &str) -> ActionRun {
    fixture.action("userdata2disk").set("DEST_DISK", "disk").set("USER_DATA_URL", user_data)
}
