//! Unpacks a tar of files onto a filesystem, as GNU tar does when it runs as root.

mod acl;
mod metadata;
mod place;

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use tinplate_action::{Advise, log, progress, signal, units};
use tinplate_disk::Root;
use tinplate_fetch::{Checksum, Client, Location, Verifier};

use self::place::Tree;
use crate::codec::Decoder;
use crate::format::{Format, SNIFF_LEN};
use crate::intake::Intake;
use crate::lookahead::{Lookahead, truncated};
use crate::meter::Meter;
use crate::tarfile::{BLOCK_LEN, Next, Reader};
use crate::unpack::Hashed;

/// A Content-Encoding may lie around the archive's own compression.
const MAX_LAYERS: usize = 2;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(3);

/// A tar, compressed or not, and where to get it.
pub struct Archive {
    /// What fetches it.
    pub client: Client,
    /// Where it is.
    pub source: Location,
    /// Of the file, with or without a server's Content-Encoding, of the tar in it, or of that tar up
    /// to its closing blocks.
    pub checksum: Option<Checksum>,
}

impl Archive {
    /// Reads all of it and writes nothing, so that a wrong archive changes no file.
    pub fn check(&self) -> anyhow::Result<()> {
        log::info(format_args!("checking {}", self.source));
        signal::stop_leaves("nothing has been unpacked");
        self.read(None)
            .with_context(|| format!("cannot use {} (nothing was unpacked)", self.source))
    }

    /// Unpacks it into `directory` of `root`, which is made if need be, and syncs.
    pub fn unpack(&self, root: &Root, directory: &Path) -> anyhow::Result<()> {
        let shown = directory.display();
        log::info(format_args!("unpacking {} into {shown}", self.source));
        signal::stop_leaves("the archive is partly unpacked");
        let unpack = || {
            let mut tree = Tree::new(root, directory).context("DEST_PATH")?;
            self.read(Some(&mut tree))?;
            let totals = tree.finish()?;
            root.sync().context("cannot sync").advise("the kernel log may say more")?;
            anyhow::Ok(totals)
        };
        let (count, len) = unpack().with_context(|| format!("unpacking {} failed", self.source))?;
        log::info(format_args!("unpacked {count} entries, {}, into {shown}", units::bytes(len)));
        Ok(())
    }

    fn read(&self, tree: Option<&mut Tree>) -> anyhow::Result<()> {
        let mut stream = self.client.open(&self.source)?;
        if self.checksum.is_some() {
            stream.rely_on_digest();
        }
        let meter = Meter::start();
        meter.counts().source_size = stream.size;
        let digest = stream.digest.clone();
        let encoding = stream.encoding.clone();
        // The one encoding that a stream lets through and that has no magic to be recognised by.
        ensure!(
            !encoding.as_ref().is_some_and(|names| names.contains("deflate")),
            "the server applied Content-Encoding deflate unasked; turn that off for this file"
        );
        let verifiers = digest.iter().chain(&self.checksum).map(Checksum::verifier).collect();
        let mut intake = Intake::start(stream, verifiers, &meter)?;
        let walk = || self.walk(Lookahead::new(&mut intake), encoding.is_some(), tree, &meter);
        let of_the_tar = progress::report(PROGRESS_INTERVAL, || meter.position(), walk);
        let of_the_tar = of_the_tar.map_err(|error| intake.take_failure().unwrap_or(error))?;

        let mut verdicts: Vec<_> =
            intake.finish()?.verifiers.into_iter().map(Verifier::finish).collect();
        if of_the_tar.into_iter().any(|verifier| verifier.finish().is_ok()) {
            verdicts.pop();
        }
        let verdict = verdicts.into_iter().collect::<anyhow::Result<()>>();
        verdict.advise("the file is damaged, or is not the one that the checksum is for")
    }

    /// Reads `input` to its end. Gives the verifiers of the tar with and without its padding, and
    /// of the file under the server's Content-Encoding if it `is_encoded`.
    fn walk(
        &self,
        input: Lookahead,
        is_encoded: bool,
        mut tree: Option<&mut Tree>,
        meter: &Meter,
    ) -> anyhow::Result<Vec<Verifier>> {
        let is_vouched_for = self.checksum.is_some();
        let mut of_decoded = self.checksum.as_ref().filter(|_| is_encoded).map(Checksum::verifier);
        let (input, layers) = decode(input, is_vouched_for, of_decoded.as_mut())?;
        let mut verifier = self.checksum.as_ref().map(Checksum::verifier);
        let mut reader = Reader::new(Hashed(input, verifier.as_mut()));
        loop {
            match (reader.advance()?, &mut tree) {
                (Next::Member(member), Some(tree)) => {
                    let len = member.len;
                    tree.put(*member, &mut reader)?;
                    meter.counts().written += len;
                }
                (Next::Member(_), None) => {}
                // Some writers leave the closing blocks out, but so does a cut between members.
                (Next::End, _) if layers == 0 && !is_vouched_for => bail!(truncated()),
                (Next::End | Next::Blank, _) => break,
            }
        }
        // The braces consume the reader, so that dropping `rest` ends every loan of a verifier.
        let mut rest = { reader }.input;
        io::copy(&mut (&mut rest).take(BLOCK_LEN as u64), &mut io::sink())?;
        let closed = rest.1.as_deref().cloned();
        let (mut buffer, mut has_more) = (vec![0; 32 << 10], false);
        while let len @ 1.. = rest.read(&mut buffer)? {
            has_more |= buffer[..len].iter().any(|byte| *byte != 0);
        }
        if has_more && tree.is_some() {
            log::warn("ignoring what follows the end of the tar, as GNU tar does");
        }
        drop(rest);
        Ok(verifier.into_iter().chain(closed).chain(of_decoded).collect())
    }
}

/// The tar inside `input`, and how many layers of compression lay around it. `verifier` is fed
/// with what lies under the outermost layer.
fn decode<'a>(
    mut input: Lookahead<'a>,
    allow_trailer: bool,
    mut verifier: Option<&'a mut Verifier>,
) -> anyhow::Result<(Lookahead<'a>, usize)> {
    for layers in 0..=MAX_LAYERS {
        let start = input.peek(SNIFF_LEN)?;
        ensure!(!start.is_empty(), "it is empty; check the URL, and that the upload has finished");
        match Format::of(start) {
            Format::Compressed => {
                let decoded = Decoder::new(input, allow_trailer);
                input = Lookahead::unbuffered(Hashed(decoded, verifier.take()));
            }
            Format::Tar => return Ok((input, layers)),
            _ => break,
        }
    }
    bail!(
        "it is not a tar, plain or packed with gzip, zstd, xz, bzip2 or lz4; check the URL, and use \
         image2disk for a disk image"
    )
}
