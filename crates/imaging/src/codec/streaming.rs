//! gzip, zstd and xz, whose libraries all turn some input into some output per call.

use std::io::{self, BufRead};

use flate2::{Decompress, FlushDecompress};
use liblzma::stream::{Action, MtStreamBuilder};
use tinplate_action::units;
use zstd::stream::raw::Operation;
use zstd::zstd_safe::DParameter;

use super::Member;
use crate::lookahead::{Lookahead, damaged, truncated};

/// The longest that a zstd frame header can be.
const ZSTD_HEADER_LEN: usize = 18;
const ZSTD_MAX_WINDOW_LOG: u32 = 31;
/// Threaded xz holds whole blocks in memory, and uses fewer threads to stay under this.
const XZ_THREADS_MEMORY: u64 = 512 << 20;

/// What one call did.
struct Step {
    read: usize,
    written: usize,
    ended: bool,
}

struct Streaming<F> {
    step: F,
    ended: bool,
}

fn member(step: impl FnMut(&[u8], &mut [u8]) -> io::Result<Step> + 'static) -> Box<dyn Member> {
    Box::new(Streaming { step, ended: false })
}

impl<F: FnMut(&[u8], &mut [u8]) -> io::Result<Step>> Member for Streaming<F> {
    fn read(&mut self, input: &mut Lookahead, output: &mut [u8]) -> io::Result<usize> {
        while !self.ended {
            let step = (self.step)(input.fill_buf()?, output)?;
            input.consume(step.read);
            self.ended = step.ended;
            if step.written > 0 {
                return Ok(step.written);
            }
            if step.read == 0 && !step.ended {
                return Err(truncated());
            }
        }
        Ok(0)
    }
}

pub(super) fn gzip() -> Box<dyn Member> {
    let mut state = Decompress::new_gzip(15);
    member(move |input, output| {
        let (read, written) = (state.total_in(), state.total_out());
        let status = state.decompress(input, output, FlushDecompress::None);
        Ok(Step {
            ended: status.map_err(|error| damaged("gzip", error))? == flate2::Status::StreamEnd,
            read: (state.total_in() - read) as usize,
            written: (state.total_out() - written) as usize,
        })
    })
}

pub(super) fn xz() -> io::Result<Box<dyn Member>> {
    let memory = available_memory();
    let mut state = MtStreamBuilder::new()
        .threads(super::threads() as u32)
        .memlimit_threading(XZ_THREADS_MEMORY.min(memory / 4))
        .memlimit_stop(memory)
        .decoder()?;
    Ok(member(move |input, output| {
        let before = (state.total_in(), state.total_out());
        // Only when told that the input has ended does liblzma wait for its threads.
        let action = if input.is_empty() { Action::Finish } else { Action::Run };
        let status = state.process(input, output, action).map_err(|error| match error {
            liblzma::stream::Error::MemLimit | liblzma::stream::Error::Mem => io::Error::other(
                "the xz dictionary does not fit in this machine's memory; compress with `xz -6`",
            ),
            other => damaged("xz", other),
        })?;
        Ok(Step {
            ended: status == liblzma::stream::Status::StreamEnd,
            read: (state.total_in() - before.0) as usize,
            written: (state.total_out() - before.1) as usize,
        })
    }))
}

pub(super) fn zstd(input: &mut Lookahead) -> io::Result<Box<dyn Member>> {
    let window = zstd_window(input.peek(ZSTD_HEADER_LEN)?).unwrap_or(0);
    // Small frames can come by the thousand, and are not worth a look at the memory.
    if window > 1 << ZSTD_MAX_WINDOW_LOG || window > 128 << 20 && window > available_memory() {
        return Err(io::Error::other(format!(
            "the zstd window needs {} of memory, more than there is to spare; compress the image \
             again without --long",
            units::bytes(window)
        )));
    }
    let mut state = zstd::stream::raw::Decoder::new()?;
    state.set_parameter(DParameter::WindowLogMax(ZSTD_MAX_WINDOW_LOG))?;
    Ok(member(move |input, output| {
        let status = state.run_on_buffers(input, output).map_err(|error| damaged("zstd", error))?;
        let ended = status.remaining == 0;
        Ok(Step { read: status.bytes_read, written: status.bytes_written, ended })
    }))
}

/// How long the content of the zstd frame at `start` is, if its header says.
pub fn zstd_content_size(start: &[u8]) -> Option<u64> {
    zstd::zstd_safe::get_frame_content_size(start).ok().flatten()
}

/// The memory that a frame's window will come to use.
fn zstd_window(header: &[u8]) -> Option<u64> {
    let content = zstd_content_size(header);
    let single_segment = header.get(4)? & 0x20 != 0;
    if single_segment {
        return content;
    }
    let descriptor = u64::from(*header.get(5)?);
    let base = 1 << (10 + (descriptor >> 3));
    Some((base + base / 8 * (descriptor & 7)).min(content.unwrap_or(u64::MAX)))
}

/// What can be allocated without waking the OOM killer, which would explain nothing.
fn available_memory() -> u64 {
    let number = |text: &str| text.split_whitespace().next()?.parse::<u64>().ok();
    let read = |path| std::fs::read_to_string(path).ok();
    let free = read("/proc/meminfo").and_then(|info| number(info.split_once("MemAvailable:")?.1));
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits = limits.into_iter().filter_map(|path| number(&read(path)?));
    let least = limits.chain(free.map(|kib| kib << 10)).min().unwrap_or(u64::MAX);
    // The rest of the pipeline needs its share.
    least.saturating_sub(48 << 20).max(16 << 20)
}
