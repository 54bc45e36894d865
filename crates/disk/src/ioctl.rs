//! The block and loop ioctls, as safe functions.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

use nix::libc::{c_int, c_void};
use nix::{ioctl_none, ioctl_none_bad, ioctl_read_bad, ioctl_write_ptr_bad, request_code_none};

/// The sector size that is assumed for an image file, which has none of its own.
pub const DEFAULT_SECTOR_SIZE: u64 = 512;

// Operations of the BLKPG request.
const BLKPG_ADD_PARTITION: c_int = 1;
const BLKPG_DEL_PARTITION: c_int = 2;
/// Detaches a loop device when its last user closes it.
const LO_FLAGS_AUTOCLEAR: u32 = 4;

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
    /// 0 leaves the choice to the kernel.
    block_size: u32,
    /// The backing file's device and inode numbers, which only the kernel fills in.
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
    /// Where in the backing file the loop device starts.
    pub offset: u64,
    rest: [u64; 25],
}

// The sizes of the kernel's structures.
const _: () = assert!(size_of::<LoopStatus>() == 232);
const _: () = assert!(size_of::<LoopConfig>() == 304);
const _: () = assert!(size_of::<BlkpgPartition>() == 152);

// The request numbers are those of <linux/fs.h> and <linux/loop.h>.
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

/// The logical sector size of a block device, or [`DEFAULT_SECTOR_SIZE`] for anything else.
pub fn sector_size_or_default(device: &File) -> u64 {
    logical_sector_size(device).unwrap_or(DEFAULT_SECTOR_SIZE)
}

/// Has the device zero `range`. Unlike a discard, this is guaranteed to read back as zeros.
pub fn zero_out(device: &File, range: Range<u64>) -> nix::Result<()> {
    // SAFETY: the kernel reads two u64s through the pointer.
    unsafe { blkzeroout(device.as_raw_fd(), &[range.start, range.end - range.start]) }.map(drop)
}

pub fn reread_partitions(device: &File) -> nix::Result<()> {
    // SAFETY: the request takes no argument.
    unsafe { blkrrpart(device.as_raw_fd()) }.map(drop)
}

/// Tells the kernel that partition `number` covers `range`. The table on the disk is not changed.
pub fn add_partition(device: &File, number: u32, range: Range<u64>) -> nix::Result<()> {
    change_partition(device, BLKPG_ADD_PARTITION, number, range)
}

/// Makes the kernel forget partition `number`. The table on the disk is not changed.
pub fn remove_partition(device: &File, number: u32) -> nix::Result<()> {
    change_partition(device, BLKPG_DEL_PARTITION, number, 0..0)
}

fn change_partition(device: &File, op: c_int, number: u32, range: Range<u64>) -> nix::Result<()> {
    let Range { start, end } = range;
    let partition = BlkpgPartition { start, length: end - start, number, names: [0; 128] };
    let datalen = size_of::<BlkpgPartition>() as c_int;
    let request = BlkpgRequest { op, flags: 0, datalen, data: (&raw const partition).cast() };
    // SAFETY: both structures have the kernel's layout, outlive the call and are only read.
    unsafe { blkpg(device.as_raw_fd(), &request) }.map(drop)
}

/// The number of a loop device that is free at this moment. `control` is `/dev/loop-control`.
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
    let config = LoopConfig {
        fd: backing.as_raw_fd(),
        block_size: logical_sector_size(backing).map_or(0, |size| size as u32),
        identity: [0; 3],
        offset: range.start,
        size_limit: range.end - range.start,
        number_and_encryption: [0; 3],
        flags: LO_FLAGS_AUTOCLEAR,
        names_and_reserved: [0; 30],
    };
    // SAFETY: the structure has the kernel's layout and is only read.
    unsafe { loop_configure(device.as_raw_fd(), &config) }.map(drop)
}
