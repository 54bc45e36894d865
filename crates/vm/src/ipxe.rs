//! Netbooting the installer as Tinkerbell does: DHCP names an iPXE script, which fetches the kernel
//! and the initramfs over HTTP.

use std::net::Ipv4Addr;
use std::os::unix::fs::symlink;
use std::path::Path;

use tempfile::TempDir;

use crate::installer::Installer;
use crate::process::shell_quote;
use crate::qemu::escape;

const SCRIPT: &str = "installer.ipxe";

/// The files of a network boot. QEMU serves them itself, so no port of the host is involved.
#[derive(Debug)]
pub struct BootServer {
    directory: TempDir,
    address: Ipv4Addr,
}

impl BootServer {
    /// Offers `installer` at `address`, with these kernel `arguments`.
    pub fn new(installer: &Installer, address: Ipv4Addr, arguments: &str) -> anyhow::Result<Self> {
        let directory = tempfile::tempdir()?;
        symlink(&installer.kernel, directory.path().join("kernel"))?;
        symlink(&installer.initramfs, directory.path().join("initrd"))?;
        // Under UEFI the kernel takes the initramfs from iPXE itself, by the name in `initrd=`.
        let script = format!(
            "#!ipxe\n\
             kernel http://{address}/kernel initrd=initrd {arguments}\n\
             initrd http://{address}/initrd\n\
             boot\n"
        );
        std::fs::write(directory.path().join(SCRIPT), script)?;
        Ok(Self { directory, address })
    }

    /// Further options of QEMU's user network: TFTP for the script, and a `busybox` web server for
    /// each HTTP connection.
    pub fn backend_options(&self, busybox: &Path) -> String {
        let directory = self.directory.path().display();
        let web_server =
            format!("{} httpd -i -h {}", shell_quote(busybox.display()), shell_quote(&directory));
        format!(
            ",tftp={},bootfile={SCRIPT},guestfwd=tcp:{}:80-cmd:{}",
            escape(&directory),
            self.address,
            escape(web_server)
        )
    }
}

/// Lets QEMU find the network card's usual ROM, which has iPXE for both BIOS and UEFI.
pub fn qemu_arguments(installer: &Installer) -> [String; 4] {
    // QEMU fits only a ROM that it has chosen itself to the card's PCI ID, so no file is named.
    let roms = installer.packages.path("usr/lib/ipxe/qemu").display().to_string();
    // Without a screen, a BIOS shows iPXE's messages on the serial console.
    ["-L".into(), roms, "-M".into(), "graphics=off".into()]
}
