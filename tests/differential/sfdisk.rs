//! Partition tables, against `sfdisk`.
//!
//! The actions differ from sfdisk on purpose in two ways:
//!
//! - Like the kernel, they do not fall back on the backup of a damaged primary GPT.
//! - Where an image's logical partitions cannot be seen before writing begins, they are taken to
//!   fill their extended partition.

use std::fs::File;
use std::os::unix::fs::FileExt;

use fastrand::Rng;
use tinplate_rig::data::{MIB, is_all};
use tinplate_rig::scripted::{Reply, Server};
use tinplate_rig::{LoopDevice, needs};

use crate::fixture::Fixture;
use crate::process::finish;

const IMAGE_LEN: u64 = 24 * MIB as u64;

/// A partition, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Extent {
    number: u32,
    start: u64,
    end: u64,
}

/// The partitions of a table.
#[derive(Debug, Default)]
struct Listing {
    /// Those that can hold data.
    partitions: Vec<Extent>,
    extended: Option<Extent>,
}

/// What sfdisk finds on a device or in a file.
fn sfdisk(fixture: &Fixture, path: &str) -> Listing {
    // It prints its remarks before the JSON, and fails if there is no table.
    let output =
        fixture.sh(&format!("sfdisk --json {path} 2>/dev/null | sed -n '/^{{/,$p' || true"));
    let json: serde_json::Value = serde_json::from_str(&output).unwrap_or_default();
    let table = &json["partitiontable"];
    let mut listing = Listing::default();
    for entry in table["partitions"].as_array().into_iter().flatten() {
        let bytes = |key| entry[key].as_u64().unwrap() * table["sectorsize"].as_u64().unwrap();
        let number = entry["node"].as_str().unwrap()[path.len()..].trim_start_matches('p');
        let start = bytes("start");
        let extent = Extent { number: number.parse().unwrap(), start, end: start + bytes("size") };
        match entry["type"].as_str().unwrap() {
            // The MBR's three types of extended partition.
            "5" | "f" | "85" => listing.extended = Some(extent),
            _ => listing.partitions.push(extent),
        }
    }
    listing
}

/// The partitions that the kernel has been told of. It gives an extended one a sector or two.
fn nodes(disk: &LoopDevice) -> Vec<Extent> {
    let name = disk.path.trim_start_matches("/dev/");
    let extent = |number: u32| {
        let bytes = |attribute: &str| {
            let sectors = disk.attribute(&format!("{name}p{number}/{attribute}")).ok()?;
            Some(sectors.parse::<u64>().unwrap() * 512)
        };
        let start = bytes("start")?;
        Some(Extent { number, start, end: start + bytes("size")? })
    };
    (1..=32).filter_map(extent).filter(|extent| extent.end - extent.start > 4096).collect()
}

/// sfdisk's input for up to three primary partitions, then an extended one with logical ones.
fn mbr_script(random: &mut Rng) -> String {
    let mut script = "label: dos\n".to_owned();
    for _ in 0..random.usize(..=3) {
        script += &format!(",{}MiB\n", random.u8(1..=2));
    }
    script += &format!(",,{}\n", random.choice(["05", "0f", "85"]).unwrap());
    for _ in 0..random.usize(2..=4) {
        script += &format!(",{}MiB\n", random.u8(1..=3));
    }
    script
}

/// The same for a GPT with gaps in its numbers.
fn gpt_script(random: &mut Rng, device: &str) -> String {
    let mut script = format!("label: gpt\ntable-length: {}\n", random.choice([32, 128]).unwrap());
    let mut numbers: Vec<u8> = (2..=20).collect();
    random.shuffle(&mut numbers);
    for number in [1].iter().chain(&numbers[..random.usize(..4)]) {
        script += &format!("{device}p{number}: size={}MiB\n", random.u8(1..=4));
    }
    script
}

/// A partition table, or a way for one to be odd or damaged.
#[derive(Clone, Copy, Debug, PartialEq)]
enum TableKind {
    Mbr,
    MbrOverGpt,
    MbrOverFat,
    MbrWithoutFirstLogical,
    /// As on a hybrid ISO.
    MbrWithTypeZero,
    Gpt,
    GptWithHybridMbr,
    GptWithoutMbr,
    GptWithDamagedBackup,
    GptWithDamagedHeader,
    GptWithDamagedEntries,
}

