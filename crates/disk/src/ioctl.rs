//! The block and loop ioctls, as safe functions.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

use nix::libc::{c_int, c_void};
use nix::{ioctl_none, ioctl_none_bad, ioctl_read_bad, ioctl_write_ptr_bad, request_code_none};

/// `struct blkpg_ioctl_arg`.
#[repr(C)]
struct BlkpgRequest {
    op: c_int,
    flags: c_int,
    datalen: c_int,
    data: *const c_void,
}

/// `struct blkpg_partition`.
#[repr(C)]
struct BlkpgPartition {
    start: u64,
    length: u64,
    number: u32,
    names: [u8; 128],
}

/// `struct loop_config`, with its `loop_info64` laid out in place.
#[repr(C)]
struct LoopConfig {
    fd: c_int,
    block_size: u32,
    identity: [u64; 3],
    offset: u64,
    size_limit: u64,
    number_and_encryption: [u32; 3],
    flags: u32,
    names_and_reserved: [u64; 30],
}

/// `struct loop_info64`: what a loop device is attached to.
#[derive(Default)]
#[repr(C)]
pub struct LoopStatus {
    /// The device number of the backing file's filesystem.
    pub filesystem: u64,
    pub inode: u64,
    /// The backing file's own device number, or 0 for a regular file.
    pub backing_device: u64,
    pub offset: u64,
    rest: [u64; 25],
}

const _: () = assert!(size_of::<LoopStatus>() == 232);
const _: () = assert!(size_of::<LoopConfig>() == 304 && size_of::<BlkpgPartition>() == 152);

ioctl_none!(blkrrpart, 0x12, 95);
ioctl_read_bad!(blksszget, request_code_none!(0x12, 104), c_int);
ioctl_write_ptr_bad!(blkpg, request_code_none!(0x12, 105), BlkpgRequest);
ioctl_write_ptr_bad!(blkzeroout, request_code_none!(0x12, 127), [u64; 2]);
ioctl_write_ptr_bad!(loop_configure, 0x4c0a, LoopConfig);
ioctl_read_bad!(loop_get_status64, 0x4c05, LoopStatus);
ioctl_none_bad!(loop_ctl_get_free, 0x4c82);

pub fn logical_sector_size(device: &File) -> nix::Result<u64> {
    let mut size = 0;
    // SAFETY: the kernel writes one int through the pointer.
    unsafe { blksszget(device.as_raw_fd(), &mut size) }?;
    Ok(size.unsigned_abs().into())
}

/// Unlike a discard, this is guaranteed to read back as zeros.
pub fn zero_out(device: &File, range: Range<u64>) -> nix::Result<()> {
    // SAFETY: the kernel reads two u64s through the pointer.
    unsafe { blkzeroout(device.as_raw_fd(), &[range.start, range.end - range.start]) }.map(drop)
}

pub fn reread_partitions(device: &File) -> nix::Result<()> {
    // SAFETY: the request takes no argument.
    unsafe { blkrrpart(device.as_raw_fd()) }.map(drop)
}

/// Tells the kernel that partition `number` covers `range`, or with `None` that it is gone.
pub fn set_partition(device: &File, number: u32, range: Option<Range<u64>>) -> nix::Result<()> {
    let op = if range.is_some() { 1 } else { 2 };
    let Range { start, end } = range.unwrap_or_default();
    let partition = BlkpgPartition { start, length: end - start, number, names: [0; 128] };
    let datalen = size_of::<BlkpgPartition>() as c_int;
    let request = BlkpgRequest { op, flags: 0, datalen, data: (&raw const partition).cast() };
    // SAFETY: both structures have the kernel's layout, outlive the call and are only read.
    unsafe { blkpg(device.as_raw_fd(), &request) }.map(drop)
}

pub fn free_loop_number(control: &File) -> nix::Result<c_int> {
    // SAFETY: the request takes no argument.
    unsafe { loop_ctl_get_free(control.as_raw_fd()) }
}

pub fn loop_status(device: &File) -> nix::Result<LoopStatus> {
    let mut status = LoopStatus::default();
    // SAFETY: the structure has the size and layout of the one that the kernel writes.
    unsafe { loop_get_status64(device.as_raw_fd(), &mut status) }?;
    Ok(status)
}

/// Attaches part of `backing` until the loop device's last user closes it. The device is
/// read-only if `backing` was opened so.
pub fn attach_loop(device: &File, backing: &File, range: Range<u64>) -> nix::Result<()> {
    const AUTOCLEAR: u32 = 4;
    let config = LoopConfig {
        fd: backing.as_raw_fd(),
        block_size: logical_sector_size(backing).map_or(0, |size| size as u32),
        identity: [0; 3],
        offset: range.start,
        size_limit: range.end - range.start,
        number_and_encryption: [0; 3],
        flags: AUTOCLEAR,
        names_and_reserved: [0; 30],
    };
    // SAFETY: the structure has the kernel's layout and is only read.
    unsafe { loop_configure(device.as_raw_fd(), &config) }.map(drop)
}
