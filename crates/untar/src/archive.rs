//! Fetching, decompressing and verifying an archive, with or without unpacking it.

use std::io::{self, Read};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use tinplate_action::progress::{self, Position};
use tinplate_action::{Advise, log, signal, units};
use tinplate_codec::{Decoder, Lookahead, is_compressed, is_zero, truncated};
use tinplate_disk::Root;
use tinplate_fetch::{Checksum, Client, Location, Verifier};
use tinplate_prefetch::{HashingReader, Prefetcher, SharedStats};

use crate::extractor::{Extractor, Totals, ensure_reachable};
use crate::tarfile::{BLOCK_LEN, Member, Next, TarReader, is_tar};

/// A Content-Encoding may lie around the archive's own compression.
const MAX_COMPRESSION_LAYERS: usize = 2;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(3);

/// Gets each member with its stored bytes, and says how many bytes it has written.
type Visitor<'a> = dyn FnMut(&Member, &mut dyn Read) -> anyhow::Result<u64> + 'a;

/// Why the archive is being read.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Checking,
    Unpacking,
}

/// A tar, compressed or not, and where to get it.
pub struct Archive {
    /// The client that fetches it.
    pub client: Client,
    /// Where it is.
    pub source: Location,
    /// The expected checksum. It may be that of the file, with or without a server's
    /// Content-Encoding, of the tar in the file, or of that tar up to its two closing blocks.
    pub checksum: Option<Checksum>,
}

impl Archive {
    /// Reads all of it and writes nothing, so that a wrong archive changes no file.
    pub fn check(&self) -> anyhow::Result<()> {
        self.check_members(&mut |_, _| Ok(0))
    }

    /// Like [`Archive::check`], and fails too if a member would lie below a mount of `root` that
    /// cannot be had.
    pub fn check_for(&self, root: &Root, directory: &Path) -> anyhow::Result<()> {
        self.check_members(&mut |member, _| ensure_reachable(root, directory, member).map(|()| 0))
    }

    fn check_members(&self, visit: &mut Visitor) -> anyhow::Result<()> {
        log::info(format_args!("checking {}", self.source));
        signal::stop_leaves("nothing has been unpacked");
        self.read_and_verify(visit, Pass::Checking)
            .with_context(|| format!("cannot use {} (nothing was unpacked)", self.source))
    }

    /// Unpacks it into `directory` of `root`, which is made if need be, and syncs.
    pub fn unpack(&self, root: &Root, directory: &Path) -> anyhow::Result<()> {
        log::info(format_args!("unpacking {} into {}", self.source, directory.display()));
        signal::stop_leaves("the archive is partly unpacked");
        let totals = self
            .extract_and_sync(root, directory)
            .with_context(|| format!("unpacking {} failed", self.source))?;
        log::info(format_args!(
            "unpacked {} entries, {}, into {}",
            totals.members,
            units::bytes(totals.bytes),
            directory.display()
        ));
        Ok(())
    }

    /// Unpacks every member, and returns only once the files would survive a power cut.
    fn extract_and_sync(&self, root: &Root, directory: &Path) -> anyhow::Result<Totals> {
        let mut extractor = Extractor::new(root, directory).context("DEST_PATH")?;
        let mut extract = |member: &Member, mut data: &mut dyn Read| {
            extractor.extract(member, &mut data).map(|()| member.len)
        };
        self.read_and_verify(&mut extract, Pass::Unpacking)?;
        let totals = extractor.finish()?;
        root.sync().context("cannot sync").advise("the kernel log may say more")?;
        Ok(totals)
    }

    /// Downloads the archive once, gives its members to `visit`, and checks its checksums.
    fn read_and_verify(&self, visit: &mut Visitor, pass: Pass) -> anyhow::Result<()> {
        let mut stream = self.client.open(&self.source)?;
        if self.checksum.is_some() {
            stream.rely_on_digest();
        }
        // deflate is the one encoding that a stream lets through and that has no magic number.
        ensure!(
            !stream.encoding.as_ref().is_some_and(|names| names.contains("deflate")),
            "the server applied Content-Encoding deflate unasked; turn that off for this file"
        );
        let has_content_encoding = stream.encoding.is_some();

        // A registry's digest comes first, and the user's checksum last.
        let expected = stream.digest.iter().chain(&self.checksum);
        let verifiers = expected.map(Checksum::verifier).collect();
        let stats = SharedStats::default();
        let mut download = Prefetcher::start(stream, verifiers, &stats)?;

        let bytes_written = AtomicU64::new(0);
        let position = || {
            let stats = stats.get();
            Position {
                read: stats.bytes_read,
                source_size: stats.source_size,
                written: bytes_written.load(Ordering::Relaxed),
                final_size: None,
            }
        };
        let result = progress::report(PROGRESS_INTERVAL, position, || {
            let input = Lookahead::new(&mut download);
            self.read_members(input, has_content_encoding, visit, pass, &bytes_written)
        });
        let decoded_verifiers = result.map_err(|error| download.take_failure().unwrap_or(error))?;

        let mut download_verifiers = download.finish()?.verifiers;
        if decoded_verifiers.into_iter().any(|verifier| verifier.finish().is_ok()) {
            // The user's checksum is of a decoded form, so it need not match the download too.
            download_verifiers.pop();
        }
        for verifier in download_verifiers {
            verifier
                .finish()
                .advise("the file is damaged, or is not the one that the checksum is for")?;
        }
        Ok(())
    }

