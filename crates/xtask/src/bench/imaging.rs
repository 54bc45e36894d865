//! image2disk beside a shell pipeline and beside its floor, from nginx to a loop device.

use std::time::Instant;

use anyhow::{Context, anyhow, ensure};
use tinplate_rig::{LoopDevice, Nginx, Workshop, needs, paths};
use tinplate_vm::process::output;

use super::limits::{self, WriteLimit};
use super::rows::Row;
use super::{device, images, median};
use crate::dist::{Arch, Build};

/// The table of `rows`.
pub fn measure(rows: &[&Row], runs: u8) -> anyhow::Result<String> {
    ensure!(needs::root(), "the benchmark writes to a loop device; run it as root");
    Build::Shipped.make(&[Arch::Amd64], &[])?;
    let mut table = String::from(
        "| Image | image2disk | Link alone | Decoder alone | Disk alone | × floor | Zeroing alone | curl, decoder, dd | Resident | … on a stalling disk |\n\
         |---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n",
    );
    for row in rows {
        // A tenfold image is there for its memory, which one run shows.
        let runs = if row.copies > 1 { 1 } else { runs };
        // On a thread, since a limited link moves its thread to another network for good.
        let line = std::thread::scope(|scope| scope.spawn(|| measure_row(row, runs)).join());
        let line = line.map_err(|_| anyhow!("it panicked"))?.with_context(|| row.name())?;
        eprintln!("{line}");
        table += &format!("{line}\n");
    }
    Ok(table)
}

/// Times the row's contenders in turn, `runs` times over, and returns its line of the table.
fn measure_row(row: &Row, runs: u8) -> anyhow::Result<String> {
    let shop = Workshop::new()?;
    let raw = row.image.raw(&shop.tools)?;
    let packed = row.image.packed(&shop.tools, row.codec.pack)?;
    let join =
        format!("for _ in $(seq {}); do cat \"$PACKED\"; done >image; sync image", row.copies);
    output(shop.shell(&join).env("PACKED", packed))?;
    row.link.map_or(Ok(()), |rate| limits::limit_link(&shop, rate))?;
    shop.certificate("server")?;
    let nginx = if row.tls { Nginx::start_tls(&shop, "server") } else { Nginx::start(&shop, "") }?;
    let size = raw.metadata()?.len() as usize * row.copies;
    shop.run(&format!("truncate -s {size} disk"))?;
    let disk = match row.slow_disk {
        Some(_) => LoopDevice::without_write_zeroes(&shop, size)?,
        None => LoopDevice::attach(&shop, "disk", 512)?,
    };
    let limit = row.slow_disk.map(|rate| WriteLimit::new(&disk, rate)).transpose()?;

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
        let limited = limit.as_ref().map_or(script.to_owned(), |limit| limit.around(script));
        let started = Instant::now();
        output(shop.shell(&limited).envs(variables.clone()))?;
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
    let mib =
        if row.slow_disk.is_some() { size >> 20 } else { images::nonzero_mib(&raw)? * row.copies };
    let blocks = mib.div_ceil(4);
    let link_alone = format!("{curl} -o /dev/null");
    let disk_alone =
        format!("dd if=/dev/zero of=$DEST_DISK bs=4M count={blocks} oflag=direct conv=fsync");
    let contenders = [
        ("command time -f %M -a -o resident \"$ACTION\"", true),
        (&link_alone, false),
        (row.codec.alone, false),
        (&disk_alone, false),
    ];
    let mut times = [const { Vec::new() }; 4];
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
    let mut zeroing = "not timed".to_owned();
    if row.slow_disk.is_none() && row.copies == 1 {
        device::soil(&disk.path, size)?;
        let zero_out =
            format!("fallocate --zero-range --length {}MiB $DEST_DISK", (size >> 20) - mib);
        zeroing = format!("{:.2} s", time(&zero_out, false)?);
    }
    let [ours, link, decoder, disk] = times.map(|mut times| median(&mut times));
    // Three writes take two seconds each, which is time for every queue to fill.
    let stall = "strace -f --seccomp-bpf -o /dev/null -e pwrite64 -e inject=pwrite64:delay_enter=2s:when=10..70+30";
    time(&format!("{stall} time -f %M -o stalled \"$ACTION\""), false)?;
    let peak = |file| {
        anyhow::Ok(shop.run(&format!("sort -n {file} | tail -n 1"))?.parse::<f64>()? / 1024.0)
    };
    let (resident, stalled, ratio) =
        (peak("resident")?, peak("stalled")?, ours / link.max(decoder).max(disk));
    let verdict = if ratio > row.target() { " (over)" } else { "" };
    Ok(format!(
        "| {} | {ours:.2} s | {link:.2} s | {decoder:.2} s | {disk:.2} s | {ratio:.2}{verdict} | {zeroing} | {piped} | {resident:.0} MiB | {stalled:.0} MiB |",
        row.name(),
    ))
}
