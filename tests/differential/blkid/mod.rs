//! What a device holds, against `blkid -p`.
//!
//! The actions differ from blkid on purpose in three ways:
//!
//! - kexec reads the filesystem that shows on a member of an array, as a boot loader does.
//! - A partition of a whole-disk member counts as a member. blkid is asked about the disk for that.
//! - `LABEL=` and `UUID=` find ext2 to ext4, XFS, btrfs, FAT and swap, and no other format.

mod mirrors;
mod signatures;

use fastrand::Rng;
use tinplate_rig::{ActionRun, LoopDevice, needs, paths, sandbox};

use self::signatures::Samples;
use crate::fixture::Fixture;
use crate::process::finish;
use crate::random::one_in;

const MIB: u64 = 1 << 20;
/// ZFS needs 64 MiB. The filesystems are smaller, as they are on a member.
const DEVICE_LEN: u64 = 66 * MIB;
/// The actions that write into a filesystem.
const WRITERS: [&str; 5] = ["writefile", "archive2disk", "cexec", "bootargs", "userdata2disk"];

/// Makes the directory `tree`, in which every action finds something to do, and what they need.
fn make_tree(fixture: &Fixture) {
    fixture.put("tree/etc/cloud/cloud.cfg", "");
    fixture.put("tree/boot/grub/grub.cfg", "menuentry Linux {\n linux /boot/vmlinuz ro\n}\n");
    fixture.put("tree/boot/vmlinuz", "kernel");
    fixture.put("user-data", "#!/bin/sh\n");
    fixture.sh("tar -cf a.tar user-data");
}

/// `action`, set to change something on `device`. It sees no disks but `disks`.
fn writer(fixture: &Fixture, action: &str, disks: &[LoopDevice], device: &str) -> ActionRun {
    let run = sandbox::action(fixture, &paths::built(action).unwrap(), disks);
    let run = run.set("DEST_DISK", device);
    match action {
        "writefile" => run.set("DEST_PATH", "/new"),
        "archive2disk" => {
            run.set("ARCHIVE_URL", "a.tar").set("INSECURE_NO_TARFILE_CHECKSUM_VERIFICATION", "1")
        }
        "cexec" => run.set("BLOCK_DEVICE", device).set("CMD_LINE", "/action --version"),
        "bootargs" => run.set("CMD_LINE_APPEND", "quiet"),
        _ => run.set("USER_DATA_URL", "user-data"),
    }
}

/// The kernel's count for the disk, which is the seventh field of its `stat`.
fn sectors_written(disk: &LoopDevice) -> u64 {
    disk.attribute("stat").unwrap().split_whitespace().nth(6).unwrap().parse().unwrap()
}

/// The value of `tag` by blkid, which is "ambivalent" if it finds several filesystems.
fn blkid(fixture: &Fixture, tag: &str, device: &str) -> String {
    // blkid exits with 8 for several signatures, and with 2 for none.
    fixture.sh(&format!(
        "blkid -p -o value -s {tag} {device} 2>/dev/null || case $? in 8) echo ambivalent;; 2) ;; *) exit 1;; esac"
    ))
}

/// Which device gets the signature.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Marked {
    DiskWithoutTable,
    /// The partition ends where the disk does, so its signature is at the disk's end too.
    LastPartition,
    DiskAroundPartition,
}

/// A filesystem with a foreign signature on or around it, and an action that is aimed at it.
#[derive(Debug)]
struct Case {
    signature: &'static str,
    marked: Marked,
    filesystem: &'static str,
    action: &'static str,
    /// The size of the marked device.
    size: u64,
    sector_size: u64,
    /// The signature is laid for a smaller device, as after that has grown.
    is_misplaced: bool,
    /// Whether the action gets `FS_TYPE`, which must not override the signature.
    gives_type: bool,
}

impl Case {
    fn generate(random: &mut Rng, signature: &'static str, marked: Marked) -> Self {
        let action = random.choice(WRITERS).unwrap();
        // Only bootargs can write to FAT without the kernel's driver.
        let filesystem = if action == "bootargs" && random.bool() { "vfat" } else { "ext4" };
        let sector_size = random.choice([512, 512, 4096]).unwrap();
        let size = DEVICE_LEN + random.u64(..256) * sector_size;
        let is_misplaced = marked != Marked::DiskWithoutTable && one_in(random, 4);
        let gives_type = random.bool();
        Self { signature, marked, filesystem, action, size, sector_size, is_misplaced, gives_type }
    }