/// Makes the file `image`, with a table of the given kind.
fn make_image(fixture: &Fixture, random: &mut Rng, kind: TableKind, sector_size: u64) {
    fixture.sh(&format!("rm -f image; truncate -s {IMAGE_LEN} image"));
    let device = LoopDevice::attach(fixture, "image", sector_size as u32).unwrap();
    let path = &device.path;
    let file = File::options().read(true).write(true).open(path).unwrap();
    let read = |offset: u64, len: u64| {
        let mut bytes = vec![0; len as usize];
        file.read_exact_at(&mut bytes, offset).unwrap();
        bytes
    };
    let write = |offset: u64, bytes: &[u8]| file.write_all_at(bytes, offset).unwrap();
    let flip = |offset: u64| write(offset, &[read(offset, 1)[0] ^ 1]);
    let partition = |script: &str| {
        fixture.put("script", script);
        fixture.sh(&format!("sfdisk -q --no-reread --no-tell-kernel --wipe never {path} <script"));
    };
    let mbr = mbr_script(random);
    let gpt = gpt_script(random, path);
    partition(if format!("{kind:?}").starts_with("Mbr") { &mbr } else { &gpt });
    match kind {
        TableKind::Mbr | TableKind::Gpt => {}
        TableKind::MbrOverGpt => {
            let first_sector = read(0, 512);
            partition(&gpt);
            write(0, &first_sector);
        }
        TableKind::MbrOverFat => {
            fixture.sh("rm -f fat; mkfs.fat -C fat 8192");
            // What is left of a FAT's boot sector when a table is written over it.
            write(0, &fixture.get("fat")[..90]);
        }
        TableKind::MbrWithoutFirstLogical => {
            // Clears the first entry of the table at the extended partition's start.
            write(sfdisk(fixture, path).extended.unwrap().start + 446, &[0; 16]);
        }
        TableKind::MbrWithTypeZero => {
            partition("label: dos\n,8MiB\n,2MiB,ef\n");
            // The first entry's type.
            write(450, &[0]);
        }
        TableKind::GptWithHybridMbr => drop(fixture.sh(&format!("sgdisk --hybrid 1 {path}"))),
        TableKind::GptWithoutMbr => write(0, &[0; 512]),
        // A GPT header has 92 bytes.
        TableKind::GptWithDamagedBackup => flip(IMAGE_LEN - sector_size + random.u64(..92)),
        TableKind::GptWithDamagedHeader => flip(sector_size + random.u64(..92)),
        TableKind::GptWithDamagedEntries => flip(2 * sector_size + random.u64(..4096)),
    }
    file.sync_all().unwrap();
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_partitions_after_imaging_are_those_that_sfdisk_finds() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    let kinds = [
        TableKind::Mbr,
        TableKind::MbrOverGpt,
        TableKind::MbrOverFat,
        TableKind::MbrWithoutFirstLogical,
        TableKind::MbrWithTypeZero,
        TableKind::Gpt,
        TableKind::GptWithHybridMbr,
        TableKind::GptWithoutMbr,
        TableKind::GptWithDamagedBackup,
        TableKind::GptWithDamagedHeader,
        TableKind::GptWithDamagedEntries,
    ];
    let cases = kinds.into_iter().flat_map(|kind| [(kind, 512), (kind, 4096)]);
    for (seed, (kind, sector_size)) in (0..).zip(cases) {
        let random = &mut Rng::with_seed(seed);
        make_image(fixture, random, kind, sector_size);
        let image = LoopDevice::attach(fixture, "image", sector_size as u32).unwrap();
        let expected = sfdisk(fixture, &image.path).partitions;
        let disk_len = IMAGE_LEN + random.u64(..2) * 8 * MIB as u64;
        let context =
            format!("seed {seed}: {kind:?}, {sector_size}-byte sectors, {disk_len} bytes");
        assert_eq!(expected.is_empty(), kind == TableKind::GptWithoutMbr, "{context}");

        fixture.sh(&format!("rm -f disk; truncate -s {disk_len} disk"));
        let disk = LoopDevice::attach(fixture, "disk", sector_size as u32).unwrap();
        let run = fixture.action("image2disk").set("IMG_URL", "image").set("DEST_DISK", &disk.path);
        let finished = finish(run);
        let context = format!("{context}:\n{}", finished.log);
        assert_eq!(finished.code, Some(0), "{context}");
        if matches!(kind, TableKind::GptWithDamagedHeader | TableKind::GptWithDamagedEntries) {
            assert!(
                nodes(&disk).is_empty() && finished.log.contains("GPT is damaged"),
                "{context}"
            );
            let run =
                fixture.action("writefile").set("DEST_DISK", &disk.path).set("PARTITION", "1");
            run.set("DEST_PATH", "/a").fails_with(&["primary GPT is damaged"]);
        } else {
            assert_eq!(nodes(&disk), expected, "{context}");
            assert_eq!(sfdisk(fixture, &disk.path).partitions, expected, "{context}");
        }
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_mbr_image_is_written_only_if_it_and_the_disk_hold_all_that_sfdisk_lists() {
    let fixture = &Fixture::new();
    for seed in 0..3 {
        let random = &mut Rng::with_seed(seed);
        fixture.put("script", mbr_script(random));
        fixture.sh(&format!("rm -f image; truncate -s {IMAGE_LEN} image; sfdisk -q image <script"));
        let listing = sfdisk(fixture, "image");
        let extended = listing.extended.unwrap();
        let needed = listing.partitions.iter().map(|extent| extent.end).max().unwrap();
        let image = fixture.get("image");
        let too_little = random.u64(extended.start / 512 + 1..needed / 512) * 512;
        for (image_len, disk_len) in [
            (IMAGE_LEN, IMAGE_LEN),
            (needed, IMAGE_LEN),
            (needed - 512, IMAGE_LEN),
            (too_little, IMAGE_LEN),
            (IMAGE_LEN, too_little),
        ] {
            let content = image[..image_len as usize].to_vec();
            fixture.put("cut", &content);
            fixture.sh("zstd -q <cut | cat >cut.zst");
            let server = Server::start(move |_| Reply::new(200, content.clone())).unwrap();
            for source in ["cut", "cut.zst", &server.url("cut")] {
                fixture.put("disk", vec![0xff; disk_len as usize]);
                let run =
                    fixture.action("image2disk").set("IMG_URL", source).set("DEST_DISK", "disk");
                let finished = finish(run);
                let context = format!(
                    "seed {seed}: {image_len} bytes from {source} onto {disk_len}, {listing:?}:\n{}",
                    finished.log
                );
                // A download cannot be read ahead, so its logical partitions are taken to fill the
                // extended one.
                let least_len = if source.starts_with("http") { extended.end } else { needed };
                let is_whole = image_len >= least_len;
                let fits = disk_len >= image_len;
                let expected_code = if is_whole && fits { 0 } else { 1 };
                assert_eq!(finished.code, Some(expected_code), "{context}");
                if is_whole && fits {
                    assert_eq!(sfdisk(fixture, "disk").partitions, listing.partitions, "{context}");
                    continue;
                }
                let cause = if fits { "truncated" } else { "too large" };
                assert!(finished.last_line().contains(cause), "{context}");
                // A stream's length shows only at its end.
                let is_found_late = fits && source == "cut.zst";
                let disk = fixture.get("disk");
                assert!(
                    is_all(&disk, 0xff) || is_found_late && is_all(&disk[..MIB], 0),
                    "{context}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_mbr_for_smaller_sectors_is_refused_before_writing() {
    if !needs::root() {
        return;
    }
    let fixture = &Fixture::new();
    make_image(fixture, &mut Rng::with_seed(1), TableKind::Mbr, 512);
    let disk = fixture.loop_device("disk", 32, 4096);
    let run = fixture.action("image2disk").set("IMG_URL", "image").set("DEST_DISK", &disk.path);
    run.fails_with(&["4096-byte sectors"]);
    fixture.assert_untouched();
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_image_that_ends_inside_its_extended_partition_is_taken_with_a_checksum() {
    let fixture = Fixture::new();
    fixture.sh(r"truncate -s 200M raw; printf 'label: dos\n,4M\n,,5\n,4M\n' | sfdisk raw; truncate -s 12M raw");
    let nginx = tinplate_rig::Nginx::start(&fixture, "").unwrap();
    fixture
        .image2disk(nginx.url("raw"))
        .set("IMG_CHECKSUM", fixture.sh("sha256sum raw"))
        .succeeds();
    fixture.assert_written("a shrunk image");
}
