//! A running machine.

use std::io::{BufReader, PipeReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::ensure;
use nix::poll::{PollFd, PollFlags, poll};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::ipxe::{self, BootServer};
use crate::process::{Tethered, free_port};
use crate::qemu::escape;
use crate::{Accelerator, Installer, Network, uefi};

const MEMORY_MIB: u32 = 2048;

/// What a throwaway installer can do without. Fixed addresses gain the most: they let QEMU reuse its
/// translation of a program each time that it starts.
const HASTE: &str =
    "norandmaps mitigations=off init_on_alloc=0 nowatchdog audit=0 apparmor=0 cryptomgr.notests";

/// One command at a time. With more, an emulated QEMU 7.2 now and then misses some for good.
const NVME_QUEUE: &str = "nvme.io_queue_depth=2";

/// How a disk is attached, which decides its name in the guest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bus {
    /// `/dev/vda`
    Virtio,
    /// `/dev/sda`
    Scsi,
    /// `/dev/nvme0n1`
    Nvme,
}

/// One of a machine's disks.
#[derive(Clone, Debug)]
pub struct Drive {
    /// A raw image. It must be a regular file, so that no disk of the host can be handed over.
    pub file: PathBuf,
    /// How it is attached.
    pub bus: Bus,
    /// Its logical sector size.
    pub sector_size: u32,
    /// Its serial number.
    pub serial: String,
}

/// What a machine is made of.
#[derive(Clone, Debug)]
pub struct Spec {
    /// Its disks, in order.
    pub drives: Vec<Drive>,
    /// Its one link.
    pub network: Network,
    /// More arguments for the installer's kernel.
    pub kernel_arguments: Vec<String>,
    /// With a directory for the firmware's state, it has UEFI instead of a BIOS.
    pub uefi: Option<PathBuf>,
}

/// Whether the installer is on offer, as it is while netboot is on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BootOrder {
    /// The installer starts, unless UEFI has been told otherwise.
    InstallerFirst,
    /// The machine starts from its disks.
    DisksOnly,
}

/// How the firmware starts the installer, and what it checks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BootMethod {
    /// The quickest way, with no checks and no network.
    Direct,
    /// By Debian's signed shim and GRUB, under UEFI firmware that starts only signed programs.
    SecureBoot,
    /// By iPXE in the network card's ROM, which fetches it over HTTP.
    Ipxe,
}

/// One run of a machine, up to its first reset. It is switched off when this is dropped.
#[derive(Debug)]
pub struct Machine {
    qemu: Tethered,
    /// Kept because QEMU reads its files for as long as it runs.
    _boot_server: Option<BootServer>,
    /// Lines from the serial console and from QEMU itself. It closes when the machine stops.
    pub console: UnboundedReceiver<String>,
    /// Where the guest's Docker API will answer. Connections are accepted before it does.
    pub docker: SocketAddr,
}

impl Machine {
    /// Switches the machine on. It also stops if the calling thread ends.
    pub fn start(
        installer: &Installer,
        accelerator: Accelerator,
        spec: &Spec,
        order: BootOrder,
    ) -> anyhow::Result<Self> {
        Self::start_by(BootMethod::Direct, installer, accelerator, spec, order)
    }