    /// Makes the file `disk`, and attaches it.
    fn build<'a>(&self, fixture: &'a Fixture, samples: &Samples) -> LoopDevice<'a> {
        let Self { filesystem, size, sector_size, .. } = *self;
        let filesystem_start = if self.marked == Marked::DiskWithoutTable { 0 } else { MIB };
        let marked_start = if self.marked == Marked::LastPartition { MIB } else { 0 };
        let last_sector = match self.marked {
            Marked::DiskAroundPartition => "+16M",
            _ => "",
        };
        fixture.sh(&format!(
            "rm -f disk; truncate -s {} disk
             dd if={filesystem} of=disk bs=64K seek={filesystem_start}B conv=notrunc,sparse
             [ {filesystem_start} = 0 ] ||
                 printf 'o\\nn\\n\\n\\n\\n{last_sector}\\nw\\n' | fdisk -W never -b {sector_size} disk",
            marked_start + size
        ));
        let laid_for = if self.is_misplaced { size - 3 * MIB } else { size };
        let pieces = samples.pieces(self.signature, laid_for, sector_size);
        signatures::apply(fixture, "disk", marked_start, &pieces);
        let disk = LoopDevice::attach(fixture, "disk", sector_size as u32).unwrap();
        // This fails on a disk without a table.
        let _ = fixture.run(&format!("partx --update {}", disk.path));
        disk
    }

    /// Runs the action, compares it with blkid, and says whether it wrote.
    fn compare(&self, fixture: &Fixture, disk: LoopDevice, context: &str) -> bool {
        let has_table = self.marked != Marked::DiskWithoutTable;
        let device = format!("{}{}", disk.path, if has_table { "p1" } else { "" });
        let marked = if self.marked == Marked::LastPartition { &device } else { &disk.path };
        let found = blkid(fixture, "TYPE", marked);
        let is_unmarked_disk = self.marked == Marked::DiskAroundPartition && found.is_empty();
        let is_plain = found == self.filesystem || is_unmarked_disk;

        // These two take the whole disk, and find the partition in its table.
        let takes_disk = ["bootargs", "userdata2disk"].contains(&self.action);
        let named = if takes_disk { disk.path.clone() } else { device };
        let disks = [disk];
        let mut run = writer(fixture, self.action, &disks, &named);
        if self.gives_type {
            run = run.set("FS_TYPE", self.filesystem);
        }
        let before = sectors_written(&disks[0]);
        let finished = finish(run);
        let wrote = sectors_written(&disks[0]) > before;
        let context = format!("{context}; blkid finds {found:?}; the log is:\n{}", finished.log);
        let expected_code = if is_plain { 0 } else { 1 };
        assert_eq!(finished.code, Some(expected_code), "{context}");
        assert_eq!(wrote, is_plain, "{context}");
        // What has overwritten a part of the filesystem may keep those two from getting so far.
        if !is_plain && !takes_disk {
            let cause = if found == "ambivalent" { "has the signatures of" } else { &found };
            assert!(finished.last_line().contains(cause), "{context}");
        }
        wrote
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_action_writes_exactly_where_blkid_finds_a_plain_filesystem() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let samples = Samples::make(fixture);
    make_tree(fixture);
    fixture.sh("mke2fs -q -t ext4 -b 4096 -d tree ext4 16M
        mkfs.fat -S 4096 -C vfat 16384; mcopy -s -i vfat tree/boot ::");
    let mut outcomes = Vec::new();
    for (seed, (signature, kind)) in (0..).zip(signatures::ALL) {
        // A signature that blkid took for something else would test nothing.
        fixture.sh(&format!("rm -f alone; truncate -s {DEVICE_LEN} alone"));
        signatures::apply(fixture, "alone", 0, &samples.pieces(signature, DEVICE_LEN, 512));
        assert_eq!(blkid(fixture, "TYPE", "alone"), *kind, "{signature}");

        let random = &mut Rng::with_seed(seed);
        let mut places = vec![Marked::DiskWithoutTable, Marked::LastPartition];
        let is_array = kind.ends_with("_raid_member") || *kind == "drbd";
        // Metadata 1.1 is where the table would be.
        if is_array && *signature != "md 1.1" {
            places.push(Marked::DiskAroundPartition);
        }
        for marked in places {
            let mut case = Case::generate(random, signature, marked);
            // At a partition's end these would also be at the disk's, which is the next case.
            let needs_whole_disk = is_array && !matches!(*kind, "linux_raid_member" | "drbd");
            case.is_misplaced |= needs_whole_disk && marked == Marked::LastPartition;
            if *signature == "FAT" {
                case.filesystem = "ext4";
            }
            let disk = case.build(fixture, &samples);
            outcomes.push(case.compare(fixture, disk, &format!("seed {seed}: {case:?}")));
        }
    }
    // The generated cases must cover both outcomes.
    let written = outcomes.iter().filter(|wrote| **wrote).count();
    assert!(written >= 10 && outcomes.len() - written >= 30, "{outcomes:?}");
}
