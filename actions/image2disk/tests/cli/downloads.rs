//! Downloads that are cut, stall, change, or are no image at all.

use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tinplate_rig::Finished;
use tinplate_rig::data::{MIB, noise};
use tinplate_rig::scripted::{Reply, Request, Server};

use crate::fixture::{TestDisk, gzip, sha256};

const ETAG: &str = "\"1\"";

fn image() -> Vec<u8> {
    noise(1, 8 * MIB)
}

/// The whole of [`image`], for a test to cut or stall.
fn whole_image() -> Reply {
    Reply::new(200, image()).with("ETag", ETAG)
}

/// What a sound server with [`image`] replies.
fn sound_reply(request: &Request) -> Reply {
    Reply::ranged(request, &image(), Some(ETAG))
}

/// A server that answers its first request with `first`, and the others by calling `later`.
fn server_with(first: Reply, later: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Server {
    let script =
        move |request: &Request| if request.number == 0 { first.clone() } else { later(request) };
    Server::start(script).unwrap()
}

#[test]
fn a_cut_download_resumes_by_range() {
    let disk = TestDisk::new();
    let server = server_with(whole_image().cut_after(4 * MIB), sound_reply);

    disk.install(server.url("a")).succeeds();

    disk.assert_holds(&image());
    let [_, resumed] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert_eq!(resumed.header("range"), Some("bytes=4194304-"));
    assert_eq!(resumed.header("if-range"), Some(ETAG));
}

#[test]
fn a_cut_without_retries_leaves_no_table() {
    let disk = TestDisk::new();
    let server = server_with(whole_image().cut_after(4 * MIB), sound_reply);

    let action = disk.install(server.url("a")).set("RETRY_ENABLED", "false");
    action.fails_with(&["stopped after 4.0 MiB", "without a partition table"]);

    disk.assert_blank();
}

#[test]
fn half_a_gzip_with_a_correct_length_fails() {
    let disk = TestDisk::new();
    let server = Server::start(|_| Reply::new(200, &gzip(&image())[..4 * MIB])).unwrap();

    disk.install(server.url("a.gz")).fails_with(&["truncated"]);

    disk.assert_blank();
}

#[test]
fn a_stalled_download_resumes() {
    let disk = TestDisk::new();
    let server = server_with(whole_image().stall_after(MIB), sound_reply);

    let finished = disk.install(server.url("a")).set("STALL_TIMEOUT_SECONDS", "1").succeeds();

    finished.assert_logged(&["stalled for 1 s", "the network set the pace"]);
    disk.assert_holds(&image());
}

#[test]
fn two_versions_are_never_spliced() {
    fn new_image() -> Vec<u8> {
        noise(2, 8 * MIB)
    }
    let honours_if_range = |request: &Request| Reply::ranged(request, &new_image(), Some("\"2\""));
    let ignores_if_range =
        |request: &Request| Reply::ranged(request, &new_image(), None).with("ETag", "\"2\"");
    for later in [honours_if_range, ignores_if_range] {
        let disk = TestDisk::new();
        let server = server_with(whole_image().cut_after(4 * MIB), later);

        let finished = disk.install(server.url("a")).succeeds();

        finished.assert_logged(&["changed while it was being read"]);
        disk.assert_holds(&new_image());
    }
}

#[test]
fn a_server_without_ranges_is_read_again_and_nothing_is_written_twice() {
    let disk = TestDisk::new();
    let server = server_with(whole_image().cut_after(3 * MIB + 1), |_| Reply::new(200, image()));

    let totals = disk.install(server.url("a")).succeeds().last_record();

    assert_eq!(totals["bytesWritten"], 8 * MIB);
    disk.assert_holds(&image());
}

#[test]
fn a_range_that_starts_elsewhere_is_not_believed() {
    let always_from_the_start = |request: &Request| match request.header("range") {
        Some(_) => Reply::new(206, image())
            .with("Content-Range", "bytes 0-8388607/8388608")
            .with("ETag", ETAG),
        None => sound_reply(request),
    };
    let disk = TestDisk::new();
    let server = server_with(whole_image().cut_after(MIB), always_from_the_start);

    disk.install(server.url("a")).succeeds();

    disk.assert_holds(&image());
}

#[test]
fn a_cut_in_a_reply_without_a_length_is_not_taken_for_the_end() {
    let disk = TestDisk::new();
    let server = server_with(whole_image().without_length().cut_after(4 * MIB), sound_reply);

    disk.install(server.url("a")).succeeds();

    disk.assert_holds(&image());
}

#[test]
fn an_end_that_the_server_will_not_confirm_fails() {
    let disk = TestDisk::new();
    let first = whole_image().without_length().cut_after(4 * MIB);
    let server = server_with(first, |_| Reply::new(403, ""));

    disk.install(server.url("a")).fails_with(&["403"]);

    disk.assert_blank();
}

#[test]
fn a_reply_that_is_no_image_is_refused_at_once_and_the_error_hides_passwords() {
    let disk = TestDisk::new();
    for (status, body, cause) in [
        (404, "gone", "404 Not Found"),
        (403, "", "403 Forbidden"),
        (204, "", "204 No Content"),
        (206, "part", "206 Partial Content"),
        (300, "choose", "300 Multiple Choices"),
        (200, "", "it is empty"),
        (200, "Not Found\n", "10 bytes of text"),
        (200, "\n<!DOCTYPE html><title>Sign in</title>", "web page"),
    ] {
        let server = Server::start(move |_| Reply::new(status, body)).unwrap();
        let url = format!("http://user:hunter2@{}/a?token=hunter2", server.address());

        let finished = disk.install(url).fails_with(&[cause, "left untouched"]);

        assert!(!finished.log.contains("hunter2"), "{}", finished.log);
        assert_eq!(server.requests().len(), 1);
    }
    disk.assert_untouched();
}

#[test]
fn a_503_is_retried_by_default_and_a_404_only_if_retries_are_enabled() {
    for (status, retry_enabled) in [(503, ""), (404, "true")] {
        let disk = TestDisk::new();
        // One failure is for each of the two runs.
        let fails_twice = move |request: &Request| {
            if request.number < 2 { Reply::new(status, "") } else { sound_reply(request) }
        };
        let server = Server::start(fails_twice).unwrap();
        let install = || disk.install(server.url("a"));

        install().set("RETRY_ENABLED", "false").fails_with(&[&status.to_string()]);
        install().set("RETRY_ENABLED", retry_enabled).succeeds();

        disk.assert_holds(&image());
    }
}

#[test]
fn the_checksum_must_be_that_of_the_compressed_file() {
    let disk = TestDisk::new();
    let file = gzip(&image());

    let action = disk.install_file(&file).set("IMG_CHECKSUM", sha256(&image()));
    action.fails_with(&["checksum mismatch", &sha256(&file)]);
    disk.assert_blank();

    let finished = disk.install_file(&file).set("IMG_CHECKSUM", sha256(&file)).succeeds();
    finished.assert_logged(&["verified"]);
    disk.assert_holds(&image());
}

#[test]
fn a_signal_stops_a_stalled_download_and_leaves_no_table() {
    let image = image();
    let second_mib = MIB..2 * MIB;
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let disk = TestDisk::new();
        let server = server_with(whole_image().stall_after(6 * MIB), sound_reply);
        let action = disk.install(server.url("a")).set("STALL_TIMEOUT_SECONDS", "0");
        let process = action.spawn().unwrap();

        let has_started_writing =
            becomes_true(|| disk.content()[second_mib.clone()] == image[second_mib.clone()]);
        // The process is ended before any assertion, since it would otherwise wait for ever.
        kill(Pid::from_raw(process.id() as i32), signal).unwrap();
        let finished = Finished::from(process.wait_with_output());

        assert!(has_started_writing, "{}", finished.log);
        if signal == Signal::SIGTERM {
            finished.assert_failed_with(&["SIGTERM", "no partition table"]);
        }
        disk.assert_blank();
    }
}

/// Polls `condition`, and says whether it held within a minute.
fn becomes_true(condition: impl Fn() -> bool) -> bool {
    const POLL_INTERVAL: Duration = Duration::from_millis(20);
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    true
}

#[test]
fn progress_gives_bytes_rate_and_time_left() {
    let disk = TestDisk::new();
    // The stall holds the download at 6 MiB for long enough to be reported.
    let server = server_with(whole_image().stall_after(6 * MIB), sound_reply);
    let action = disk.install(server.url("a")).set("STALL_TIMEOUT_SECONDS", "3");

    let finished = action.set("PROGRESS_INTERVAL_SECONDS", "1").succeeds();

    finished.assert_logged(&[
        "read 6.0 MiB of 8.0 MiB",
        "iB/s",
        " s left",
        r#""compressedSize":"8.0 MiB""#,
    ]);
}
