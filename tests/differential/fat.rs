//! FAT edits that are killed and repeated, against `fsck.fat` and mtools.

use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;

use tinplate_rig::data::noise;
use tinplate_rig::paths;

use crate::fixture::Fixture;
use crate::process::finish;

/// The file that bootargs edits. Its copy under `files/` is what it should hold.
const MENU: &str = "boot/grub/grub.cfg";

/// How mkfs.fat is to make a filesystem.
#[derive(Clone, Copy)]
struct Geometry {
    options: &'static str,
    kib: u32,
}

const FAT12: Geometry = Geometry { options: "-F 12 -s 1", kib: 1024 };
const FAT12_WITH_LARGE_SECTORS: Geometry =
    Geometry { options: "-F 12 -S 4096 -s 1 -f 1", kib: 4096 };
const FAT16: Geometry = Geometry { options: "-F 16 -s 1", kib: 4096 };
const FAT32: Geometry = Geometry { options: "-F 32 -s 1", kib: 34_000 };
const FAT32_WITH_ONE_TABLE: Geometry = Geometry { options: "-F 32 -s 2 -f 1", kib: 68_000 };

/// Where a directory entry has the low half of its first cluster. The file's length follows.
const FIRST_CLUSTER_FIELD: usize = 26;

/// A directory entry, and where it is on the disk.
struct DirectoryEntry {
    offset: u64,
    bytes: [u8; 32],
}

/// How the lines start in which `fsck.fat` reports lost clusters, or their effect on the second
/// table and on FAT32's cached count.
const LOST_CLUSTERS: [&str; 6] = [
    "Reclaimed ",
    "FATs differ but appear to be intact",
    "Using first FAT",
    "Free cluster summary ",
    "Auto-correcting",
    "Leaving filesystem unchanged",
];

/// The filesystem in the file `disk`, and the files that it should hold in `files/`.
struct Case<'a> {
    fixture: &'a Fixture,
    /// For a failure's message.
    name: String,
    /// The menu before any edit.
    menu: String,
}

