//! Timing image2disk beside a shell pipeline and beside its floor, from nginx to a loop device.
//!
//! The floor is the longest of the times that the link, the decoder and the disk each take alone.

use anyhow::{Context, anyhow, ensure};
use tinplate_rig::data::MIB;
use tinplate_rig::{WorkDir, needs};

use super::images;
use super::rows::{Codec, Row};
use super::statistics::{longest, median};
use super::testbed::Testbed;
use crate::dist::{Arch, Build};

const TABLE_HEAD: &str = "\
    | Image | image2disk | Link alone | Decoder alone | Disk alone | × floor | Zeroing alone | curl, decoder, dd | Resident | … on a stalling disk |\n\
    |---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n";

const CURL: &str = "curl -fsS --cacert $CA_CERT $IMG_URL";

/// Runs image2disk, and adds its peak memory to the file `resident`.
const IMAGE2DISK: &str = "command time -f %M -a -o resident \"$ACTION\"";

/// Runs image2disk, and writes its peak memory to the file `stalled`. Three of its writes take two
/// seconds each, which is time for every queue to fill.
const STALLED_IMAGE2DISK: &str = "strace -f --seccomp-bpf -o /dev/null -e pwrite64 \
    -e inject=pwrite64:delay_enter=2s:when=10..70+30 time -f %M -o stalled \"$ACTION\"";

/// The results of one row. Times are in seconds.
struct Measurement {
    image2disk: f64,
    link_alone: f64,
    decoder_alone: f64,
    disk_alone: f64,
    zeroing_alone: Option<f64>,
    pipeline: Option<f64>,
    resident_mib: f64,
    stalled_resident_mib: f64,
}

/// Measures `rows`, and gives their table in Markdown.
pub fn measure(rows: &[&Row], runs: u8) -> anyhow::Result<String> {
    ensure!(needs::root(), "the benchmark writes to a loop device; run it as root");
    Build::Shipped.make(&[Arch::Amd64], &[])?;
    let mut table = String::from(TABLE_HEAD);
    for row in rows {
        // A tenfold image is there for its memory, which one run shows.
        let runs = if row.copies > 1 { 1 } else { runs };
        // On a thread, since a limited link moves its thread to another network for good.
        let joined = std::thread::scope(|scope| scope.spawn(|| measure_row(row, runs)).join());
        let result = joined.map_err(|_| anyhow!("measuring {} panicked", row.name()))?;
        let line = table_line(row, &result.with_context(|| row.name())?);
        eprintln!("{line}");
        table += &format!("{line}\n");
    }
    Ok(table)
}

/// Times the row's contenders in turn, `runs` times over.
fn measure_row(row: &Row, runs: u8) -> anyhow::Result<Measurement> {
    let work_dir = WorkDir::new()?;
    let testbed = Testbed::new(&work_dir, row)?;

    let disk_mib = testbed.disk_size / MIB;
    // A limited disk has no write-zeroes command, so it must take the image's zeros too.
    let written_mib = match row.disk_limit {
        Some(_) => disk_mib,
        None => images::nonzero_mib(&testbed.raw_image)? * row.copies,
    };
    let link_alone = format!("{CURL} -o /dev/null");
    let disk_alone = format!(
        "dd if=/dev/zero of=$DEST_DISK bs=4M count={} oflag=direct conv=fsync",
        written_mib.div_ceil(4)
    );

    let mut image2disk_times = Vec::new();
    let mut link_times = Vec::new();
    let mut decoder_times = Vec::new();
    let mut disk_times = Vec::new();
    let mut pipeline = None;
    for round in 0..runs {
        image2disk_times.push(testbed.time_and_verify(IMAGE2DISK)?);
        link_times.push(testbed.time(&link_alone)?);
        decoder_times.push(testbed.time(row.codec.decode_alone)?);
        disk_times.push(testbed.time(&disk_alone)?);
        // The pipeline takes several times as long as the rest, and is only there for scale.
        if round == runs / 2 && row.copies == 1 {
            pipeline = Some(testbed.time_and_verify(&shell_pipeline(&row.codec))?);
        }
    }

    let mut zeroing_alone = None;
    if row.disk_limit.is_none() && row.copies == 1 {
        testbed.fill_disk()?;
        let zeros_mib = disk_mib - written_mib;
        let zero_out = format!("fallocate --zero-range --length {zeros_mib}MiB $DEST_DISK");
        zeroing_alone = Some(testbed.time(&zero_out)?);
    }

    // Only the memory of this run counts.
    testbed.time(STALLED_IMAGE2DISK)?;

    Ok(Measurement {
        image2disk: median(&image2disk_times),
        link_alone: median(&link_times),
        decoder_alone: median(&decoder_times),
        disk_alone: median(&disk_times),
        zeroing_alone,
        pipeline,
        resident_mib: testbed.peak_resident_mib("resident")?,
        stalled_resident_mib: testbed.peak_resident_mib("stalled")?,
    })
}

/// The script with which people write such an image when they have no image2disk.
fn shell_pipeline(codec: &Codec) -> String {
    match codec.filter {
        Some(filter) => format!(
            "{CURL} | {filter} | dd of=$DEST_DISK bs=4M iflag=fullblock oflag=direct conv=fsync"
        ),
        None => format!(
            "{CURL} -o copy; qemu-img convert -n -t none -O raw copy $DEST_DISK; sync $DEST_DISK"
        ),
    }
}

fn table_line(row: &Row, measured: &Measurement) -> String {
    let floor = longest(&[measured.link_alone, measured.decoder_alone, measured.disk_alone]);
    let ratio = measured.image2disk / floor;
    let remark = if ratio > row.target_ratio() { " (over)" } else { "" };
    let seconds = |time: f64| format!("{time:.2} s");
    let seconds_if_timed = |time: Option<f64>| time.map_or("not timed".to_owned(), seconds);
    let cells = [
        row.name(),
        seconds(measured.image2disk),
        seconds(measured.link_alone),
        seconds(measured.decoder_alone),
        seconds(measured.disk_alone),
        format!("{ratio:.2}{remark}"),
        seconds_if_timed(measured.zeroing_alone),
        seconds_if_timed(measured.pipeline),
        format!("{:.0} MiB", measured.resident_mib),
        format!("{:.0} MiB", measured.stalled_resident_mib),
    ];
    format!("| {} |", cells.join(" | "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::rows::ROWS;

    #[test]
    fn a_line_compares_image2disk_with_the_slowest_stage_alone() {
        let measured = Measurement {
            image2disk: 3.0,
            link_alone: 0.5,
            decoder_alone: 2.0,
            disk_alone: 1.0,
            zeroing_alone: Some(0.25),
            pipeline: None,
            resident_mib: 30.2,
            stalled_resident_mib: 38.0,
        };
        assert_eq!(
            table_line(&ROWS[0], &measured),
            "| sparse, zstd | 3.00 s | 0.50 s | 2.00 s | 1.00 s | 1.50 (over) | 0.25 s | not timed \
             | 30 MiB | 38 MiB |"
        );
    }
}
