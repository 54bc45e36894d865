//! An open source of bytes.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use tinplate_action::retry::Fault;

use crate::download::Download;
use crate::resource::Resource;
use crate::{Checksum, Client, Location, encoding, oci};

/// The source was replaced while it was being read, so what has been read is of no use.
#[derive(Debug, thiserror::Error)]
#[error("the file changed while it was being read; try again once it has settled")]
pub struct SourceChanged;

enum Origin {
    File { file: File, stamp: Option<u128> },
    Web(Box<Download>),
}

/// The bytes of one version of a [`Location`].
pub struct Stream {
    origin: Origin,
    /// The file's name, as a sums file would list it.
    pub name: String,
    /// Its length, if that is known in advance.
    pub size: Option<u64>,
    /// The `Content-Encoding` that the server declared. The bytes are still so encoded.
    pub encoding: Option<String>,
    /// The digest that a registry gives for it. The reader must check it.
    pub digest: Option<Checksum>,
}

impl Client {
    /// Starts reading `location`, retrying as the settings say.
    pub fn open(&self, location: &Location) -> anyhow::Result<Stream> {
        let name = location.file_name();
        let stream = match location {
            Location::File(path) => self.open_file(path, name),
            Location::Web(url) => Stream::download(Resource::new(self, url), name),
            Location::Registry(reference) => oci::open(self, reference),
        };
        stream.with_context(|| format!("cannot fetch {location}"))
    }

    fn open_file(&self, path: &Path, name: String) -> anyhow::Result<Stream> {
        let mut backoff = self.retry.backoff();
        let file = loop {
            match File::open(path) {
                Ok(file) => break file,
                Err(error) if error.kind() == io::ErrorKind::NotFound => backoff.wait(
                    Fault::Absent,
                    anyhow!(
                        "there is no such file; give the action a volume that holds it, or a URL \
                         that starts with http://, https:// or oci://"
                    ),
                )?,
                Err(error) => return Err(error.into()),
            }
        };
        let metadata = file.metadata()?;
        ensure!(!metadata.is_dir(), "it is a directory; name a file in it");
        let size = metadata.is_file().then_some(metadata.len());
        let origin = Origin::File { stamp: stamp(&file), file };
        Ok(Stream { origin, name, size, encoding: None, digest: None })
    }
}

/// Changes when a regular file is written to.
fn stamp(file: &File) -> Option<u128> {
    let metadata = file.metadata().ok().filter(|metadata| metadata.is_file())?;
    let facts = (metadata.ino(), metadata.len(), metadata.mtime(), metadata.mtime_nsec());
    Some(xxhash_rust::xxh3::xxh3_128(format!("{facts:?}").as_bytes()))
}

impl Stream {
    pub(crate) fn download(resource: Resource, name: String) -> anyhow::Result<Self> {
        let download = Box::new(Download::start(resource)?);
        let (size, encoding) = (download.version.size, download.version.encoding.clone());
        encoding.as_deref().map_or(Ok(()), encoding::ensure_known)?;
        Ok(Self { origin: Origin::Web(download), name, size, encoding, digest: None })
    }

    /// Promises that the bytes will be checked against a digest, which makes it safe to resume by
    /// range from a server that gives no validator.
    pub fn rely_on_digest(&mut self) {
        if let Origin::Web(download) = &mut self.origin {
            download.has_digest = true;
        }
    }

    /// Promises that the format marks its own end, so a reply with no length needs no confirming.
    pub fn rely_on_end_marker(&mut self) {
        if let Origin::Web(download) = &mut self.origin {
            download.has_end_marker = true;
        }
    }

    /// Equal for two streams, both read to their end, that gave the same bytes. `None` for a pipe
    /// or device, which cannot be relied on to give them twice.
    pub fn fingerprint(&self) -> Option<u128> {
        match &self.origin {
            Origin::File { stamp, .. } => *stamp,
            Origin::Web(download) => Some(download.fingerprint()),
        }
    }

    /// Like [`Read::read`], but keeps the error's type: it may be [`SourceChanged`].
    pub fn fill(&mut self, buffer: &mut [u8]) -> anyhow::Result<usize> {
        match &mut self.origin {
            Origin::Web(download) => download.read(buffer),
            Origin::File { file, stamp: opened } => {
                let count = file.read(buffer)?;
                ensure!(count > 0 || stamp(file) == *opened, SourceChanged);
                Ok(count)
            }
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill(buffer).map_err(|error| io::Error::other(format!("{error:#}")))
    }
}
