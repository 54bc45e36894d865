//! Comparing one of our decoders with a library's.

use std::io::{self, BufReader, Read};

use tinplate_codec::{Decoder, Lookahead};

/// A few bytes can stand for gigabytes, and only so much is compared.
const MAX_LEN: u64 = 2 << 20;

fn content(decoder: impl Read) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    decoder.take(MAX_LEN).read_to_end(&mut content).map(|_| content)
}

/// What we make of `packed`, when it arrives in pieces whose size depends on its length.
pub fn decode(packed: &[u8]) -> io::Result<Vec<u8>> {
    let pieces = BufReader::with_capacity([1, 7, 4096][packed.len() % 3], packed);
    content(Decoder::new(Lookahead::new(pieces), false))
}

/// Asserts that `packed` never gives other content than `library` does. Our error is returned if
/// only we refuse it.
pub fn compare(packed: &[u8], library: impl Read) -> Option<io::Error> {
    let (ours, theirs) = (decode(packed), content(library).ok()?);
    // A library may stop at a member that we go on with.
    ours.map(|ours| assert!(ours.starts_with(&theirs), "the contents differ"))
        .err()
        .filter(|_| (theirs.len() as u64) < MAX_LEN)
}
