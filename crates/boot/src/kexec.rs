//! Handing a kernel to the running one.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::os::fd::{AsRawFd, RawFd};

use anyhow::{Context, anyhow, ensure};
use nix::errno::Errno;
use nix::libc;

use crate::disk::{BootDisk, BootFile, memory_file};
use crate::kernel;
use crate::plan::Plan;

const KEXEC_FILE_UNLOAD: libc::c_ulong = 1;
const KEXEC_FILE_NO_INITRAMFS: libc::c_ulong = 4;
const NO_DESCRIPTOR: RawFd = -1;
/// The most that `kexec_file_load` reads.
const MAX_INITRD_LEN: u64 = 4 << 30;
/// The kernel looks for each further archive in an initrd at a multiple of this.
const INITRD_ALIGNMENT: u64 = 4;
/// A little under the kernel's limit of 2048 bytes. `EINVAL` has several causes, and beyond this
/// length the command line is the likely one.
const LONG_CMDLINE_LEN: usize = 2000;

/// A [`Plan`]'s bytes in memory, so that the disk can be unmounted before they are loaded.
pub struct Payload {
    kernel: File,
    initrd: Option<File>,
    cmdline: CString,
    /// Where the kernel came from, for messages.
    kernel_name: String,
}

impl Payload {
    /// Reads the plan's files.
    pub fn read(disk: &BootDisk, plan: &Plan) -> anyhow::Result<Self> {
        let kernel_name = disk.describe(&plan.kernel);
        let image = kernel::read(open_content(disk, &plan.kernel)?)
            .and_then(kernel::unpack)
            .with_context(|| format!("cannot use the kernel {kernel_name}"))?;
        let kernel = memory_file(image.as_slice())?;
        // This copy is freed before the initrds take their share of memory.
        drop(image);

        let initrd = join_initrds(disk, &plan.initrds)?;
        let cmdline = CString::new(plan.cmdline.as_str())?;
        Ok(Self { kernel, initrd, cmdline, kernel_name })
    }

    /// The kernel, as the load would get it.
    #[cfg(test)]
    pub(crate) fn kernel_text(&self) -> String {
        io::read_to_string(&self.kernel).unwrap()
    }

    /// The initrd, as the load would get it.
    #[cfg(test)]
    pub(crate) fn initrd_text(&self) -> String {
        self.initrd.as_ref().map(|file| io::read_to_string(file).unwrap()).unwrap_or_default()
    }
}

/// The initrds in one file, since `kexec_file_load` takes only one. `None` if they hold nothing.
fn join_initrds(disk: &BootDisk, initrds: &[BootFile]) -> anyhow::Result<Option<File>> {
    let mut total_len: u64 = 0;
    for file in initrds {
        total_len = total_len.saturating_add(open_content(disk, file)?.limit());
    }
    ensure!(total_len <= MAX_INITRD_LEN, "the initrds come to more than 4 GiB; check the entry");
    if total_len == 0 {
        return Ok(None);
    }

    let mut joined = memory_file(io::empty())?;
    for file in initrds {
        let start = joined.stream_position()?.next_multiple_of(INITRD_ALIGNMENT);
        joined.seek(SeekFrom::Start(start))?;
        io::copy(&mut open_content(disk, file)?, &mut joined)
            .with_context(|| format!("cannot read {}", disk.describe(file)))?;
    }
    joined.rewind()?;
    Ok(Some(joined))
}

/// Opens `file`, or the section of a UKI that it stands for. Fails if the file is too short to
/// hold that section.
fn open_content(disk: &BootDisk, file: &BootFile) -> anyhow::Result<Take<File>> {
    let mut opened = disk.open_file(file)?;
    let file_len = opened.metadata()?.len();
    let range = file.section.clone().unwrap_or(0..file_len);
    ensure!(range.end <= file_len, "{} is truncated", disk.describe(file));
    opened.seek(SeekFrom::Start(range.start))?;
    Ok(opened.take(range.end - range.start))
}

/// Loads `payload`, which then stays ready in the kernel whatever becomes of this process.
pub fn load(payload: &Payload) -> anyhow::Result<()> {
    let kernel = payload.kernel.as_raw_fd();
    let cmdline = payload.cmdline.as_bytes_with_nul();
    let result = match &payload.initrd {
        Some(initrd) => kexec_file_load(kernel, initrd.as_raw_fd(), cmdline, 0),
        None => kexec_file_load(kernel, NO_DESCRIPTOR, cmdline, KEXEC_FILE_NO_INITRAMFS),
    };
    result.map_err(|errno| {
        let cause = likely_cause(errno, cmdline.len());
        anyhow!("cannot load {}: {cause} ({errno})", payload.kernel_name)
    })
}

fn likely_cause(errno: Errno, cmdline_len: usize) -> &'static str {
    match errno {
        Errno::ENOSYS => "the running kernel was built without kexec_file_load",
        Errno::EPERM => "kexec is disabled or locked down, or the container is not privileged",
        Errno::EKEYREJECTED | Errno::ENOKEY => "its signature is not trusted",
        Errno::ENODATA => "it is not signed",
        Errno::ENOMEM | Errno::EADDRNOTAVAIL => "there is not enough free memory",
        Errno::EINVAL if cmdline_len > LONG_CMDLINE_LEN => "its command line is too long",
        Errno::ENOEXEC | Errno::EINVAL => "it is damaged, or is no kernel for this machine",
        _ => "the kernel log may say why",
    }
}

/// Drops the loaded kernel, so that a later reboot is not turned into a jump.
pub fn unload() {
    let _ = kexec_file_load(NO_DESCRIPTOR, NO_DESCRIPTOR, &[], KEXEC_FILE_UNLOAD);
}

#[allow(unsafe_code)]
fn kexec_file_load(
    kernel: RawFd,
    initrd: RawFd,
    cmdline: &[u8],
    flags: libc::c_ulong,
) -> nix::Result<()> {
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
    use crate::request::Request;

    fn default_payload(disk: &BootDisk) -> anyhow::Result<Payload> {
        Payload::read(disk, &Plan::make(disk, &Request::default()).unwrap())
    }

    #[test]
    fn initrds_are_joined_in_order_at_multiples_of_four() {
        let (disk, _top) = fixture::disk(&[
            ("1/grub/grub.cfg", "menuentry a {\nlinux /k\ninitrd /a /b /c\n}"),
            ("1/k", "k"),
            ("1/a", "aaaaa"),
            ("1/b", "bbbb"),
            ("1/c", "c"),
        ]);
        assert_eq!(default_payload(&disk).unwrap().initrd_text(), "aaaaa\0\0\0bbbbc");
    }

    #[test]
    fn more_initrd_than_the_kernel_takes_is_refused_unread() {
        let config = "menuentry a {\nlinux /k\ninitrd /i /i\n}";
        let (disk, top) = fixture::disk(&[("1/grub/grub.cfg", config), ("1/k", "k")]);
        File::create(top.path().join("1/i")).unwrap().set_len(MAX_INITRD_LEN / 2 + 1).unwrap();
        let error = default_payload(&disk).err().unwrap();
        assert!(error.to_string().contains("4 GiB"));
    }
}
