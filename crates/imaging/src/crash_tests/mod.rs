//! The promise, under seeded schedules of network faults, write errors, kills and power cuts.
//!
//! The real client and pipeline run against a scripted HTTP server and a simulated disk. What
//! the writer does in idle moments depends on timing, so a seed may need several runs to fail again.

mod disk;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use clap::Parser;
use fastrand::Rng;
use tinplate_disk::table::HEAD_LEN;
use tinplate_fetch::{Client, NetworkSettings};
use tinplate_rig::data::{self, MIB, is_all};
use tinplate_rig::scripted::{Reply, Request, Server};

use self::disk::{Mishap, SimulatedDisk};
use crate::meter::Meter;
use crate::pipeline::Job;

const SCHEDULES: u64 = 1200;
const THREADS: u64 = 4;
const DISK_LEN: usize = 5 * MIB;

/// Two versions of one image.
struct Versions {
    files: [Vec<u8>; 2],
    /// The disk after a success with each.
    disks: [Vec<u8>; 2],
}

fn versions(index: usize) -> Arc<Versions> {
    let len = [300_001, 2 * MIB + 4321, 4 * MIB + 512, DISK_LEN][index % 4];
    let images = [0, 100].map(|offset| data::image(index as u64 + offset, len));
    let files = images.each_ref().map(|image| match index % 3 {
        0 => image.clone(),
        // With its size in the header, so that the far end is zeroed early.
        1 => zstd::bulk::compress(image, 1).unwrap(),
        _ => {
            let mut file = Vec::new();
            flate2::read::GzEncoder::new(&image[..], flate2::Compression::fast())
                .read_to_end(&mut file)
                .unwrap();
            file
        }
    });
    let disks = images.map(|image| {
        let mut disk = [vec![0; MIB], vec![0xff; DISK_LEN - 2 * MIB], vec![0; MIB]].concat();
        disk[..len].copy_from_slice(&image);
        disk
    });
    Arc::new(Versions { files, disks })
}

/// What goes wrong with one request. A number is a point in the reply, in thousandths.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Cut(usize),
    Stall(usize),
    Overloaded,
    /// The file is replaced by its second version, and the reply is cut.
    Replaced(usize),
    Forbidden,
}

#[derive(Clone, Debug)]
struct Script {
    faults: Vec<Fault>,
    etags: bool,
    ranges: bool,
    lengths: bool,
    /// The file is damaged on the server.
    flipped: Option<usize>,
}

impl Script {
    fn random(random: &mut Rng, has_checksum: bool) -> Self {
        let fault = |random: &mut Rng| match random.u8(..100) {
            0 => Fault::Stall(random.usize(..1000)),
            1..65 => Fault::Cut(random.usize(..1000)),
            65..75 => Fault::Overloaded,
            75..92 => Fault::Replaced(random.usize(..1000)),
            _ => Fault::Forbidden,
        };
        Self {
            faults: (0..random.usize(..4)).map(|_| fault(random)).collect(),
            etags: random.bool(),
            ranges: random.bool(),
            lengths: random.u8(..4) > 0,
            flipped: (has_checksum && random.u8(..8) == 0).then(|| random.usize(20..1000)),
        }
    }

    fn reply(&self, versions: &Versions, request: &Request) -> Reply {
        let so_far = self.faults.iter().take(request.number + 1);
        let version = usize::from(so_far.clone().any(|fault| matches!(fault, Fault::Replaced(_))));
        let mut file = versions.files[version].clone();
        let len = file.len();
        self.flipped.inspect(|at| file[len * at / 1000] ^= 0x10);
        let etag = ["\"first\"", "\"second\""][version];
        let mut reply = match (self.ranges, self.etags) {
            (true, _) => Reply::ranged(request, &file, self.etags.then_some(etag)),
            (false, true) => Reply::new(200, file).with("ETag", etag),
            (false, false) => Reply::new(200, file),
        };
        if !self.lengths {
            reply = reply.without_length();
        }
        // No two cuts fall on one byte: without a length, that is what the file's end looks like.
        let point = |at: &usize| len * at / 1000 + request.number + 1;
        match self.faults.get(request.number) {
            Some(Fault::Cut(at) | Fault::Replaced(at)) => reply.cut_after(point(at)),
            Some(Fault::Stall(at)) => reply.stall_after(point(at)),
            Some(Fault::Overloaded) => Reply::new(503, ""),
            Some(Fault::Forbidden) => Reply::new(403, ""),
            None => reply,
        }
    }

