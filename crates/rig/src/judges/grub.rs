//! GRUB, as `grub-emu`.
//!
//! It reads a disk image, runs its grub.cfg and starts the default entry. Nothing boots: in its copy
//! of the image, `linux` and `initrd` are renamed to functions that print their arguments and exit.

use anyhow::{Context, ensure};

use super::jail::Jail;
use crate::Workshop;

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
    shop: &'a Workshop,
    jail: Jail<'a>,
}

impl<'a> Grub<'a> {
    /// Fetches it if need be.
    pub fn new(shop: &'a Workshop) -> anyhow::Result<Self> {
        let jail = Jail::new(shop)?;
        shop.run("mkdir -p jail/grub; echo '(hd0) /disk' >jail/device.map")?;
        Ok(Self { shop, jail })
    }

    /// What boots from the workshop's file `image`, starting at `config`, a path such as
    /// `(hd0,gpt1)/grub/grub.cfg`. `functions` may define commands that this GRUB lacks.
    ///
    /// Each entry must have a `linux /…` and end in an `initrd /…`. The filesystem must store files
    /// as they are, without checksums.
    pub fn boot(&self, image: &str, config: &str, functions: &str) -> anyhow::Result<Boot> {
        let mut disk = std::fs::read(self.shop.path(image))?;
        rename_loader_commands(&mut disk);
        std::fs::write(self.shop.path("jail/disk"), disk)?;
        let (root, _) = config.split_once(')').context("the config has no device")?;
        let (prefix, _) = config.rsplit_once('/').context("the config has no directory")?;
        let start = format!("set root={root})\nset prefix={prefix}\nconfigfile {config}\nexit");
        let mut script = format!("{PRELUDE}{functions}\n{start}\n").into_bytes();
        rename_loader_commands(&mut script);
        std::fs::write(self.shop.path("jail/grub/grub.cfg"), script)?;

        let screen = self.jail.run(&[], "", "/usr/bin/grub-emu -m /device.map -r host -d /grub")?;
        ensure!(screen.contains("booted"), "GRUB booted nothing:\n{screen}");
        let printed = |start: &str| -> Vec<String> {
            let values =
                screen.lines().filter_map(|line| line.split_once(start)?.1.rsplit_once(']'));
            values.map(|(value, _)| value.to_owned()).collect()
        };
        let mut arguments = printed("linux[").into_iter();
        let kernel = arguments.next().with_context(|| format!("no kernel:\n{screen}"))?;
        Ok(Boot { kernel, arguments: arguments.collect(), initrds: printed("initrd[") })
    }
}

/// A function cannot take the place of a command, so the commands get other names of equal length.
fn rename_loader_commands(bytes: &mut [u8]) {
    // Most of an image is empty, and a test's build is slow at looking through it byte by byte.
    for start in (0..bytes.len()).step_by(1024) {
        let end = bytes.len().min(start + 1024);
        if bytes[start..end] == [0; 1024] {
            continue;
        }
        for at in start..end {
            for command in [&b"linux /"[..], b"initrd /"] {
                if bytes[at..].starts_with(command) {
                    bytes[at..at + command.len()].make_ascii_uppercase();
                }
            }
        }
    }
}
