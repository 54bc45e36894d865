//! A tar's framing: header blocks, each followed by data that is padded to whole blocks.

use std::io::{self, Read};
use std::ops::Range;

use tar::Header;
use tinplate_codec::truncated;

/// The length of a header, and the unit that data is padded to.
pub const BLOCK_LEN: usize = 512;
/// Where a header keeps its own checksum.
const CHECKSUM_FIELD: Range<usize> = 148..156;

/// Alternates between header blocks and, as a [`Read`], the data that follows each.
pub struct BlockReader<R> {
    input: R,
    data_left: u64,
    padding: u64,
}

impl<R: Read> BlockReader<R> {
    pub fn new(input: R) -> Self {
        Self { input, data_left: 0, padding: 0 }
    }

    pub fn into_inner(self) -> R {
        self.input
    }

    /// Declares that the next `len` bytes are data.
    pub fn start_data(&mut self, len: u64) {
        self.data_left = len;
        // The distance to the next whole block, in a way that cannot overflow.
        self.padding = len.wrapping_neg() % BLOCK_LEN as u64;
    }

    /// How many bytes of the data have not been read.
    pub fn data_left(&self) -> u64 {
        self.data_left
    }

    /// Skips the rest of the data and reads the block behind it. `None` if the input ends there.
    pub fn next_block(&mut self) -> io::Result<Option<[u8; BLOCK_LEN]>> {
        self.data_left = self.data_left.saturating_add(self.padding);
        self.padding = 0;
        io::copy(self, &mut io::sink())?;

        let mut block = Vec::with_capacity(BLOCK_LEN);
        self.input.by_ref().take(BLOCK_LEN as u64).read_to_end(&mut block)?;
        if block.is_empty() {
            return Ok(None);
        }
        let whole_block = block.try_into().map_err(|_| truncated())?;
        Ok(Some(whole_block))
    }
}

impl<R: Read> Read for BlockReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.data_left.min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let count = self.input.read(&mut buffer[..wanted])?;
        if count == 0 {
            return Err(truncated());
        }
        self.data_left -= count as u64;
        Ok(count)
    }
}

/// Whether a file that begins with `start` is a tar. The oldest format has no magic number, so this
/// looks for a name and a correct checksum.
pub fn is_tar(start: &[u8]) -> bool {
    start.first_chunk().is_some_and(|block| block[0] != 0 && has_valid_checksum(block))
}

/// The checksum is the sum of the header's bytes, with spaces in place of the checksum itself.
pub fn has_valid_checksum(block: &[u8; BLOCK_LEN]) -> bool {
    let Ok(stored) = Header::from_byte_slice(block).cksum() else { return false };
    let mut summed = *block;
    summed[CHECKSUM_FIELD].fill(b' ');
    let unsigned_sum: i64 = summed.iter().map(|byte| i64::from(*byte)).sum();
    // Some writers sum signed bytes.
    let signed_sum: i64 = summed.iter().map(|byte| i64::from(*byte as i8)).sum();
    [unsigned_sum, signed_sum].contains(&stored.into())
}
