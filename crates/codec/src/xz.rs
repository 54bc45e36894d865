//! xz, by liblzma's threaded decoder.

use std::io::{self, BufRead};

use liblzma::stream::{Action, Error, MtStreamBuilder, Status, Stream};

use crate::error::{damaged, truncated};
use crate::lookahead::Lookahead;
use crate::member::MemberDecoder;

/// The threads hold whole blocks in memory, and fewer are used to stay under this.
const THREADS_MEMORY: u64 = 512 << 20;

/// `None` once the stream has ended.
pub struct XzDecoder(Option<Stream>);

impl XzDecoder {
    pub fn new() -> io::Result<Self> {
        let memory = crate::resources::available_memory();
        let stream = MtStreamBuilder::new()
            .threads(crate::decoder_threads() as u32)
            .memlimit_threading(THREADS_MEMORY.min(memory / 4))
            .memlimit_stop(memory)
            .decoder()?;
        Ok(Self(Some(stream)))
    }
}

impl MemberDecoder for XzDecoder {
    fn read(&mut self, input: &mut Lookahead, output: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let (packed, before) = (input.fill_buf()?, (stream.total_in(), stream.total_out()));
            // Only when told that the input has ended does liblzma wait for its threads.
            let action = if packed.is_empty() { Action::Finish } else { Action::Run };
            let status = stream.process(packed, output, action).map_err(|error| match error {
                Error::MemLimit | Error::Mem => io::Error::other(
                    "the xz dictionary does not fit in this machine's memory; compress with `xz -6`",
                ),
                other => damaged("xz", other),
            })?;
            let (read, written) = (stream.total_in() - before.0, stream.total_out() - before.1);
            input.consume(read as usize);
            match status {
                Status::StreamEnd => self.0 = None,
                _ if read + written == 0 => return Err(truncated()),
                _ => {}
            }
            if written > 0 {
                return Ok(written as usize);
            }
        }
        Ok(0)
    }
}