impl<'a> Case<'a> {
    /// A filesystem whose free space is in pieces, with a menu that nearly fills its last cluster.
    fn new(fixture: &'a Fixture, seed: u64, geometry: Geometry) -> Self {
        let Geometry { options, kib } = geometry;
        let mut random = fastrand::Rng::with_seed(seed);
        fixture.sh("rm -rf files disk; : >empty");
        let entry = "menuentry linux {\n  linux /boot/vmlinuz quiet\n}\n";
        let comment_len = 4096 * random.usize(1..4) - entry.len() - random.usize(3..8);
        let comment: String = (0..comment_len).map(|_| random.alphanumeric()).collect();
        let menu = format!("#{comment}\n{entry}");
        fixture.put(&format!("files/{MENU}"), &menu);
        fixture.put("files/boot/vmlinuz", noise(seed, 9000));
        for number in 10..30 {
            let content = noise(random.u64(..), random.usize(1..5000));
            fixture.put(&format!("files/data/a file with a long name {number}"), content);
        }
        fixture.put("files/data/OTHER.BIN", noise(random.u64(..), 20_000));
        // Emptying some of the files leaves gaps between the others.
        fixture.sh(&format!(
            "mkfs.fat -C {options} disk {kib}; mcopy -s -i disk files/data files/boot ::
             for file in files/data/*[258]; do : >\"$file\"; done
             mcopy -o -i disk files/data/*[258] ::data"
        ));
        Self { fixture, name: format!("seed {seed}, mkfs.fat {options}"), menu }
    }

    /// The menu as it should be once `arguments` have been added.
    fn menu_with(&self, arguments: &str) -> String {
        self.menu.replace(" quiet\n", &format!(" quiet {arguments}\n"))
    }

    /// Adds `argument`, after which the menu must have `all` that were added so far.
    fn edit(&self, argument: &str, all: &str) {
        let run = self.fixture.action("bootargs").set("DEST_DISK", "disk");
        let finished = finish(run.set("CMD_LINE_APPEND", argument));
        assert_eq!(finished.code, Some(0), "{}: {}", self.name, finished.log);
        assert!(self.check_files() == self.menu_with(all), "{}: no {all} in the menu", self.name);
    }

    /// Starts to add `argument`, and says whether the action was killed before its `write`th write.
    fn edit_until(&self, argument: &str, write: usize) -> bool {
        let bootargs = paths::built("bootargs").unwrap();
        let kill = format!("-e trace=pwrite64 -e inject=pwrite64:signal=KILL:when={write}");
        let mut strace = self.fixture.shell(&format!("exec strace -o trace {kill} {bootargs:?}"));
        let output = strace.env("DEST_DISK", "disk").env("CMD_LINE_APPEND", argument).output();
        let output = output.unwrap();
        let is_killed = output.status.signal() == Some(9);
        assert!(is_killed || output.status.success(), "{}: {output:?}", self.name);
        is_killed
    }

    /// Has mtools write a file, which takes clusters that an edit may have freed.
    fn add_file(&self) {
        self.fixture.put("files/data/later", noise(7, 60_000));
        self.fixture.sh("mcopy -i disk files/data/later ::data");
    }

    /// Asserts that mtools reads every other file as it was written, and gives the menu.
    fn check_files(&self) -> String {
        let script = "rm -rf read; mkdir read; mcopy -s -i disk ::boot ::data read
            diff -rq -x grub.cfg files read >&2";
        self.fixture.run(script).unwrap_or_else(|error| panic!("{}: {error:#}", self.name));
        String::from_utf8_lossy(&self.fixture.get(&format!("read/{MENU}"))).into()
    }

    /// Asserts that `fsck.fat` says nothing, apart from lines that start with one of `allowed`.
    fn check_structure(&self, allowed: &[&str]) {
        let report = self.fixture.sh("fsck.fat -n disk 2>&1 || [ $? = 1 ]");
        assert!(report.contains(" clusters"), "{}: {report}", self.name);
        for line in report.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let mut expected = ["fsck.fat ", "disk: "].iter().chain(allowed);
            assert!(expected.any(|start| line.starts_with(start)), "{}: {report}", self.name);
        }
    }

    /// Calls `check` after a kill before each write in turn, each time on a new copy of the disk.
    fn at_each_kill(&self, argument: &str, check: impl Fn(&Case)) {
        self.fixture.sh("cp --sparse=always disk start");
        let mut menus = Vec::new();
        for write in 1.. {
            self.fixture.sh("cp --sparse=always start disk; rm -f files/data/later");
            let name = format!("{}, killed before write {write}", self.name);
            let case = Case { fixture: self.fixture, name, menu: self.menu.clone() };
            if !case.edit_until(argument, write) {
                break;
            }
            menus.push(case.check_files());
            check(&case);
        }
        // Kills up to some write leave the old menu, and all later ones the new.
        menus.dedup();
        let old_then_new = [self.menu.clone(), self.menu_with(argument)];
        assert!(
            menus == old_then_new,
            "{}: the menu went through {} states",
            self.name,
            menus.len()
        );
    }

    /// The first directory entry that starts with `start`.
    fn find_entry(&self, start: &[u8]) -> DirectoryEntry {
        let mut head = vec![0; 1 << 20];
        std::fs::File::open(self.fixture.path("disk"))
            .unwrap()
            .read_exact_at(&mut head, 0)
            .unwrap();
        let slots = head.as_chunks::<32>().0;
        let index = slots.iter().position(|slot| slot.starts_with(start)).unwrap();
        DirectoryEntry { offset: index as u64 * 32, bytes: slots[index] }
    }

    fn patch(&self, at: u64, bytes: &[u8]) {
        let disk = std::fs::File::options().write(true).open(self.fixture.path("disk")).unwrap();
        disk.write_all_at(bytes, at).unwrap();
    }

    /// Makes the `TINPLATE.TMP` that the first release leaves when it is killed.
    fn leave(&self, leftover: Leftover) {
        const NAME: &[u8] = b"TINPLATETMP";
        let content = if leftover == Leftover::Whole { "files/boot/vmlinuz" } else { "empty" };
        // The small letter makes mtools write a long name too, as that version did.
        self.fixture.sh(&format!("mcopy -i disk {content} ::TINPLATE.TMp"));
        let long_name = self.find_entry(b"\x41T\0I\0N\0");
        // That letter, the twelfth, then becomes a capital.
        self.patch(long_name.offset + 28, b"P");
        let first_cluster_of = |name: &[u8]| {
            let bytes = self.find_entry(name).bytes;
            u16::from_le_bytes([bytes[FIRST_CLUSTER_FIELD], bytes[FIRST_CLUSTER_FIELD + 1]])
        };
        let first_cluster = match leftover {
            Leftover::Whole => return,
            Leftover::InFreeClusters => 900,
            Leftover::InAnotherFile => first_cluster_of(b"OTHER   BIN"),
            Leftover::InTheMiddleOfAnotherFile => first_cluster_of(b"OTHER   BIN") + 2,
            Leftover::InTheEditedFile => first_cluster_of(b"GRUB    CFG"),
            Leftover::InADirectory => first_cluster_of(b"DATA       "),
        };
        let field = self.find_entry(NAME).offset + FIRST_CLUSTER_FIELD as u64;
        let length: u32 = 5000;
        self.patch(field, &first_cluster.to_le_bytes());
        self.patch(field + 2, &length.to_le_bytes());
    }
}

/// Where a leftover's directory entry leads.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Leftover {
    InAnotherFile,
    InTheMiddleOfAnotherFile,
    InADirectory,
    InTheEditedFile,
    InFreeClusters,
    Whole,
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_kill_before_any_write_costs_at_worst_lost_clusters() {
    let fixture = Fixture::new();
    let geometries = [FAT12, FAT12_WITH_LARGE_SECTORS, FAT16, FAT32, FAT32_WITH_ONE_TABLE];
    for (seed, geometry) in (1..).zip(geometries) {
        let case = Case::new(&fixture, seed, geometry);
        case.at_each_kill("first=1234", |killed| {
            killed.check_structure(&LOST_CLUSTERS);
            killed.edit("first=1234", "first=1234");
            killed.add_file();
            killed.edit("second", "first=1234 second");
            killed.check_structure(&LOST_CLUSTERS);
        });
        // The last run was not killed.
        case.check_structure(&[]);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_leftover_temporary_file_is_removed_without_harm_wherever_it_leads() {
    use Leftover::*;
    let fixture = Fixture::new();
    for (seed, geometry) in (11..).zip([FAT12, FAT16, FAT32]) {
        let mut case = Case::new(&fixture, seed, geometry);
        let name = case.name.clone();
        fixture.sh("cp --sparse=always disk clean");
        let kinds = [
            InAnotherFile,
            InTheMiddleOfAnotherFile,
            InADirectory,
            InTheEditedFile,
            InFreeClusters,
            Whole,
        ];
        for leftover in kinds {
            fixture.sh("cp --sparse=always clean disk");
            case.name = format!("{name}, {leftover:?}");
            case.leave(leftover);
            case.edit("first", "first");
            case.check_structure(&[]);
            assert_eq!(
                fixture.sh("rm -r read/*; mcopy -s -i disk '::*' read; ls read"),
                "boot\ndata"
            );
        }
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_removal_of_a_leftover_can_be_killed_too() {
    let fixture = Fixture::new();
    for (seed, leftover) in (21..).zip([Leftover::InAnotherFile, Leftover::Whole]) {
        let case = Case::new(&fixture, seed, FAT16);
        case.leave(leftover);
        case.at_each_kill("first", |killed| {
            killed.add_file();
            killed.edit("first second", "first second");
            killed.check_structure(&LOST_CLUSTERS);
        });
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_full_filesystem_is_left_exactly_as_it_was() {
    let fixture = Fixture::new();
    let case = Case::new(&fixture, 31, FAT12);
    // All but two clusters, by the `used/total clusters` of the last line.
    fixture.sh("free=$(fsck.fat -n disk | sed -nE 's,.* ([0-9]+)/([0-9]+) clusters,\\2-\\1,p')
        head -c $(((free - 2) * 512)) /dev/zero >files/boot/filler
        mcopy -i disk files/boot/filler ::boot");
    let before = fixture.get("disk");
    let run = fixture.action("bootargs").set("DEST_DISK", "disk").set("CMD_LINE_APPEND", "first");
    run.fails_with(&["no room"]);
    assert!(fixture.get("disk") == before, "{}", case.name);
}
