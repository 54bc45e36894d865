//! Writes one file into an installed system or a filesystem.

mod content;
mod metadata;

use std::process::ExitCode;

use anyhow::Context;
use tinplate_action::contract::values::{FileMode, FilePath, OwnerId};
use tinplate_action::contract::{DeclareAction, Role};
use tinplate_action::{Advise, log, signal};
use tinplate_disk::system::UNREACHABLE_ADVICE;
use tinplate_disk::{Attributes, FilesystemSettings};

/// Writes one file into an installed system or a filesystem, atomically.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
#[command(role = Role::DeliversConfig)]
struct WriteFile {
    #[command(flatten)]
    filesystem: FilesystemSettings,
    /// The file's absolute path in that system or filesystem
    #[arg(long, env)]
    dest_path: FilePath,
    /// The file's mode, in octal. By default an existing file keeps its mode, and a new one gets
    /// 0644; with HEGEL_URLS the default is 0600
    #[arg(long, env)]
    mode: Option<FileMode>,
    /// The mode of directories that have to be made, in octal
    #[arg(long, env, default_value = "0755")]
    dirmode: FileMode,
    /// The numeric owner of the file and of new directories. If it is unset or -1, an existing file
    /// keeps its owner
    #[arg(long, env)]
    uid: Option<OwnerId>,
    /// The numeric group of the file and of new directories. If it is unset or -1, an existing file
    /// keeps its group
    #[arg(long, env)]
    gid: Option<OwnerId>,
    #[command(flatten)]
    content: content::Settings,
}

const EXAMPLE: &str = "Example:
  DEST_DISK=/dev/sda DEST_PATH=/etc/motd CONTENTS=Welcome MODE=0644 writefile";

fn main() -> ExitCode {
    tinplate_action::run(WriteFile::run)
}

impl WriteFile {
    fn run(self) -> anyhow::Result<()> {
        // Nothing is mounted for writing until the content has been downloaded.
        let source = self.content.source();
        let target = self.filesystem.find_target()?;
        let content = self.content.read(&source)?;
        let FilePath(dest_path) = &self.dest_path;
        let path = dest_path.display();
        signal::stop_leaves(format_args!("{path} is as it was, or has all of the new content"));
        let root = target.mount()?;
        root.ensure_reachable(dest_path)
            .with_context(|| format!("cannot write {path} on {target}"))
            .advise(UNREACHABLE_ADVICE)?;
        target.warn_if_misplaced(&root, dest_path);

        let uid = self.uid.and_then(|OwnerId(id)| id);
        let gid = self.gid.and_then(|OwnerId(id)| id);
        let mode = self.mode.map(|FileMode(bits)| bits).or(source.default_mode());
        let of_file = Attributes { mode, uid, gid };
        let of_directories = Attributes { mode: Some(self.dirmode.0), uid, gid };
        root.create_parents(dest_path, of_directories)
            .and_then(|()| root.write(dest_path, &content, of_file))
            .and_then(|()| root.sync())
            .with_context(|| format!("cannot write {path} on {target}"))
            .advise("check DEST_PATH, and that the filesystem has room")?;
        let location = root.location(dest_path);
        let volume = location.as_ref().map_or(target.volume(), |location| &location.volume);
        log::info(format_args!("wrote {} bytes to {path} on {volume}", content.len()));
        Ok(())
    }
}
