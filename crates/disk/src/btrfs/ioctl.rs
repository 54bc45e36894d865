//! The ioctls that read a mounted btrfs's trees, as safe functions.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::ioctl_readwrite;

use crate::bytes::bytes_at;

/// The tree that lists all other trees.
const ROOT_TREE: u64 = 1;
const SEARCH_BUFFER_LEN: usize = 3992;
const LOOKUP_BUFFER_LEN: usize = 4080;

// Offsets in `struct btrfs_ioctl_search_header`, which stands before each item.
const HEADER_OBJECT_AT: usize = 8;
const HEADER_OFFSET_AT: usize = 16;
const HEADER_KIND_AT: usize = 24;
const HEADER_LEN_AT: usize = 28;
const HEADER_LEN: usize = 32;

/// `struct btrfs_ioctl_search_args`.
#[repr(C)]
struct SearchRequest {
    tree: u64,
    min_object: u64,
    max_object: u64,
    min_offset: u64,
    max_offset: u64,
    min_transaction: u64,
    max_transaction: u64,
    min_kind: u32,
    max_kind: u32,
    /// How many items are wanted, and afterwards how many were found.
    count: u32,
    unused: [u32; 9],
    buffer: [u8; SEARCH_BUFFER_LEN],
}

/// `struct btrfs_ioctl_ino_lookup_args`.
#[repr(C)]
struct LookupRequest {
    tree: u64,
    inode: u64,
    path: [u8; LOOKUP_BUFFER_LEN],
}

const _: () = assert!(size_of::<SearchRequest>() == 4096);
const _: () = assert!(size_of::<LookupRequest>() == 4096);

// The request numbers are those of <linux/btrfs.h>.
ioctl_readwrite!(tree_search, 0x94, 17, SearchRequest);
ioctl_readwrite!(ino_lookup, 0x94, 18, LookupRequest);

/// What a tree's items are sorted by, in the order of the fields.
#[derive(Clone, Copy)]
pub struct Key {
    pub object: u64,
    pub kind: u8,
    pub offset: u64,
}

impl Key {
    fn successor(self) -> Option<Self> {
        if let Some(offset) = self.offset.checked_add(1) {
            Some(Self { offset, ..self })
        } else if let Some(kind) = self.kind.checked_add(1) {
            Some(Self { kind, offset: 0, ..self })
        } else {
            Some(Self { object: self.object.checked_add(1)?, kind: 0, offset: 0 })
        }
    }
}

/// An item of a tree, with its data as it is on the disk.
pub struct Item {
    pub key: Key,
    pub data: Vec<u8>,
}

/// The root tree's items of one `kind` that belong to the objects `first` to `last`.
pub fn root_tree_items(mount: &File, kind: u8, first: u64, last: u64) -> nix::Result<Vec<Item>> {
    let end = Key { object: last, kind, offset: u64::MAX };
    let mut next = Some(Key { object: first, kind, offset: 0 });
    let mut items = Vec::new();
    while let Some(start) = next {
        let batch = search(mount, start, end)?;
        next = batch.last().and_then(|item| item.key.successor());
        // Items of other kinds sort in between.
        items.extend(batch.into_iter().filter(|item| item.key.kind == kind));
    }
    Ok(items)
}

/// The first items from `start` to `end`, as many as the buffer holds.
fn search(mount: &File, start: Key, end: Key) -> nix::Result<Vec<Item>> {
    let mut request = SearchRequest {
        tree: ROOT_TREE,
        min_object: start.object,
        max_object: end.object,
        min_offset: start.offset,
        max_offset: end.offset,
        min_transaction: 0,
        max_transaction: u64::MAX,
        min_kind: start.kind.into(),
        max_kind: end.kind.into(),
        count: u32::MAX,
        unused: [0; 9],
        buffer: [0; SEARCH_BUFFER_LEN],
    };
    // SAFETY: the structure has the size and layout of the one that the kernel reads and writes.
    unsafe { tree_search(mount.as_raw_fd(), &mut request) }?;
    let mut rest = &request.buffer[..];
    Ok((0..request.count).map_while(|_| take_item(&mut rest)).collect())
}

fn take_item(buffer: &mut &[u8]) -> Option<Item> {
    let key = Key {
        object: u64::from_ne_bytes(bytes_at(buffer, HEADER_OBJECT_AT)?),
        kind: u32::from_ne_bytes(bytes_at(buffer, HEADER_KIND_AT)?).try_into().ok()?,
        offset: u64::from_ne_bytes(bytes_at(buffer, HEADER_OFFSET_AT)?),
    };
    let len = u32::from_ne_bytes(bytes_at(buffer, HEADER_LEN_AT)?) as usize;
    let (data, rest) = buffer.get(HEADER_LEN..)?.split_at_checked(len)?;
    *buffer = rest;
    Some(Item { key, data: data.to_vec() })
}

/// The path of the directory `inode`, relative to the subvolume that holds it.
pub fn directory_path(mount: &File, subvolume: u64, inode: u64) -> nix::Result<PathBuf> {
    let mut request = LookupRequest { tree: subvolume, inode, path: [0; LOOKUP_BUFFER_LEN] };
    // SAFETY: the structure has the size and layout of the one that the kernel reads and writes.
    unsafe { ino_lookup(mount.as_raw_fd(), &mut request) }?;
    let path = request.path.split(|byte| *byte == 0).next().unwrap_or_default();
    Ok(OsStr::from_bytes(path).into())
}
