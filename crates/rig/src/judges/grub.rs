//! GRUB, as `grub-emu`.
//!
//! It reads a disk image, runs its grub.cfg and starts the default entry. Nothing boots: in its copy
//! of the image, `linux` and `initrd` are renamed to functions that print their arguments and exit.

use anyhow::{Context, ensure};

use super::jail::Jail;
use crate::WorkDir;

/// What runs before the disk's own config.
const PRELUDE: &str = r#"
function LINUX { for argument in "$@"; do echo "linux[$argument]"; done; }
function INITRD { for argument in "$@"; do echo "initrd[$argument]"; done; echo booted; exit; }
set timeout=0
export timeout
"#;

/// What an entry gives to GRUB's Linux loader.
#[derive(Debug, PartialEq)]
pub struct Boot {
    /// The kernel's path.
    pub kernel: String,
    /// The other arguments of `linux`.
    pub arguments: Vec<String>,
    /// The initrds' paths.
    pub initrds: Vec<String>,
}

/// Debian 13's GRUB.
#[derive(Debug)]
pub struct Grub<'a> {
    work_dir: &'a WorkDir,
    jail: Jail<'a>,
}

impl<'a> Grub<'a> {
    /// Fetches it if need be.
    pub fn new(work_dir: &'a WorkDir) -> anyhow::Result<Self> {
        let jail = Jail::new(work_dir)?;
        work_dir.run("mkdir -p jail/grub; echo '(hd0) /disk' >jail/device.map")?;
        Ok(Self { work_dir, jail })
    }

    /// What boots from the work directory's file `image`, starting at `config`, a path such as
    /// `(hd0,gpt1)/grub/grub.cfg`. `functions` may define commands that this GRUB lacks.
    ///
    /// Each entry must have a `linux /…` and end in an `initrd /…`. The filesystem must store files
    /// as they are, without checksums.
    pub fn boot(&self, image: &str, config: &str, functions: &str) -> anyhow::Result<Boot> {
        let mut disk = std::fs::read(self.work_dir.path(image))?;
        rename_loader_commands(&mut disk);
        std::fs::write(self.work_dir.path("jail/disk"), disk)?;

        let (device, _) = config.split_once(')').context("the config has no device")?;
        let (prefix, _) = config.rsplit_once('/').context("the config has no directory")?;
        // The split has taken the device's closing parenthesis, which is put back here.
        let start = format!("set root={device})\nset prefix={prefix}\nconfigfile {config}\nexit");
        let mut script = format!("{PRELUDE}{functions}\n{start}\n").into_bytes();
        rename_loader_commands(&mut script);
        std::fs::write(self.work_dir.path("jail/grub/grub.cfg"), script)?;

        let screen = self.jail.run(&[], "", "/usr/bin/grub-emu -m /device.map -r host -d /grub")?;
        ensure!(screen.contains("booted"), "GRUB booted nothing:\n{screen}");
        let mut arguments = printed_arguments(&screen, "linux").into_iter();
        let kernel = arguments.next().with_context(|| format!("no kernel:\n{screen}"))?;
        let initrds = printed_arguments(&screen, "initrd");
        Ok(Boot { kernel, arguments: arguments.collect(), initrds })
    }
}

/// The arguments of `command`, which [`PRELUDE`] prints one to a line, as `command[argument]`.
fn printed_arguments(screen: &str, command: &str) -> Vec<String> {
    let opening = format!("{command}[");
    let mut arguments = Vec::new();
    for line in screen.lines() {
        if let Some((_, rest)) = line.split_once(&opening)
            && let Some((argument, _)) = rest.rsplit_once(']')
        {
            arguments.push(argument.to_owned());
        }
    }
    arguments
}

/// Turns each `linux /` and `initrd /` into capitals, the names of the functions in [`PRELUDE`].
///
/// A function cannot take the place of a command, so it needs another name. One of equal length
/// lets a file be changed where it lies in the disk image.
fn rename_loader_commands(bytes: &mut [u8]) {
    const BLOCK_SIZE: usize = 1024;
    for start in (0..bytes.len()).step_by(BLOCK_SIZE) {
        let end = bytes.len().min(start + BLOCK_SIZE);
        // Most of an image is empty, and a test's build is slow at looking through it byte by byte.
        if bytes[start..end] == [0; BLOCK_SIZE] {
            continue;
        }
        for offset in start..end {
            for command in [&b"linux /"[..], b"initrd /"] {
                if bytes[offset..].starts_with(command) {
                    bytes[offset..offset + command.len()].make_ascii_uppercase();
                }
            }
        }
    }
}
