//! Peels an image's layers, each recognised by its content, down to the disk's bytes.

use anyhow::{bail, ensure};
use tinplate_fetch::Verifier;

use crate::declared::Declared;
use crate::format::{Format, SNIFF_LEN, is_message};
use crate::sink::Sink;
use crate::{archive, qcow2};
use tinplate_codec::Lookahead;
use tinplate_codec::{self as codec, Decoder};
use tinplate_prefetch::HashingReader;

/// Room for a Content-Encoding around a compressed tar of a compressed qcow2.
const MAX_LAYERS: usize = 5;
const MAX_MESSAGE_LEN: usize = 256 << 10;

/// What is known of a layer's length before it is read.
#[derive(Clone, Copy)]
pub enum Length {
    Exact(u64),
    AtLeast(u64),
}

/// Takes an image to a [`Sink`], in as many passes over the source as it needs.
pub struct Unpacker<'a> {
    pub sink: &'a mut Sink,
    /// Write the bytes as they come.
    pub as_is: bool,
    /// The source's bytes are checked against a checksum.
    pub vouched_for: bool,
    /// The packing that the layer in hand is said to have.
    pub declared: Declared,
    /// Told the image's exact length, if that is known before any of it is put.
    pub announce: &'a dyn Fn(u64),
    /// The formats found in this pass, outermost first.
    pub formats: Vec<&'static str>,
    /// What a qcow2 image still needs from the next pass.
    pub qcow2: Option<qcow2::Reader>,
}

impl Unpacker<'_> {
    /// Undoes a server's Content-Encoding, feeding `verifier` with the result, and goes on.
    pub fn encoded_pass(
        &mut self,
        mut input: Lookahead,
        encoding: &str,
        length: Length,
        verifier: Option<&mut Verifier>,
    ) -> anyhow::Result<Option<u64>> {
        ensure!(
            !encoding.split(',').any(|name| matches!(name.trim(), "br" | "deflate" | "compress")),
            "the server applied Content-Encoding {encoding} unasked; turn that off for this file"
        );
        // Object stores repeat whatever an uploader said, true or not.
        let Some(codec) = codec::Codec::detect(input.peek(SNIFF_LEN)?) else {
            // A checksum tells a false label from a damaged file better than the content does.
            let names_codec = encoding.contains("gzip") || encoding.contains("zstd");
            if names_codec && !self.vouched_for {
                self.declared = self.declared.clone().or_by("the server's Content-Encoding");
            }
            return self.pass(input, length);
        };
        self.declared = self.declared.clone().inside_encoding(codec);
        self.formats.push("Content-Encoding");
        let decoded = HashingReader::new(Decoder::new(input, self.vouched_for), verifier);
        self.pass(Lookahead::from_unbuffered(decoded), Length::AtLeast(0))
    }

    /// Reads `input` to its end. Gives the image's length, or `None` if another pass is needed.
    pub fn pass(&mut self, mut input: Lookahead, length: Length) -> anyhow::Result<Option<u64>> {
        ensure!(self.formats.len() < MAX_LAYERS, "it is packed more than {MAX_LAYERS} layers deep");
        let start = input.peek(SNIFF_LEN)?;
        ensure!(!start.is_empty(), "it is empty; check the URL, and that the upload has finished");
        match if self.as_is { Format::Raw } else { Format::of(start) } {
            Format::Refused(why) => bail!(why),
            Format::Compressed => {
                let codec = codec::seek_next_member(&mut input)?;
                self.formats.push(codec.map_or("zstd", codec::Codec::name));
                self.declared = self.declared.clone().inside_layer();
                let at_least = codec::zstd_content_size(input.peek(SNIFF_LEN)?).unwrap_or(0);
                let decoded = Decoder::new(input, self.vouched_for);
                self.pass(Lookahead::from_unbuffered(decoded), Length::AtLeast(at_least))
            }
            Format::Tar => {
                self.formats.push("tar");
                archive::with_image(input, |image, name, len| {
                    self.declared = Declared::new(name, None);
                    self.pass(image, Length::Exact(len))
                })
            }
            Format::Qcow2 => {
                self.formats.push("qcow2");
                let reader = match &mut self.qcow2 {
                    Some(reader) => reader,
                    none => none.insert(qcow2::Reader::new(start)?),
                };
                self.sink.expect(reader.size())?;
                (self.announce)(reader.size());
                let complete = reader.pass(&mut input, self.sink)?;
                input.drain()?;
                Ok(complete.then_some(reader.size()))
            }
            Format::Raw => {
                let start = input.peek(MAX_MESSAGE_LEN)?;
                ensure!(
                    self.as_is || start.len() == MAX_MESSAGE_LEN || !is_message(start),
                    "it is {} bytes of text, not a disk image; use the URL of the file itself",
                    start.len()
                );
                if !self.as_is {
                    self.declared.ensure_raw(start)?;
                }
                if self.formats.is_empty() {
                    self.formats.push("raw");
                }
                let (Length::Exact(len) | Length::AtLeast(len)) = length;
                self.sink.expect(len)?;
                if let Length::Exact(len) = length {
                    (self.announce)(len);
                }
                self.sink.copy(0, input).map(Some)
            }
        }
    }
}
