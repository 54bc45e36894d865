//! Writes one file to a filesystem.

mod content;
mod metadata;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use tinplate_action::{Advise, log, signal};
use tinplate_disk::{Attributes, FilesystemSettings};

/// Writes one file to a filesystem, atomically.
#[derive(clap::Parser)]
#[command(version, after_help = EXAMPLE)]
struct WriteFile {
    #[command(flatten)]
    filesystem: FilesystemSettings,
    /// The file's absolute path on that filesystem
    #[arg(long, env, value_parser = file_path)]
    dest_path: PathBuf,
    /// The file's mode, in octal; unset keeps an existing file's, and is otherwise 0644 (0600 with
    /// HEGEL_URLS)
    #[arg(long, env, value_parser = mode)]
    mode: Option<Mode>,
    /// The mode of directories that have to be made, in octal
    #[arg(long, env, default_value = "0755", value_parser = mode)]
    dirmode: Mode,
    /// The owner's number, also for new directories; unset or -1 keeps an existing file's
    #[arg(long, env, value_parser = id)]
    uid: Option<i64>,
    /// The group's number, likewise
    #[arg(long, env, value_parser = id)]
    gid: Option<i64>,
    #[command(flatten)]
    content: content::Settings,
}

const EXAMPLE: &str = "Example:
  DEST_DISK=/dev/sda1 DEST_PATH=/etc/motd CONTENTS=Welcome MODE=0644 writefile";

#[derive(Clone, Copy, Debug, PartialEq)]
struct Mode(u32);

fn mode(text: &str) -> Result<Mode, String> {
    let bits = u32::from_str_radix(text.strip_prefix("0o").unwrap_or(text), 8).ok();
    bits.filter(|bits| *bits <= 0o7777)
        .map(Mode)
        .ok_or_else(|| format!("{text:?} is not an octal mode, such as 0644"))
}

fn id(text: &str) -> Result<i64, String> {
    let id = text.parse().ok().filter(|id| (-1..u32::MAX.into()).contains(id));
    id.ok_or_else(|| format!("{text:?} is not a number such as 0; names are not looked up"))
}

fn file_path(text: &str) -> Result<PathBuf, String> {
    let name = text.rsplit('/').next().unwrap_or_default();
    if !text.starts_with('/') || matches!(name, "" | "." | "..") {
        return Err(format!("{text:?} is not the absolute path of a file, such as /etc/motd"));
    }
    Ok(text.into())
}

fn main() -> ExitCode {
    tinplate_action::run(WriteFile::run)
}

impl WriteFile {
    fn run(self) -> anyhow::Result<()> {
        // Mistakes in the settings show before any download, and nothing is mounted until the
        // content is at hand.
        let source = self.content.source()?;
        let volume = self.filesystem.find()?;
        let content = self.content.read(&source)?;
        let path = self.dest_path.display();
        signal::stop_leaves(format_args!("{path} is as it was, or has all of the new content"));
        let root = self.filesystem.mount(&volume)?;

        // -1 means "not given", as for chown, and is the one value that does not convert.
        let uid = self.uid.and_then(|id| u32::try_from(id).ok());
        let gid = self.gid.and_then(|id| u32::try_from(id).ok());
        let mode = self.mode.map(|Mode(bits)| bits).or(source.default_mode());
        let of_file = Attributes { mode, uid, gid };
        let of_directories = Attributes { mode: Some(self.dirmode.0), uid, gid };
        root.create_parents(&self.dest_path, of_directories)
            .and_then(|()| root.write(&self.dest_path, &content, of_file))
            .and_then(|()| root.sync())
            .with_context(|| format!("cannot write {path} on {volume}"))
            .advise("check DEST_PATH, and that the filesystem has room")?;
        log::info(format_args!("wrote {} bytes to {path} on {volume}", content.len()));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_are_always_octal() {
        for text in ["644", "0644", "0o644"] {
            assert_eq!(mode(text), Ok(Mode(0o644)));
        }
        assert_eq!(mode("4755"), Ok(Mode(0o4755)));
        assert!(["u+x", "0648", "17777", "-1"].iter().all(|text| mode(text).is_err()));
    }

    #[test]
    fn owners_are_numbers() {
        assert_eq!(["-1", "+7", "4294967294"].map(id), [Ok(-1), Ok(7), Ok(4_294_967_294)]);
        assert!(["root", "-2", "4294967295"].iter().all(|text| id(text).is_err()));
    }

    #[test]
    fn a_path_must_be_absolute_and_name_a_file() {
        assert!(["etc/a", "/etc/", "/etc/..", "/"].iter().all(|text| file_path(text).is_err()));
    }
}
