//! The formats that a device can hold, and how they rank when it has the signatures of several.

use std::fmt;

use super::filesystem_type::FilesystemType;

/// A format, by the name that `blkid` gives it. Those that are only reported have no constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format(pub &'static str);

/// What a format is for, which decides its rank among several signatures on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// One part of an array or a volume group. It outranks filesystems and partition tables.
    Member,
    /// Encrypted or checksummed by device-mapper. It outranks filesystems.
    Encrypted,
    Filesystem,
    /// Swap, a cache, a pool or a journal, which ranks equal with a filesystem.
    Other,
}

impl Format {
    pub const DRBD: Self = Self("drbd");
    pub const LUKS: Self = Self("crypto_LUKS");
    pub const LVM: Self = Self("LVM2_member");
    /// The kernel's software RAID.
    pub const MD: Self = Self("linux_raid_member");
    pub const SWAP: Self = Self("swap");
    pub const ZFS: Self = Self("zfs_member");

    pub const fn of(filesystem: FilesystemType) -> Self {
        Self(filesystem.name())
    }

    pub fn name(self) -> &'static str {
        self.0
    }

    pub fn usage(self) -> Usage {
        if self.is_array_member() {
            return Usage::Member;
        }
        match self.name() {
            "LVM2_member" | "LVM1_member" | "VMFS_volume_member" => Usage::Member,
            "stratis" | "ubi" => Usage::Member,
            "crypto_LUKS" | "BitLocker" | "DM_integrity" | "DM_verity_hash" => Usage::Encrypted,
            "swap" | "swsuspend" | "jbd" | "vdo" | "DM_snapshot_cow" => Usage::Other,
            "bcache" | "ceph_bluestore" | "oracleasm" | "zfs_member" => Usage::Other,
            _ => Usage::Filesystem,
        }
    }

    /// Whether it marks one device of a RAID array, or of a mirror over the network.
    pub fn is_array_member(self) -> bool {
        self == Self::DRBD || self.name().ends_with("_raid_member")
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
