//! A running machine.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Stdio;

use anyhow::ensure;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::disk::{self, Disk};
use crate::installer::Installer;
use crate::ipxe::{self, BootServer};
use crate::process::{Tethered, free_port};
use crate::qemu::Accelerator;
use crate::spec::{BootMethod, BootOrder, Spec};
use crate::{console, uefi};

const MEMORY_MIB: u32 = 2048;

/// A panic resets the machine at once. The network card is `eth0`, and the SCSI disks are all there
/// as soon as their driver is loaded, both of which the installer's init counts on.
///
/// Without `no_timer_check`, an emulated kernel on a busy host can miss its first ticks and panic.
const BASIC_ARGUMENTS: &str =
    "console=ttyS0 quiet panic=-1 net.ifnames=0 scsi_mod.scan=sync no_timer_check";

/// Turns off what a throwaway installer can do without. Fixed addresses gain the most: they let QEMU
/// reuse its translation of a program each time that it starts.
const SPEED_ARGUMENTS: &str =
    "norandmaps mitigations=off init_on_alloc=0 nowatchdog audit=0 apparmor=0 cryptomgr.notests";

/// One command at a time. With more, an emulated QEMU 7.2 now and then misses some for good.
const NVME_QUEUE_ARGUMENT: &str = "nvme.io_queue_depth=2";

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
        Self::start_with_disks(method, installer, accelerator, spec, &[], order)
    }

    /// The same, with `more_disks` after the drives of `spec`.
    pub fn start_with_disks(
        method: BootMethod,
        installer: &Installer,
        accelerator: Accelerator,
        spec: &Spec,
        more_disks: &[Disk],
        order: BootOrder,
    ) -> anyhow::Result<Self> {
        let mut disks: Vec<Disk> = spec.drives.iter().cloned().map(Disk::from).collect();
        disks.extend_from_slice(more_disks);
        let is_secure = method == BootMethod::SecureBoot;
        ensure!(!is_secure || spec.uefi.is_some(), "Secure Boot needs UEFI firmware");
        let mut qemu = accelerator.command(installer)?;
        qemu.args(["-m", &MEMORY_MIB.to_string(), "-no-reboot", "-serial", "stdio"]);
        qemu.args(["-device", "virtio-rng-pci"]);

        let command_line = kernel_command_line(installer, spec, &disks)?;
        let offers_installer = order == BootOrder::InstallerFirst;
        let mut boot_server = None;
        if offers_installer && method == BootMethod::Ipxe {
            let address = spec.network.boot_server_address()?;
            boot_server = Some(BootServer::new(installer, address, &command_line)?);
            qemu.args(ipxe::qemu_arguments(installer));
        }

        let docker = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()?));
        let busybox = installer.packages.program("busybox")?;
        qemu.args(spec.network.qemu_arguments(&busybox, docker.port(), boot_server.as_ref())?);
        qemu.args(disk::qemu_arguments(&disks)?);

        if let Some(state) = &spec.uefi {
            qemu.args(uefi::firmware(installer, state, method)?);
        }
        if offers_installer && method != BootMethod::Ipxe {
            if let Some(state) = &spec.uefi {
                qemu.args(uefi::installer_disk(installer, state, method, &command_line)?);
            } else {
                qemu.arg("-kernel").arg(&installer.kernel);
                qemu.arg("-initrd").arg(&installer.initramfs);
                qemu.arg("-append").arg(&command_line);
            }
        }

        // One pipe takes both the serial console and QEMU's own messages, so they stay in order.
        let (reader, writer) = std::io::pipe()?;
        qemu.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        let running = Tethered::spawn(&mut qemu)?;
        Ok(Self {
            qemu: running,
            _boot_server: boot_server,
            console: console::lines(reader),
            docker,
        })
    }

    /// Types `line` on the serial console.
    pub fn type_line(&mut self, line: &str) -> std::io::Result<()> {
        let Tethered(process) = &mut self.qemu;
        match &mut process.stdin {
            Some(keyboard) => writeln!(keyboard, "{line}"),
            None => Ok(()),
        }
    }
}

/// The command line of the installer's kernel.
fn kernel_command_line(
    installer: &Installer,
    spec: &Spec,
    disks: &[Disk],
) -> anyhow::Result<String> {
    let network = spec.network.kernel_arguments()?;
    let mut extra = spec.kernel_arguments.clone();
    if installer.is_generic {
        let seen_twice = disks.iter().filter(|disk| disk.is_seen_twice());
        extra.push(format!("tinplate_disks={}", disks.len() + seen_twice.count()));
    }
    let extra = extra.join(" ");
    Ok(format!("{BASIC_ARGUMENTS} {NVME_QUEUE_ARGUMENT} {SPEED_ARGUMENTS} {network} {extra}"))
}
