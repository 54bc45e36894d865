//! Unpacks a tar archive onto a filesystem.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use tinplate_action::log;
use tinplate_disk::FilesystemSettings;
use tinplate_fetch::{ChecksumSource, Client, Location, NetworkSettings, RegistrySettings};
use tinplate_untar::Archive;

/// Unpacks a tar archive onto a filesystem, with owners, links, devices and extended attributes.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
struct Archive2Disk {
    /// The tar, plain or packed with gzip, zstd, xz, bzip2 or lz4: an http:// or https:// URL, or a
    /// path
    #[arg(long, env)]
    archive_url: Location,
    /// Accepted for existing templates and not used: the content decides
    #[arg(long, env)]
    archive_type: Option<String>,
    #[command(flatten)]
    filesystem: FilesystemSettings,
    /// The directory to unpack into; it is made if need be
    #[arg(long, env, default_value = "/")]
    dest_path: PathBuf,
    /// Of the file or of the tar in it: sha256:…, sha384:…, sha512:…, bare hex, or the URL of a sums
    /// file; required unless the next is true
    #[arg(long, env)]
    tarfile_checksum: Option<ChecksumSource>,
    /// Unpack without a checksum, even if one is given
    #[arg(long, env)]
    insecure_no_tarfile_checksum_verification: bool,
    /// A limit for checking the archive, and again for unpacking it; 0 is none
    #[arg(long, env, default_value = "0")]
    http_client_timeout_minutes: u32,
    #[command(flatten)]
    network: NetworkSettings,
}

const EXAMPLE: &str = "Example:
  ARCHIVE_URL=https://images.example.com/rootfs.tar.zst DEST_DISK=/dev/sda2 \\
  TARFILE_CHECKSUM=https://images.example.com/SHA256SUMS archive2disk";

fn main() -> ExitCode {
    tinplate_action::run(Archive2Disk::run)
}

impl Archive2Disk {
    fn run(self) -> anyhow::Result<()> {
        let is_checked = !self.insecure_no_tarfile_checksum_verification;
        ensure!(
            self.tarfile_checksum.is_some() || !is_checked,
            "TARFILE_CHECKSUM must be set; give what sha256sum prints for the archive, or set \
             INSECURE_NO_TARFILE_CHECKSUM_VERIFICATION=true"
        );
        let client = Client::new(&self.network, RegistrySettings::default())?;
        let root = self.filesystem.mount(&self.filesystem.find()?)?;
        let checksum = self.tarfile_checksum.filter(|_| is_checked);
        let checksum = checksum.map(|it| it.resolve(&client, &self.archive_url.file_name()));
        let checksum = checksum.transpose().context("TARFILE_CHECKSUM")?;
        let mut archive = Archive { client, source: self.archive_url, checksum };

        let minutes = self.http_client_timeout_minutes;
        let limit = (minutes > 0).then(|| Duration::from_secs(u64::from(minutes) * 60));
        if is_checked {
            archive = within(limit, move || archive.check().map(|()| archive))?;
        } else {
            log::warn("the archive is not checked against a checksum");
        }
        within(limit, move || archive.unpack(&root, &self.dest_path))
    }
}

/// Gives up on `work` after `limit`. It then ends with the process.
fn within<T: Send + 'static>(
    limit: Option<Duration>,
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let Some(limit) = limit else { return work() };
    let (done, result) = channel();
    std::thread::Builder::new().spawn(move || done.send(work()).is_ok())?;
    match result.recv_timeout(limit) {
        Ok(result) => result,
        Err(RecvTimeoutError::Timeout) => {
            bail!("the archive took longer than HTTP_CLIENT_TIMEOUT_MINUTES; raise that, or set 0")
        }
        Err(RecvTimeoutError::Disconnected) => bail!("the unpacking thread crashed"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_never_ends_is_given_up() {
        let (_held, never) = channel::<()>();
        let error = within(Some(Duration::ZERO), move || Ok(never.recv()?)).unwrap_err();
        assert!(error.to_string().contains("HTTP_CLIENT_TIMEOUT_MINUTES"));
        assert_eq!(within(Some(Duration::from_secs(600)), || Ok(7)).unwrap(), 7);
    }
}
