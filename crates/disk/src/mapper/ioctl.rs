//! The requests of `<linux/dm-ioctl.h>`. Each is a header, followed by data for the kernel or by
//! room for its answer.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use nix::errno::Errno;
use nix::sys::stat::{Mode, SFlag, major, makedev, minor, mknod};
use nix::{libc, request_code_readwrite};

use crate::bytes::bytes_at;

// The fields of `struct dm_ioctl`, which are in the machine's own byte order.
const HEADER_LEN: usize = 312;
const VERSION_AT: usize = 0;
const DATA_SIZE_AT: usize = 12;
const DATA_START_AT: usize = 16;
const TARGET_COUNT_AT: usize = 20;
const FLAGS_AT: usize = 28;
const COOKIE_AT: usize = 32;
const DEVICE_AT: usize = 40;
const NAME_AT: usize = 48;
const MAX_NAME_LEN: usize = 127;

const INTERFACE_VERSION: u32 = 4;
const READ_ONLY: u32 = 1;
const HAS_LIVE_TABLE: u32 = 1 << 5;
const DEFERRED_REMOVE: u32 = 1 << 17;
const SECTOR_LEN: u64 = 512;

#[derive(Clone, Copy)]
enum Command {
    List = 2,
    Create = 3,
    Remove = 4,
    /// Without the flag for suspending, this makes the loaded table live.
    Resume = 6,
    Status = 7,
    LoadTable = 9,
}

/// One line of a table: the next `len` bytes lie at `offset` on another device.
pub struct LinearTarget {
    /// The other device's number.
    pub device: u64,
    pub offset: u64,
    pub len: u64,
}

/// A request, which the kernel overwrites with its answer.
struct Message(Vec<u8>);

impl Message {
    fn about(name: &str) -> io::Result<Self> {
        if name.len() > MAX_NAME_LEN {
            return Err(Errno::ENAMETOOLONG.into());
        }
        let mut message = Self(vec![0; HEADER_LEN]);
        message.set(VERSION_AT, INTERFACE_VERSION);
        message.set(DATA_START_AT, HEADER_LEN as u32);
        message.0[NAME_AT..][..name.len()].copy_from_slice(name.as_bytes());
        Ok(message)
    }

    fn set(&mut self, offset: usize, value: u32) {
        self.0[offset..][..4].copy_from_slice(&value.to_ne_bytes());
    }

    fn get(&self, offset: usize) -> u32 {
        bytes_at(&self.0, offset).map_or(0, u32::from_ne_bytes)
    }
}

/// `/dev/mapper/control`.
pub struct Control(File);

impl Control {
    /// Opening it also has the kernel load the driver.
    pub fn open() -> io::Result<Self> {
        match File::open("/dev/mapper/control") {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::open_without_node(),
            result => result.map(Self),
        }
    }

    /// A container may lack the node, and so does a machine that has not loaded the driver.
    fn open_without_node() -> io::Result<Self> {
        let number = makedev(10, 236);
        // Other directories may be mounted with `nodev`.
        let node = tempfile::Builder::new()
            .make_in("/dev", |path| Ok(mknod(path, SFlag::S_IFCHR, Mode::S_IRUSR, number)?))?;
        File::open(node.path()).map(Self)
    }

    /// Waits for other actions that use the same node. The lock ends with this value.
    pub fn lock(&self) -> io::Result<()> {
        self.0.lock()
    }

    fn send(&self, command: Command, mut message: Message) -> io::Result<Message> {
        let len = u32::try_from(message.0.len()).map_err(|_| Errno::E2BIG)?;
        message.set(DATA_SIZE_AT, len);
        let request = request_code_readwrite!(0xfd, command as u8, HEADER_LEN);
        // SAFETY: the buffer holds a whole header, and the kernel keeps within the size that this
        // states, which is the buffer's own.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), request, message.0.as_mut_ptr()) })?;
        Ok(message)
    }

