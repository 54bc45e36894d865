use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tinplate_rig::Finished;
use tinplate_rig::data::{MIB, noise};
use tinplate_rig::scripted::{Reply, Request, Server};

use crate::{Scratch, gzip, sha256};

fn image() -> Vec<u8> {
    noise(1, 8 * MIB)
}

/// A server whose first reply is spoilt by `spoil`, and whose others come from `later`.
fn flaky(
    spoil: fn(Reply) -> Reply,
    later: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> Server {
    let first = Reply::new(200, image()).with("ETag", "\"1\"");
    Server::start(move |it| if it.number == 0 { spoil(first.clone()) } else { later(it) }).unwrap()
}

fn same_file(request: &Request) -> Reply {
    Reply::ranged(request, &image(), Some("\"1\""))
}

#[test]
fn case_04_a_cut_download_resumes_by_range() {
    let (scratch, server) = (Scratch::new(), flaky(|reply| reply.cut_after(4 * MIB), same_file));
    scratch.write(server.url("a")).succeeds();
    scratch.assert_holds(&image());
    let [_, resumed] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert_eq!(
        (resumed.header("range"), resumed.header("if-range")),
        (Some("bytes=4194304-"), Some("\"1\""))
    );
}

#[test]
fn case_04_a_cut_without_retries_leaves_no_table() {
    let (scratch, server) = (Scratch::new(), flaky(|reply| reply.cut_after(4 * MIB), same_file));
    let run = scratch.write(server.url("a")).set("RETRY_ENABLED", "false");
    run.fails_with(&["stopped after 4.0 MiB", "without a partition table"]);
    scratch.assert_blank();
}

#[test]
fn case_04_half_a_gzip_with_a_correct_length_fails() {
    let scratch = Scratch::new();
    let server = Server::start(|_| Reply::new(200, &gzip(&image())[..4 * MIB])).unwrap();
    scratch.write(server.url("a.gz")).fails_with(&["truncated"]);
    scratch.assert_blank();
}

#[test]
fn case_05_a_stall_resumes() {
    let (scratch, server) = (Scratch::new(), flaky(|reply| reply.stall_after(MIB), same_file));
    let run = scratch.write(server.url("a")).set("STALL_TIMEOUT_SECONDS", "1");
    run.succeeds().assert_logged(&["stalled for 1 s", "the network set the pace"]);
    scratch.assert_holds(&image());
}

#[test]
fn case_05_two_versions_are_never_spliced() {
    let honest = |request: &Request| Reply::ranged(request, &noise(2, 8 * MIB), Some("\"2\""));
    let deaf_to_if_range =
        |request: &Request| Reply::ranged(request, &noise(2, 8 * MIB), None).with("ETag", "\"2\"");
    for later in [honest, deaf_to_if_range] {
        let (scratch, server) = (Scratch::new(), flaky(|reply| reply.cut_after(4 * MIB), later));
        scratch
            .write(server.url("a"))
            .succeeds()
            .assert_logged(&["changed while it was being read"]);
        scratch.assert_holds(&noise(2, 8 * MIB));
    }
}

#[test]
fn a_server_without_ranges_is_read_again_and_nothing_is_written_twice() {
    let scratch = Scratch::new();
    let server = flaky(|reply| reply.cut_after(3 * MIB + 1), |_| Reply::new(200, image()));
    let totals = scratch.write(server.url("a")).succeeds().last_record();
    assert_eq!(totals["bytesWritten"], 8 * MIB);
    scratch.assert_holds(&image());
}

#[test]
fn a_range_that_starts_elsewhere_is_not_believed() {
    let wrong = |request: &Request| match request.header("range") {
        Some(_) => Reply::new(206, image())
            .with("Content-Range", "bytes 0-8388607/8388608")
            .with("ETag", "\"1\""),
        None => same_file(request),
    };
    let (scratch, server) = (Scratch::new(), flaky(|reply| reply.cut_after(MIB), wrong));
    scratch.write(server.url("a")).succeeds();
    scratch.assert_holds(&image());
}

#[test]
fn the_end_of_a_reply_without_a_length_is_confirmed() {
    let spoil = |reply: Reply| reply.without_length().cut_after(4 * MIB);
    let scratch = Scratch::new();
    let server = flaky(spoil, same_file);
    scratch.write(server.url("a")).succeeds();
    scratch.assert_holds(&image());
    let server = flaky(spoil, |_| Reply::new(403, ""));
    scratch.write(server.url("a")).fails_with(&["403"]);
    scratch.assert_blank();
}

#[test]
fn what_is_no_image_is_refused_before_writing() {
    let scratch = Scratch::new();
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
        let url = server.url("a?token=hunter2").replace("//", "//user:hunter2@");
        let finished = scratch.write(url).fails_with(&[cause, "left untouched"]);
        assert!(!finished.log.contains("hunter2"), "{}", finished.log);
        assert_eq!(server.requests().len(), 1);
    }
    scratch.assert_untouched();
}

#[test]
fn retry_enabled_decides_what_is_waited_out() {
    for (status, setting) in [(503, ""), (404, "true")] {
        let scratch = Scratch::new();
        let script =
            move |it: &Request| if it.number < 2 { Reply::new(status, "") } else { same_file(it) };
        let server = Server::start(script).unwrap();
        scratch
            .write(server.url("a"))
            .set("RETRY_ENABLED", "false")
            .fails_with(&[&status.to_string()]);
        scratch.write(server.url("a")).set("RETRY_ENABLED", setting).succeeds();
        scratch.assert_holds(&image());
    }
}

#[test]
fn a_wrong_checksum_leaves_no_table() {
    let (scratch, file) = (Scratch::new(), gzip(&image()));
    let run = scratch.write_bytes(&file).set("IMG_CHECKSUM", sha256(&image()));
    run.fails_with(&["checksum mismatch", &sha256(&file)]);
    scratch.assert_blank();
    scratch
        .write_bytes(&file)
        .set("IMG_CHECKSUM", sha256(&file))
        .succeeds()
        .assert_logged(&["verified"]);
    scratch.assert_holds(&image());
}

#[test]
fn a_signal_stops_a_stalled_download_and_leaves_no_table() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let (scratch, server) =
            (Scratch::new(), flaky(|reply| reply.stall_after(6 * MIB), same_file));
        let action =
            scratch.write(server.url("a")).set("STALL_TIMEOUT_SECONDS", "0").spawn().unwrap();
        let written = (0..3000).any(|_| {
            std::thread::sleep(Duration::from_millis(20));
            scratch.disk()[MIB..2 * MIB] == image()[MIB..2 * MIB]
        });
        kill(Pid::from_raw(action.id() as i32), signal).unwrap();
        let finished = Finished::from(action.wait_with_output());
        assert!(written, "{}", finished.log);
        if signal == Signal::SIGTERM {
            finished.assert_failed_with(&["SIGTERM", "no partition table"]);
        }
        scratch.assert_blank();
    }
}

#[test]
fn progress_gives_bytes_rate_and_time_left() {
    let (scratch, server) = (Scratch::new(), flaky(|reply| reply.stall_after(6 * MIB), same_file));
    let run = scratch.write(server.url("a")).set("STALL_TIMEOUT_SECONDS", "3");
    let finished = run.set("PROGRESS_INTERVAL_SECONDS", "1").succeeds();
    finished.assert_logged(&[
        "read 6.0 MiB of 8.0 MiB",
        "iB/s",
        " s left",
        r#""compressedSize":"8.0 MiB""#,
    ]);
}
