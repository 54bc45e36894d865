//! Handing a kernel to the running one.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::os::fd::AsRawFd;

use anyhow::{Context, anyhow, ensure};
use nix::errno::Errno;
use nix::libc;

use crate::disk::memory_file;
use crate::{BootDisk, BootFile, Plan, kernel};

const UNLOAD: libc::c_ulong = 1;
const NO_INITRAMFS: libc::c_ulong = 4;
/// The most that `kexec_file_load` reads.
const MAX_INITRD_LEN: u64 = 4 << 30;

/// A [`Plan`]'s bytes in memory, so that the disk can be unmounted before they are loaded.
pub struct Payload {
    kernel: File,
    initrd: Option<File>,
    cmdline: CString,
    name: String,
}

impl Payload {
    /// Reads the plan's files.
    pub fn read(disk: &BootDisk, plan: &Plan) -> anyhow::Result<Self> {
        let name = disk.describe(&plan.kernel);
        let image = kernel::read(content(disk, &plan.kernel)?).and_then(kernel::unwrap);
        let kernel =
            memory_file(&image.with_context(|| format!("cannot use the kernel {name}"))?[..])?;

        let lens = plan.initrds.iter().map(|file| Ok(content(disk, file)?.limit()));
        let total =
            lens.collect::<anyhow::Result<Vec<_>>>()?.into_iter().fold(0, u64::saturating_add);
        ensure!(total <= MAX_INITRD_LEN, "the initrds come to more than 4 GiB; check the entry");
        let mut initrd = memory_file(io::empty())?;
        for file in &plan.initrds {
            // The kernel looks for each further archive at a multiple of four bytes.
            let start = initrd.stream_position()?.next_multiple_of(4);
            initrd.seek(SeekFrom::Start(start))?;
            io::copy(&mut content(disk, file)?, &mut initrd)
                .with_context(|| format!("cannot read {}", disk.describe(file)))?;
        }
        initrd.rewind()?;
        Ok(Self {
            kernel,
            initrd: (total > 0).then_some(initrd),
            cmdline: CString::new(&*plan.cmdline)?,
            name,
        })
    }

    /// The kernel and the initrd, as the load would get them.
    #[cfg(test)]
    pub(crate) fn contents(self) -> (Vec<u8>, Vec<u8>) {
        let bytes = |file: File| std::io::BufReader::new(file).bytes().flatten().collect();
        (bytes(self.kernel), self.initrd.map(bytes).unwrap_or_default())
    }
}

/// The bytes that `file` means, all of which are there.
fn content(disk: &BootDisk, file: &BootFile) -> anyhow::Result<Take<File>> {
    let mut opened = disk.open_file(file)?;
    let len = opened.metadata()?.len();
    let range = file.part.clone().unwrap_or(0..len);
    ensure!(range.end <= len, "{} is truncated", disk.describe(file));
    opened.seek(SeekFrom::Start(range.start))?;
    Ok(opened.take(range.end - range.start))
}

/// Loads `payload`, which then stays ready in the kernel whatever becomes of this process.
pub fn load(payload: &Payload) -> anyhow::Result<()> {
    let initrd = payload.initrd.as_ref().map_or(-1, AsRawFd::as_raw_fd);
    let flags = if payload.initrd.is_some() { 0 } else { NO_INITRAMFS };
    let cmdline = payload.cmdline.as_bytes_with_nul();
    file_load(payload.kernel.as_raw_fd(), initrd, cmdline, flags).map_err(|error| {
        let why = match error {
            Errno::ENOSYS => "the running kernel was built without kexec_file_load",
            Errno::EPERM => "kexec is disabled or locked down, or the container is not privileged",
            Errno::EKEYREJECTED | Errno::ENOKEY => "its signature is not trusted",
            Errno::ENODATA => "it is not signed",
            Errno::ENOMEM | Errno::EADDRNOTAVAIL => "there is not enough free memory",
            Errno::EINVAL if cmdline.len() > 2000 => "its command line is too long",
            Errno::ENOEXEC | Errno::EINVAL => "it is damaged, or is no kernel for this machine",
            _ => "the kernel log may say why",
        };
        anyhow!("cannot load {}: {why} ({error})", payload.name)
    })
}

/// Drops the loaded kernel, so that a later reboot is not turned into a jump.
pub fn unload() {
    let _ = file_load(-1, -1, &[], UNLOAD);
}

#[allow(unsafe_code)]
fn file_load(kernel: i32, initrd: i32, cmdline: &[u8], flags: libc::c_ulong) -> nix::Result<()> {
    // SAFETY: the kernel only reads `cmdline`, within the length given, and checks the descriptors.
    let result = unsafe {
        libc::syscall(
            libc::SYS_kexec_file_load,
            kernel,
            initrd,
            cmdline.len(),
            cmdline.as_ptr(),
            flags,
        )
    };
    Errno::result(result).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::fixture;

    #[test]
    fn case_21_initrds_are_joined_in_order_at_multiples_of_four() {
        let config = "menuentry a {\nlinux /k\ninitrd /a /b /c\n}";
        let files = [
            ("1/grub/grub.cfg", config),
            ("1/k", "k"),
            ("1/a", "aaaaa"),
            ("1/b", "bbbb"),
            ("1/c", "c"),
        ];
        let (disk, _top) = fixture::disk(&files);
        let payload =
            Payload::read(&disk, &Plan::make(&disk, &Default::default()).unwrap()).unwrap();
        assert_eq!(payload.contents().1, b"aaaaa\0\0\0bbbbc");
    }

    #[test]
    fn more_initrd_than_the_kernel_takes_is_refused_unread() {
        let config = "menuentry a {\nlinux /k\ninitrd /i /i\n}";
        let (disk, top) = fixture::disk(&[("1/grub/grub.cfg", config), ("1/k", "k")]);
        File::create(top.path().join("1/i")).unwrap().set_len(MAX_INITRD_LEN / 2 + 1).unwrap();
        let error = Payload::read(&disk, &Plan::make(&disk, &Default::default()).unwrap());
        assert!(error.err().unwrap().to_string().contains("4 GiB"));
    }
}
