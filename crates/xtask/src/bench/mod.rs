//! image2disk beside a shell pipeline and beside its floor, from nginx to a loop device; and
//! `tinplate lint`.
//!
//! docs/performance.md describes the method.

mod device;
mod images;
mod lint;
mod rows;

use std::time::Instant;

use anyhow::{Context, ensure};
use tinplate_rig::{LoopDevice, Nginx, Workshop, needs, paths};
use tinplate_vm::process::output;

use self::rows::{ROWS, Row};
use crate::dist;

/// The most that image2disk should take, in multiples of its floor.
const TARGET: f64 = 1.35;

#[derive(clap::Args)]
pub struct Options {
    /// Time only the rows whose names hold one of these, such as lint, zstd or "sparse, gzip"
    filters: Vec<String>,
    /// How often to time each contender; the median counts
    #[arg(long, default_value = "5", value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let wanted = |name: &str| {
        options.filters.is_empty() || options.filters.iter().any(|filter| name.contains(filter))
    };
    let rows: Vec<_> = ROWS.iter().filter(|row| wanted(&row.name())).collect();
    ensure!(wanted(lint::NAME) || !rows.is_empty(), "no row has such a name");
    if !rows.is_empty() {
        imaging(&rows, options)?;
    }
    if wanted(lint::NAME) {
        print!("\n{}", lint::measure(options.runs)?);
    }
    Ok(())
}

fn imaging(rows: &[&Row], options: &Options) -> anyhow::Result<()> {
    ensure!(needs::root(), "the benchmark writes to a loop device; run it as root");
    dist::build(&dist::Options::default())?;
    let mut table = String::from(
        "| Image | image2disk | Decoder alone | Disk alone | × floor | curl, decoder, dd | Resident | … on a stalling disk |\n\
         |---|--:|--:|--:|--:|--:|--:|--:|\n",
    );
    for row in rows {
        // A tenfold image is there for its memory, which one run shows.
        let runs = if row.copies > 1 { 1 } else { options.runs };
        let line = measure(row, runs).with_context(|| row.name())?;
        eprintln!("{line}");
        table += &format!("{line}\n");
    }
    print!("\n{table}");
    Ok(())
}

/// Times the row's contenders in turn, `runs` times over, and returns its line of the table.
fn measure(row: &Row, runs: u8) -> anyhow::Result<String> {
    let shop = Workshop::new()?;
    let raw = row.image.raw(&shop.tools)?;
    let packed = row.image.packed(&shop.tools, row.codec.pack)?;
    let join =
        format!("for _ in $(seq {}); do cat \"$PACKED\"; done >image; sync image", row.copies);
    output(shop.shell(&join).env("PACKED", packed))?;
    shop.certificate("server")?;
    let nginx = if row.tls { Nginx::start_tls(&shop, "server") } else { Nginx::start(&shop, "") }?;
    let size = raw.metadata()?.len() as usize * row.copies;
    shop.run(&format!("truncate -s {size} disk"))?;
    let disk = LoopDevice::attach(&shop, "disk", 512)?;

    let variables = [
        ("ACTION", paths::dist("amd64").join("image2disk").display().to_string()),
        ("IMG_URL", nginx.url("image")),
        ("IMG_CHECKSUM", shop.run("sha256sum <image | cut -c -64")?),
        ("DEST_DISK", disk.path.clone()),
        ("CA_CERT", "server-ca.crt".to_owned()),
        ("SIZE", size.to_string()),
    ];
    let time = |script: &str, checked: bool| {
        if checked {
            device::soil(&disk.path, size)?;
        }
        let started = Instant::now();
        output(shop.shell(script).envs(variables.clone()))?;
        let seconds = started.elapsed().as_secs_f64();
        ensure!(
            !checked || device::holds(&disk.path, &raw, row.copies)?,
            "`{script}` left the wrong bytes"
        );
        anyhow::Ok(seconds)
    };

    let curl = "curl -fsS --cacert $CA_CERT $IMG_URL";
    let pipeline = match row.codec.filter {
        Some(filter) => format!(
            "{curl} | {filter} | dd of=$DEST_DISK bs=4M iflag=fullblock oflag=direct conv=fsync"
        ),
        None => format!(
            "{curl} -o copy; qemu-img convert -n -t none -O raw copy $DEST_DISK; sync $DEST_DISK"
        ),
    };
    let blocks = (images::nonzero_mib(&raw)? * row.copies).div_ceil(4);
    let disk_alone =
        format!("dd if=/dev/zero of=$DEST_DISK bs=4M count={blocks} oflag=direct conv=fsync");
    let contenders = [
        ("command time -f %M -a -o resident \"$ACTION\"", true),
        (row.codec.alone, false),
        (&disk_alone, false),
    ];
    let mut times = [const { Vec::new() }; 3];
    let mut piped = "not timed".to_owned();
    for round in 0..runs {
        for ((script, checked), times) in contenders.iter().zip(&mut times) {
            times.push(time(script, *checked)?);
        }
        // It takes several times as long as the rest, and is only there for scale.
        if round == runs / 2 && row.copies == 1 {
            piped = format!("{:.2} s", time(&pipeline, true)?);
        }
    }
    let [ours, decoder, disk] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    });
    // Three writes take two seconds each, which is time for every queue to fill.
    let stall = "strace -f --seccomp-bpf -o /dev/null -e pwrite64 -e inject=pwrite64:delay_enter=2s:when=10..70+30";
    time(&format!("{stall} time -f %M -o stalled \"$ACTION\""), false)?;
    let peak = |file| {
        anyhow::Ok(shop.run(&format!("sort -n {file} | tail -n 1"))?.parse::<f64>()? / 1024.0)
    };
    let (resident, stalled, ratio) =
        (peak("resident")?, peak("stalled")?, ours / decoder.max(disk));
    let verdict = if ratio > TARGET { " (over)" } else { "" };
    Ok(format!(
        "| {} | {ours:.2} s | {decoder:.2} s | {disk:.2} s | {ratio:.2}{verdict} | {piped} | {resident:.0} MiB | {stalled:.0} MiB |",
        row.name(),
    ))
}
