//! User data, datasources and networks, against Debian's cloud-init.

mod images;
mod samples;
mod user_data;

use tinplate_rig::{ActionRun, Finished};

use crate::fixture::Fixture;

/// `TINPLATE_TEST_SEED` tries other inputs.
fn seed() -> u64 {
    std::env::var("TINPLATE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}

/// Makes the file `disk` a filesystem with what is in the directory `tree`.
fn make_disk(fixture: &Fixture, tree: &str) {
    fixture.sh(&format!("rm -f disk; mke2fs -q -t ext4 -O ^has_journal -d {tree} disk 4M"));
}

/// userdata2disk, set to configure the file `disk`.
fn userdata2disk(fixture: &Fixture, user_data: &str) -> ActionRun {
    fixture.action("userdata2disk").set("DEST_DISK", "disk").set("USER_DATA_URL", user_data)
}

fn finish(mut run: ActionRun) -> Finished {
    Finished::from(run.0.output())
}
