//! Comparing one of our decoders with a library's.

use std::io::{self, BufReader, Read};

use tinplate_codec::{Decoder, Lookahead};

/// A few bytes can stand for gigabytes, and only so much is compared.
const MAX_LEN: usize = 2 << 20;
/// The input arrives in pieces of one of these lengths, so that fields straddle two reads.
const PIECE_LENS: [usize; 3] = [1, 7, 4096];

fn read_content(decoder: impl Read) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    decoder.take(MAX_LEN as u64).read_to_end(&mut content)?;
    Ok(content)
}

/// What our decoder makes of `compressed`.
pub fn decode(compressed: &[u8]) -> io::Result<Vec<u8>> {
    // Choosing by the input's length lets the fuzzer reach each, and keeps a finding repeatable.
    let piece_len = PIECE_LENS[compressed.len() % PIECE_LENS.len()];
    let input = Lookahead::new(BufReader::with_capacity(piece_len, compressed));
    let allow_trailer = false;
    read_content(Decoder::new(input, allow_trailer))
}

/// Asserts that we never decode `compressed` to other content than `library` does. Returns our
/// error if only we refuse it.
pub fn compare(compressed: &[u8], library: impl Read) -> Option<io::Error> {
    let ours = decode(compressed);
    let theirs = read_content(library).ok()?;
    match ours {
        Ok(ours) => {
            // A library may stop at a member that we go on with.
            assert!(ours.starts_with(&theirs), "the contents differ");
            None
        }
        // The library was stopped early, and might have failed further on.
        Err(_) if theirs.len() == MAX_LEN => None,
        Err(error) => Some(error),
    }
}
