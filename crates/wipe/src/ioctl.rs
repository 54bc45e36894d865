//! The md and NVMe ioctls, as safe functions.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsRawFd;
use std::time::Duration;

use nix::libc::c_int;
use nix::{ioctl_none, ioctl_readwrite};

/// The length of every answer to NVMe's Identify command.
pub const IDENTIFY_LEN: usize = 4096;

const OPCODE_IDENTIFY: u8 = 0x06;
const OPCODE_FORMAT: u8 = 0x80;

/// `struct nvme_passthru_cmd`.
#[derive(Default)]
#[repr(C)]
struct NvmeCommand {
    opcode: u8,
    flags_and_reserved: [u8; 3],
    namespace: u32,
    dwords_2_and_3: [u32; 2],
    metadata_address: u64,
    data_address: u64,
    metadata_len: u32,
    data_len: u32,
    dword_10: u32,
    dwords_11_to_15: [u32; 5],
    /// 0 leaves the choice to the kernel.
    timeout_ms: u32,
    result: u32,
}

const _: () = assert!(size_of::<NvmeCommand>() == 72);

// The request numbers are those of <linux/raid/md_u.h> and <linux/nvme_ioctl.h>.
ioctl_none!(md_stop_array, 9, 0x32);
ioctl_none!(nvme_id, b'N', 0x40);
ioctl_readwrite!(nvme_admin_command, b'N', 0x41, NvmeCommand);

/// Why an NVMe command did not succeed.
#[derive(Debug)]
pub enum NvmeError {
    /// The kernel did not pass it on, or gave up waiting.
    Kernel(nix::Error),
    /// The drive answered with this status code and type.
    Status(c_int),
}

impl std::fmt::Display for NvmeError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Kernel(error) => error.fmt(f),
            Self::Status(status) => write!(f, "the drive answered with the status {status:#x}"),
        }
    }
}

impl std::error::Error for NvmeError {}

pub fn stop_array(array: &File) -> nix::Result<()> {
    // SAFETY: the request takes no argument.
    unsafe { md_stop_array(array.as_raw_fd()) }.map(drop)
}

/// The ID of the NVMe namespace that `disk` is.
pub fn namespace_id(disk: &File) -> nix::Result<u32> {
    // SAFETY: the request takes no argument.
    unsafe { nvme_id(disk.as_raw_fd()) }.map(c_int::cast_unsigned)
}

/// The data structure that the specification numbers `structure` (its CNS value).
pub fn identify(
    disk: &File,
    structure: u32,
    namespace: u32,
) -> Result<[u8; IDENTIFY_LEN], NvmeError> {
    let mut data = [0; IDENTIFY_LEN];
    let mut command = NvmeCommand {
        opcode: OPCODE_IDENTIFY,
        namespace,
        data_address: data.as_mut_ptr().expose_provenance() as u64,
        data_len: IDENTIFY_LEN as u32,
        dword_10: structure,
        ..NvmeCommand::default()
    };
    // SAFETY: the command has the kernel's layout, and `data` has its length and outlives the call.
    check(unsafe { nvme_admin_command(disk.as_raw_fd(), &mut command) })?;
    Ok(data)
}

/// Sends Format NVM, and waits for it.
pub fn format(
    disk: &File,
    namespace: u32,
    dword_10: u32,
    timeout: Duration,
) -> Result<(), NvmeError> {
    let mut command = NvmeCommand {
        opcode: OPCODE_FORMAT,
        namespace,
        dword_10,
        timeout_ms: u32::try_from(timeout.as_millis()).unwrap_or(u32::MAX),
        ..NvmeCommand::default()
    };
    // SAFETY: the command has the kernel's layout, and points to no memory.
    check(unsafe { nvme_admin_command(disk.as_raw_fd(), &mut command) })
}

fn check(result: nix::Result<c_int>) -> Result<(), NvmeError> {
    // The higher bits only say whether to retry.
    const CODE_AND_TYPE: c_int = 0x7ff;
    match result {
        Ok(0) => Ok(()),
        Ok(status) => Err(NvmeError::Status(status & CODE_AND_TYPE)),
        Err(error) => Err(NvmeError::Kernel(error)),
    }
}