    /// The names of all mappings, also of those that sysfs does not show for want of a table.
    pub fn names(&self) -> io::Result<Vec<String>> {
        // The fields of `struct dm_name_list`.
        const NEXT_AT: usize = 8;
        const ENTRY_NAME_AT: usize = 12;
        /// Enough for 6,000 of the longest names.
        const ROOM: usize = 1 << 20;
        let mut message = Message::about("")?;
        message.0.resize(ROOM, 0);
        let answer = self.send(Command::List, message)?;

        let mut names = Vec::new();
        let mut entry_at = answer.get(DATA_START_AT) as usize;
        while let Some(rest) = answer.0.get(entry_at + ENTRY_NAME_AT..) {
            let name = rest.split(|byte| *byte == 0).next().unwrap_or_default();
            if !name.is_empty() {
                names.push(String::from_utf8_lossy(name).into_owned());
            }
            match answer.get(entry_at + NEXT_AT) {
                0 => break,
                distance => entry_at += distance as usize,
            }
        }
        Ok(names)
    }

    /// The device number of the mapping `name`. It is an error if that has no live table.
    pub fn device_number(&self, name: &str) -> io::Result<u64> {
        let answer = self.send(Command::Status, Message::about(name)?)?;
        if answer.get(FLAGS_AT) & HAS_LIVE_TABLE == 0 {
            return Err(Errno::ENXIO.into());
        }
        Ok(bytes_at(&answer.0, DEVICE_AT).map_or(0, u64::from_ne_bytes))
    }

    pub fn create(&self, name: &str) -> io::Result<()> {
        self.send(Command::Create, Message::about(name)?).map(drop)
    }

    pub fn load_table(
        &self,
        name: &str,
        table: &[LinearTarget],
        is_read_only: bool,
    ) -> io::Result<()> {
        let mut message = Message::about(name)?;
        message.set(FLAGS_AT, if is_read_only { READ_ONLY } else { 0 });
        message.set(TARGET_COUNT_AT, table.len() as u32);
        message.0.extend(encode(table));
        self.send(Command::LoadTable, message).map(drop)
    }

    pub fn resume(&self, name: &str) -> io::Result<()> {
        /// libdevmapper's flags, which have udev's rules neither probe the device nor link to it.
        const UDEV_KEEP_AWAY: u32 = 0x4f << 16;
        let mut message = Message::about(name)?;
        message.set(COOKIE_AT, UDEV_KEEP_AWAY);
        self.send(Command::Resume, message).map(drop)
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        self.send(Command::Remove, Message::about(name)?).map(drop)
    }

    /// Removes the mapping now, or else has the kernel do so when its last user closes it.
    pub fn remove_when_unused(&self, name: &str) -> io::Result<()> {
        let mut message = Message::about(name)?;
        message.set(FLAGS_AT, DEFERRED_REMOVE);
        self.send(Command::Remove, message).map(drop)
    }
}

/// A `struct dm_target_spec` for each line, followed by the line's parameters as text.
pub fn encode(table: &[LinearTarget]) -> Vec<u8> {
    const SPEC_LEN: usize = 40;
    const TARGET_TYPE: &[u8; 16] = b"linear\0\0\0\0\0\0\0\0\0\0";
    const STATUS: u32 = 0;
    let mut bytes = Vec::new();
    let mut start = 0;
    for LinearTarget { device, offset, len } in table {
        let parameters = format!("{}:{} {}\0", major(*device), minor(*device), offset / SECTOR_LEN);
        let distance_to_next = (SPEC_LEN + parameters.len()).next_multiple_of(8);
        let end = bytes.len() + distance_to_next;
        bytes.extend((start / SECTOR_LEN).to_ne_bytes());
        bytes.extend((len / SECTOR_LEN).to_ne_bytes());
        bytes.extend(STATUS.to_ne_bytes());
        bytes.extend((distance_to_next as u32).to_ne_bytes());
        bytes.extend(TARGET_TYPE);
        bytes.extend(parameters.as_bytes());
        bytes.resize(end, 0);
        start += len;
    }
    bytes
}
