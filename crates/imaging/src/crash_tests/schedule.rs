//! One install, with all that goes wrong in it.

use fastrand::Rng;
use tinplate_fetch::Client;
use tinplate_rig::scripted::Server;

use super::disk::{DiskFault, DiskRequest, DiskState, PlannedFault, SimulatedDisk};
use super::images::IMAGES;
use super::server::ServerScript;
use super::timing::SeededTiming;
use crate::job::Job;
use crate::meter::Meter;
use crate::pipeline;

/// About as many requests as an install makes of the disk, so that a fault can strike any of them.
const MAX_REQUESTS_BEFORE_FAULT: usize = 20;

/// Everything that a seed decides.
#[derive(Debug)]
pub struct Schedule {
    /// An index into [`IMAGES`].
    image_index: usize,
    has_checksum: bool,
    verify_write: bool,
    server: ServerScript,
    disk_fault: Option<PlannedFault>,
    /// Decides which part of a failed write lands, and which cached writes survive a power cut.
    disk_seed: u64,
    timing_seed: u64,
}

/// All that can be observed of one run.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    /// What the pipeline reported.
    pub result: Result<(), String>,
    pub state: DiskState,
    pub state_after_power_cut: DiskState,
    /// The planned fault, if the install got as far as that.
    pub fault: Option<DiskFault>,
    /// The first request that came in an unsafe order.
    pub order_violation: Option<String>,
    disk_requests: Vec<DiskRequest>,
    /// The `Range` header of each request to the server.
    requested_ranges: Vec<Option<String>>,
}

impl Schedule {
    pub fn from_seed(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let has_checksum = random.bool();
        let verify_write = random.bool();
        Self {
            image_index: random.usize(..IMAGES.len()),
            has_checksum,
            verify_write,
            server: ServerScript::random(&mut random, has_checksum),
            disk_fault: random_disk_fault(&mut random, verify_write),
            disk_seed: random.u64(..),
            timing_seed: random.u64(..),
        }
    }

    /// Whether the server's faults are all of the kinds that retrying overcomes.
    pub fn can_download_succeed(&self) -> bool {
        self.server.is_survivable(self.has_checksum)
    }

    /// Installs the image on a new simulated disk. An error means that the test could not be set up.
    pub fn run(&self, client: &Client) -> anyhow::Result<Outcome> {
        let image = &IMAGES[self.image_index];
        let script = self.server.clone();
        let server = Server::start(move |request| script.reply(image, request))?;

        // Without a checksum either version will do, but never a mixture of the two.
        let mut complete_disks = vec![&image.original.complete_disk[..]];
        if !self.has_checksum {
            complete_disks.push(&image.replacement.complete_disk);
        }
        let mut disk = SimulatedDisk::new(complete_disks, self.disk_fault, self.disk_seed);
        let job = Job {
            client,
            source: &server.url("image").parse().unwrap(),
            checksum: self.has_checksum.then_some(&image.original.checksum),
            write_as_is: false,
            packed_by: None,
            fix_gpt: true,
            verify_write: self.verify_write,
            meter: &Meter::start(),
            timing: &SeededTiming::new(self.timing_seed),
        };
        let result = pipeline::run(&job, &mut disk);

        // The server's port is the one thing that differs from run to run.
        let address = server.address().to_string();
        let http_requests = server.requests();
        let ranges = http_requests.iter().map(|request| request.header("range").map(String::from));
        Ok(Outcome {
            result: result.map_err(|error| format!("{error:#}").replace(&address, "server")),
            state: disk.state(),
            state_after_power_cut: disk.state_after_power_cut(),
            fault: disk.fault,
            order_violation: disk.order_violation,
            disk_requests: disk.requests,
            requested_ranges: ranges.collect(),
        })
    }
}

fn random_disk_fault(random: &mut Rng, verify_write: bool) -> Option<PlannedFault> {
    let fault = match random.u8(..6) {
        0 => DiskFault::IoError,
        1 => DiskFault::Kill,
        2 => DiskFault::PowerCut,
        // Nothing but reading back can notice it.
        3 if verify_write => DiskFault::Corruption,
        _ => return None,
    };
    Some(PlannedFault { fault, request_index: random.usize(..MAX_REQUESTS_BEFORE_FAULT) })
}