    /// Reads `input` to its end. Returns a verifier for each decoded form that the user's checksum
    /// may be of: the whole tar, the tar up to its closing blocks, and the file under the server's
    /// Content-Encoding.
    fn read_members(
        &self,
        input: Lookahead,
        has_content_encoding: bool,
        visit: &mut Visitor,
        pass: Pass,
        bytes_written: &AtomicU64,
    ) -> anyhow::Result<Vec<Verifier>> {
        let has_checksum = self.checksum.is_some();
        let new_verifier = || self.checksum.as_ref().map(Checksum::verifier);
        let mut file_verifier = if has_content_encoding { new_verifier() } else { None };
        let mut tar_verifier = new_verifier();

        let allow_trailer = has_checksum;
        let PlainTar { input, was_compressed } =
            decompress(input, allow_trailer, file_verifier.as_mut())?;
        // Some writers leave the closing blocks out, but so does a cut between two members. A
        // decoder or a checksum would notice the cut.
        let needs_closing_blocks = !was_compressed && !has_checksum;
        let mut reader = TarReader::new(HashingReader::new(input, tar_verifier.as_mut()));
        loop {
            let member = match reader.advance()? {
                Next::Member(member) => member,
                Next::End if needs_closing_blocks => bail!(truncated()),
                Next::End | Next::Blank => break,
            };
            bytes_written.fetch_add(visit(&member, &mut reader)?, Ordering::Relaxed);
        }

        // The loop has read the first closing block, and this is the second.
        let mut rest = reader.into_inner();
        io::copy(&mut rest.by_ref().take(BLOCK_LEN as u64), &mut io::sink())?;
        let unpadded_tar_verifier = rest.snapshot();

        let is_only_padding = drain_is_all_zeros(rest)?;
        if !is_only_padding && pass == Pass::Unpacking {
            log::warn("ignoring what follows the end of the tar, as GNU tar does");
        }
        Ok([tar_verifier, unpadded_tar_verifier, file_verifier].into_iter().flatten().collect())
    }
}

/// Reads `input` to its end, and says whether it held nothing but zeros.
fn drain_is_all_zeros(mut input: impl Read) -> io::Result<bool> {
    let mut buffer = vec![0; 32 << 10];
    let mut is_all_zeros = true;
    loop {
        let len = input.read(&mut buffer)?;
        if len == 0 {
            return Ok(is_all_zeros);
        }
        is_all_zeros &= is_zero(&buffer[..len]);
    }
}

/// A tar with its layers of compression undone.
struct PlainTar<'a> {
    input: Lookahead<'a>,
    was_compressed: bool,
}

/// Finds the tar inside `input`. `verifier` is fed with what lies under the outermost layer.
fn decompress<'a>(
    mut input: Lookahead<'a>,
    allow_trailer: bool,
    mut verifier: Option<&'a mut Verifier>,
) -> anyhow::Result<PlainTar<'a>> {
    for layers in 0..=MAX_COMPRESSION_LAYERS {
        let start = input.peek(BLOCK_LEN)?;
        ensure!(!start.is_empty(), "it is empty; check the URL, and that the upload has finished");
        // A tar starts with a file's name, which could spell a codec's magic number.
        if is_tar(start) {
            return Ok(PlainTar { input, was_compressed: layers > 0 });
        }
        if !is_compressed(start) {
            break;
        }
        let decoder = Decoder::new(input, allow_trailer);
        input = Lookahead::from_unbuffered(HashingReader::new(decoder, verifier.take()));
    }
    bail!(
        "it is not a tar, plain or packed with gzip, zstd, xz, bzip2 or lz4; check the URL, and use \
         image2disk for a disk image"
    )
}