    /// The same, by another `method`.
    pub fn start_by(
        method: BootMethod,
        installer: &Installer,
        accelerator: Accelerator,
        spec: &Spec,
        order: BootOrder,
    ) -> anyhow::Result<Self> {
        let is_secure = method == BootMethod::SecureBoot;
        ensure!(!is_secure || spec.uefi.is_some(), "Secure Boot needs UEFI firmware");
        let mut qemu = accelerator.command(installer)?;
        qemu.args(["-m", &MEMORY_MIB.to_string(), "-no-reboot", "-serial", "stdio"]);
        qemu.args(["-device", "virtio-rng-pci"]);

        let arguments = format!(
            "console=ttyS0 quiet panic=-1 net.ifnames=0 scsi_mod.scan=sync {NVME_QUEUE} {HASTE} {} {}",
            spec.network.kernel_arguments()?,
            spec.kernel_arguments.join(" ")
        );
        let offers_installer = order == BootOrder::InstallerFirst;
        let mut boot_server = None;
        if offers_installer && method == BootMethod::Ipxe {
            let address = spec.network.boot_server_address()?;
            boot_server = Some(BootServer::new(installer, address, &arguments)?);
            qemu.args(ipxe::qemu_arguments(installer));
        }

        let docker = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()?));
        let busybox = installer.packages.program("busybox")?;
        qemu.args(spec.network.qemu_arguments(&busybox, docker.port(), boot_server.as_ref())?);
        if spec.drives.iter().any(|drive| drive.bus == Bus::Scsi) {
            qemu.args(["-device", "virtio-scsi-pci"]);
        }
        for (index, drive) in spec.drives.iter().enumerate() {
            qemu.args(drive.qemu_arguments(index)?);
        }

        if let Some(state) = &spec.uefi {
            qemu.args(uefi::firmware(installer, state, method)?);
        }
        if offers_installer && boot_server.is_none() {
            if let Some(state) = &spec.uefi {
                qemu.args(uefi::installer_disk(installer, state, method, &arguments)?);
            } else {
                qemu.arg("-kernel").arg(&installer.kernel).arg("-initrd").arg(&installer.initramfs);
                qemu.args(["-append", &arguments]);
            }
        }

        let (output, input) = std::io::pipe()?;
        let running =
            Tethered::spawn(qemu.stdin(Stdio::piped()).stdout(input.try_clone()?).stderr(input))?;
        let (lines, console) = unbounded_channel();
        std::thread::spawn(move || relay(output, &lines));
        Ok(Self { qemu: running, _boot_server: boot_server, console, docker })
    }

    /// Types `line` on the serial console.
    pub fn type_line(&mut self, line: &str) -> std::io::Result<()> {
        self.qemu.0.stdin.as_mut().map_or(Ok(()), |keyboard| writeln!(keyboard, "{line}"))
    }
}

impl Drive {
    fn qemu_arguments(&self, index: usize) -> anyhow::Result<[String; 4]> {
        ensure!(self.file.is_file(), "{} is not a regular file", self.file.display());
        let file = escape(std::path::absolute(&self.file)?.display());
        let backend = format!(
            "if=none,id=disk{index},format=raw,file.driver=file,file.filename={file},cache=unsafe,\
             discard=unmap,detect-zeroes=unmap"
        );
        let model = match self.bus {
            Bus::Virtio => "virtio-blk-pci",
            Bus::Scsi => "scsi-hd",
            Bus::Nvme => "nvme",
        };
        let (serial, sector) = (escape(&self.serial), self.sector_size);
        let device = format!(
            "{model},drive=disk{index},serial={serial},logical_block_size={sector},physical_block_size={sector},bootindex={}",
            index + 1
        );
        Ok(["-drive".into(), backend, "-device".into(), device])
    }
}

/// Passes on each line, and a prompt that has stood for a second without a line end.
fn relay(output: PipeReader, lines: &UnboundedSender<String>) -> Option<()> {
    let (mut output, mut line) = (BufReader::new(output), Vec::new());
    loop {
        let is_prompt =
            ["login: ", "assword: ", "# ", "$ "].iter().any(|end| line.ends_with(end.as_bytes()));
        let mut readable = [PollFd::new(output.get_ref().as_fd(), PollFlags::POLLIN)];
        let stands =
            is_prompt && output.buffer().is_empty() && poll(&mut readable, 1000u16) == Ok(0);
        if !stands {
            let mut byte = [0];
            match output.read_exact(&mut byte) {
                Ok(()) => line.extend(byte),
                Err(_) => return lines.send(printable(&line)).ok(),
            }
        }
        if stands || line.ends_with(b"\n") {
            lines.send(printable(&std::mem::take(&mut line))).ok()?;
        }
    }
}

/// A console line without the control sequences that would act on the user's terminal.
fn printable(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    let mut pieces = line.split('\x1b');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        text += piece.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest);
    }
    text.retain(|c| c == '\t' || !c.is_control());
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn console_lines_lose_their_control_sequences() {
        assert_eq!(printable(b"\x1bc\x1b[?7l\x1b[0;32m  OK \x1b[0mdone\r"), "  OK done");
    }

    #[test]
    fn a_device_is_never_a_drive() {
        let drive = Drive {
            file: "/dev/null".into(),
            bus: Bus::Virtio,
            sector_size: 512,
            serial: "a".into(),
        };
        assert!(drive.qemu_arguments(0).is_err());
    }
}
