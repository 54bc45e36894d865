//! Removes an image's layers of packing, each recognised by its content, down to the disk's bytes.

use std::sync::OnceLock;

use anyhow::{bail, ensure};
use tinplate_codec::{Codec, Decoder, Lookahead, seek_next_member, zstd_content_size};
use tinplate_fetch::Verifier;
use tinplate_prefetch::HashingReader;

use crate::declared::DeclaredPacking;
use crate::format::{Format, SNIFF_LEN, is_text_file};
use crate::job::Job;
use crate::qcow2::Qcow2Reader;
use crate::sink::Sink;
use crate::tar_image;

/// Room for a Content-Encoding around a compressed tar of a compressed qcow2.
const MAX_LAYERS: usize = 5;
/// Only a file that is shorter than this is suspected of being an error message.
const MAX_MESSAGE_LEN: usize = 256 << 10;

/// What is known of a layer's length before it is read.
#[derive(Clone, Copy)]
pub enum Length {
    Exact(u64),
    AtLeast(u64),
}

/// How far one pass over the source has got.
pub enum PassOutcome {
    /// The sink has the whole image, which is `len` bytes long.
    Complete { len: u64 },
    /// A qcow2 table names data that had already gone by.
    NeedsAnotherPass,
}

/// Takes an image to a [`Sink`], in as many passes over the source as it needs.
pub struct Unpacker<'a> {
    sink: &'a mut Sink,
    write_as_is: bool,
    has_checksum: bool,
    /// Gets the image's exact length for the writer, if that is known before any of it is sent.
    exact_len: &'a OnceLock<u64>,
    /// The formats found in this pass, outermost first.
    formats: Vec<&'static str>,
    /// Knows what a qcow2 image still needs from the next pass.
    qcow2: Option<Qcow2Reader>,
}

impl<'a> Unpacker<'a> {
    pub fn new(job: &Job, sink: &'a mut Sink, exact_len: &'a OnceLock<u64>) -> Self {
        Self {
            sink,
            write_as_is: job.write_as_is,
            has_checksum: job.checksum.is_some(),
            exact_len,
            formats: Vec::new(),
            qcow2: None,
        }
    }

    /// The formats that the latest pass found. This must be called before the next pass.
    pub fn take_formats(&mut self) -> Vec<&'static str> {
        std::mem::take(&mut self.formats)
    }

    /// Undoes a server's Content-Encoding, feeding `verifier` with the result, and unpacks that.
    pub fn unpack_encoded(
        &mut self,
        mut input: Lookahead,
        encoding: &str,
        length: Length,
        mut declared: DeclaredPacking,
        verifier: Option<&mut Verifier>,
    ) -> anyhow::Result<PassOutcome> {
        ensure!(
            !encoding.split(',').any(|name| matches!(name.trim(), "br" | "deflate" | "compress")),
            "the server applied Content-Encoding {encoding} unasked; turn that off for this file"
        );
        // The content decides, since object stores repeat whatever an uploader said, true or not.
        let Some(codec) = Codec::detect(input.peek(SNIFF_LEN)?) else {
            // A checksum tells a false label from a damaged file better than the content does.
            let names_codec = encoding.contains("gzip") || encoding.contains("zstd");
            if names_codec && !self.has_checksum {
                declared = declared.or_declared_by("the server's Content-Encoding");
            }
            return self.unpack(input, length, declared);
        };
        self.formats.push("Content-Encoding");
        let decoded = HashingReader::new(Decoder::new(input, self.has_checksum), verifier);
        let declared = declared.inside_encoding(codec);
        self.unpack(Lookahead::from_unbuffered(decoded), Length::AtLeast(0), declared)
    }

    /// Reads `input` to its end, and calls itself for each layer inside.
    pub fn unpack(
        &mut self,
        mut input: Lookahead,
        length: Length,
        declared: DeclaredPacking,
    ) -> anyhow::Result<PassOutcome> {
        ensure!(self.formats.len() < MAX_LAYERS, "it is packed more than {MAX_LAYERS} layers deep");
        let start = input.peek(SNIFF_LEN)?;
        ensure!(!start.is_empty(), "it is empty; check the URL, and that the upload has finished");
        let format = if self.write_as_is { Format::Raw } else { Format::detect(start) };
        match format {
            Format::Refused(why) => bail!(why),
            Format::Compressed => self.unpack_compressed(input, declared),
            Format::Tar => self.unpack_tar(input),
            Format::Qcow2 => self.unpack_qcow2(input),
            Format::Raw => self.copy_raw(input, length, &declared),
        }
    }

    fn unpack_compressed(
        &mut self,
        mut input: Lookahead,
        declared: DeclaredPacking,
    ) -> anyhow::Result<PassOutcome> {
        // A file with nothing but skippable frames counts as zstd.
        let codec = seek_next_member(&mut input)?.unwrap_or(Codec::Zstd);
        self.formats.push(codec.name());
        // More frames may follow the first, so its size is only a lower bound.
        let min_len = zstd_content_size(input.peek(SNIFF_LEN)?).unwrap_or(0);
        let decoded = Lookahead::from_unbuffered(Decoder::new(input, self.has_checksum));
        self.unpack(decoded, Length::AtLeast(min_len), declared.inside_layer())
    }

    fn unpack_tar(&mut self, input: Lookahead) -> anyhow::Result<PassOutcome> {
        self.formats.push("tar");
        tar_image::with_image(input, |content, file| {
            self.unpack(content, Length::Exact(file.len), DeclaredPacking::new(&file.name, None))
        })
    }

    fn unpack_qcow2(&mut self, mut input: Lookahead) -> anyhow::Result<PassOutcome> {
        self.formats.push("qcow2");
        let mut reader = match self.qcow2.take() {
            Some(reader) => reader,
            None => Qcow2Reader::new(input.peek(SNIFF_LEN)?)?,
        };
        let len = reader.disk_size();
        self.announce(Length::Exact(len))?;
        let is_complete = reader.read_pass(&mut input, self.sink)?;
        self.qcow2 = Some(reader);
        input.drain()?;
        Ok(if is_complete { PassOutcome::Complete { len } } else { PassOutcome::NeedsAnotherPass })
    }

    fn copy_raw(
        &mut self,
        mut input: Lookahead,
        length: Length,
        declared: &DeclaredPacking,
    ) -> anyhow::Result<PassOutcome> {
        let start = input.peek(MAX_MESSAGE_LEN)?;
        if !self.write_as_is {
            let is_whole_file = start.len() < MAX_MESSAGE_LEN;
            ensure!(
                !(is_whole_file && is_text_file(start)),
                "it is {} bytes of text, not a disk image; use the URL of the file itself",
                start.len()
            );
            declared.ensure_may_be_raw(start)?;
        }
        if self.formats.is_empty() {
            self.formats.push("raw");
        }
        self.announce(length)?;
        let len = self.sink.copy(0, input)?;
        Ok(PassOutcome::Complete { len })
    }

    /// Tells the writer how long the image is, and fails if that cannot fit.
    fn announce(&self, length: Length) -> anyhow::Result<()> {
        match length {
            Length::AtLeast(len) => self.sink.announce_min_len(len),
            Length::Exact(len) => {
                self.sink.announce_min_len(len)?;
                // An earlier pass may have set it already.
                let _ = self.exact_len.set(len);
                Ok(())
            }
        }
    }
}