    /// Whether retrying must get the image through.
    fn is_survivable(&self, has_checksum: bool) -> bool {
        let is_fatal = |fault: &Fault| match fault {
            Fault::Replaced(_) => has_checksum,
            other => *other == Fault::Forbidden,
        };
        self.flipped.is_none() && !self.faults.iter().any(is_fatal)
    }
}

fn client() -> Client {
    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        network: NetworkSettings,
    }
    let flags = Flags::parse_from(["test", "--stall-timeout-seconds=1"]);
    let mut client = Client::new(&flags.network, Default::default()).unwrap();
    client.retry.first_delay = Duration::ZERO;
    client
}

/// Runs one schedule, checks the promise, and says how it ended.
fn run(seed: u64, client: &Client, images: &[Arc<Versions>]) -> (&'static str, Option<Mishap>) {
    let mut random = Rng::with_seed(seed);
    let versions = images[random.usize(..images.len())].clone();
    let (has_checksum, verify_write) = (random.bool(), random.bool());
    let script = Script::random(&mut random, has_checksum);
    let mishaps = [Mishap::Error, Mishap::Kill, Mishap::PowerCut, Mishap::Corruption];
    let mishap =
        mishaps.get(random.usize(..6)).filter(|it| verify_write || **it != Mishap::Corruption);
    let plan = mishap.map(|mishap| (*mishap, random.usize(..18)));
    let story = format!("seed {seed}: {script:?}, {plan:?}, checksum {has_checksum}");

    let (served, acted) = (versions.clone(), script.clone());
    let server = Server::start(move |request| acted.reply(&served, request)).unwrap();
    let digest = hex::encode(ring::digest::digest(&ring::digest::SHA256, &versions.files[0]));
    let checksum = digest.parse().unwrap();
    let complete = &versions.disks[..if has_checksum { 1 } else { 2 }];
    let mut disk = SimulatedDisk::new(complete, plan, seed);
    let job = Job {
        client,
        source: &server.url("image").parse().unwrap(),
        checksum: has_checksum.then_some(&checksum),
        as_is: false,
        packed_by: None,
        fix_gpt: true,
        verify_write,
        meter: &Meter::start(),
    };
    let result = job.run(&mut disk).map_err(|error| format!("{error:#}"));

    let state = |bytes: &Vec<u8>| match () {
        () if complete.contains(bytes) => "complete",
        () if is_all(&bytes[..HEAD_LEN], 0) => "blank",
        () if is_all(bytes, 0xff) => "untouched",
        () => panic!("the disk is half written; {story}: {result:?}"),
    };
    let (now, after_power_cut) = (state(&disk.cached), state(&disk.durable));
    match &result {
        Ok(()) => assert_eq!((after_power_cut, disk.happened), ("complete", None), "{story}"),
        Err(_) if matches!(disk.happened, Some(Mishap::Kill | Mishap::PowerCut)) => {}
        Err(error) => {
            assert!(
                disk.happened.is_some() || !script.is_survivable(has_checksum),
                "{story}: {error}"
            );
            let told = if error.contains("left untouched") { "untouched" } else { "blank" };
            assert_eq!(after_power_cut, told, "{story}: {error}");
        }
    }
    (now, disk.happened)
}

#[test]
fn the_disk_is_untouched_blank_or_complete_and_success_means_complete() {
    let images: Vec<_> = (0..12).map(versions).collect();
    let mut seen = BTreeMap::<String, u64>::new();
    std::thread::scope(|scope| {
        let share = |first| {
            let client = client();
            (first..SCHEDULES)
                .step_by(THREADS as usize)
                .map(|seed| run(seed, &client, &images))
                .collect()
        };
        let threads: Vec<_> = (0..THREADS).map(|first| scope.spawn(move || share(first))).collect();
        for thread in threads {
            let endings: Vec<_> = thread.join().unwrap();
            endings.iter().for_each(|ending| *seen.entry(format!("{ending:?}")).or_default() += 1);
        }
    });
    // The schedules are worth something only if they reach every ending.
    for ending in [
        ("complete", None),
        ("blank", None),
        ("untouched", None),
        ("blank", Some(Mishap::Error)),
        ("blank", Some(Mishap::Corruption)),
        ("untouched", Some(Mishap::Kill)),
        ("blank", Some(Mishap::Kill)),
        ("complete", Some(Mishap::Kill)),
        ("untouched", Some(Mishap::PowerCut)),
        ("blank", Some(Mishap::PowerCut)),
    ] {
        assert!(seen.contains_key(&format!("{ending:?}")), "no {ending:?} in {seen:?}");
    }
}
