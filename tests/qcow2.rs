//! qcow2 files from qemu-img and qemu-io, checked against qemu-img's own reading of them.

use std::time::Duration;

use tinplate_rig::Nginx;
use tinplate_rig::scripted::{Reply, Server};

use crate::fixture::Fixture;
use crate::random::one_in;

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn compressed_clusters_come_in_one_request_from_a_distant_server() {
    let fixture = &Fixture::new();
    fixture.make_image(32);
    fixture.sh("qemu-img convert -c -O qcow2 raw a.qcow2; gzip -k a.qcow2");
    for name in ["a.qcow2", "a.qcow2.gz"] {
        let file = fixture.get(name);
        let server = Server::start(move |request| {
            // The latency of a distant server, at which a request for each cluster would take
            // minutes.
            std::thread::sleep(Duration::from_millis(100));
            Reply::ranged(request, &file, None)
        })
        .unwrap();
        fixture
            .imaging_action("qemuimg2disk", server.url(name))
            .set("EXTRA_ARGS", "-W -m 8")
            .succeeds();
        fixture.assert_written(name);
        assert_eq!(server.requests().len(), 1);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn every_variant_of_the_format_is_read() {
    let fixture = &Fixture::new();
    fixture.put("raw", tinplate_rig::data::image(3, 20_000_256));
    for options in [
        "",
        "-o compat=0.10",
        "-o cluster_size=512",
        "-c -o cluster_size=512",
        "-c -o cluster_size=4096",
        "-c -o cluster_size=2M",
        "-c -o compression_type=zstd",
        "-o extended_l2=on",
        "-c -o extended_l2=on",
        "-o preallocation=metadata",
        "-W -m 16 -o cluster_size=4096",
        "-S 0",
    ] {
        fixture.sh(&format!("qemu-img convert {options} -O qcow2 raw file"));
        let totals =
            fixture.image2disk("file").set("VERIFY_WRITE", "true").succeeds().last_record();
        fixture.assert_written(options);
        // -W lets qemu-img store clusters out of order, which may take a second pass.
        let out_of_order = options.contains("-W");
        assert!(
            out_of_order || totals["bytesRead"] == fixture.get("file").len(),
            "{options}: not one pass"
        );
    }
}

/// qemu-io's arguments for `count` writes at random places: of zeros, or more often of another
/// byte.
fn random_writes(random: &mut fastrand::Rng, count: usize) -> String {
    let mut arguments = String::new();
    for _ in 0..count {
        let byte = random.u8(1..);
        let content = if one_in(random, 4) { "-z".to_owned() } else { format!("-P {byte}") };
        let offset = random.u32(..20_000_000);
        let length = random.u32(1..300_000);
        arguments += &format!(" -c 'write {content} {offset} {length}'");
    }
    arguments
}

/// Writes in random order, a snapshot and a resize put tables behind their data.
#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_image_with_tables_behind_their_data_takes_at_most_three_passes() {
    let fixture = &Fixture::new();
    let nginx = Nginx::start(fixture, "").unwrap();
    let mut most_passes = 0;
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);

        let options =
            ["cluster_size=512", "cluster_size=4096", "extended_l2=on"][seed as usize % 3];
        fixture.sh(&format!(
            "qemu-img create -f qcow2 -o {options} file 24M; qemu-io {} -c 'write -P 7 0 9000' file
                 qemu-img snapshot -c old file; qemu-io {} file; qemu-img resize file 60M
                 qemu-img convert -O raw file raw",
            random_writes(&mut random, 40),
            random_writes(&mut random, 10),
        ));
        // Each pass over the file is one request.
        let before = nginx.requests().unwrap().len();
        fixture
            .image2disk(nginx.url("file"))
            .set("IMG_CHECKSUM", fixture.sh("sha256sum file"))
            .succeeds();
        fixture.assert_written(options);
        most_passes = most_passes.max(nginx.requests().unwrap().len() - before);
    }
    assert!((2..=3).contains(&most_passes), "{most_passes} passes");
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn what_cannot_be_read_or_cannot_fit_is_refused_before_writing() {
    let fixture = &Fixture::new();
    fixture.make_image(2);
    let secret = "--object secret,id=s,data=x -o encrypt.format=aes,encrypt.key-secret=s";
    for (create, cause) in [
        ("-b raw -F raw file", "backing file"),
        ("-o data_file=data file 8M", "another file"),
        (&format!("{secret} file 8M"), "encrypted"),
        ("file 65M", "too large"),
    ] {
        fixture.sh(&format!("qemu-img create -f qcow2 {create}"));
        fixture.image2disk("file").fails_with(&[cause]);
        fixture.assert_untouched();
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn qemuimg2disk_refuses_the_options_of_qemu_img_that_it_cannot_honour() {
    let fixture = &Fixture::new();
    fixture.make_image(2);
    fixture
        .imaging_action("qemuimg2disk", "raw")
        .set("EXTRA_ARGS", "-l snapshot")
        .fails_with(&["EXTRA_ARGS has -l"]);
    fixture
        .imaging_action("qemuimg2disk", "raw")
        .set("FORMAT", "qcow2")
        .fails_with(&["FORMAT is not valid"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_truncated_image_fails() {
    let fixture = &Fixture::new();
    fixture.make_image(16);
    for options in ["", "-c"] {
        // A negative length has `head` drop that much from the end.
        for keep in ["100", "200000", "-70000"] {
            fixture.sh(&format!(
                "qemu-img convert {options} -O qcow2 raw whole; head -c {keep} whole >file"
            ));
            fixture.image2disk("file").fails_with(&["truncated"]);
            fixture.assert_not_bootable(keep);
        }
    }
}
