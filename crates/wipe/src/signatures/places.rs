//! Where in a layer signatures can lie.

use std::ops::Range;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// So much at each end holds nearly every signature, with both GPTs, md's superblocks, LVM's label
/// and all four of ZFS's.
pub const END_LEN: u64 = MIB;
/// Covers a header, and the salts in the JSON that follows LUKS2's.
const SPOT_LEN: u64 = 64 * KIB;

const BCACHEFS_MAGIC: &[u8] = b"\xc6\x85\x73\xf6";

/// A signature that a format may have further in than [`END_LEN`].
pub struct Spot {
    /// The format, as `blkid` names it.
    pub format: &'static str,
    pub range: Range<u64>,
    magic: &'static [u8],
    magic_at: usize,
}

impl Spot {
    /// Whether `data`, which was read from its range, has the signature.
    pub fn is_in(&self, data: &[u8]) -> bool {
        data.get(self.magic_at..).is_some_and(|rest| rest.starts_with(self.magic))
    }
}

/// The first and the last MiB of `size` bytes.
pub fn ends(size: u64) -> [Range<u64>; 2] {
    [0..size.min(END_LEN), size.saturating_sub(END_LEN)..size]
}

/// The spots that lie within `size` bytes.
pub fn spots(size: u64) -> Vec<Spot> {
    let mut spots = Vec::new();
    let mut add = |format, magic, magic_at, offsets: &[u64]| {
        for offset in offsets.iter().filter(|offset| **offset < size) {
            spots.push(Spot { format, range: *offset..offset + SPOT_LEN, magic, magic_at });
        }
    };
    // A volume can be opened with the second header alone.
    add("crypto_LUKS", b"SKUL\xba\xbe", 0, &[MIB, 2 * MIB, 4 * MIB]);
    // Since Ceph 19, a copy of the label is enough for a disk to count as in use.
    add("ceph_bluestore", b"bluestore block device", 0, &[GIB, 10 * GIB, 100 * GIB, 1000 * GIB]);
    add("btrfs", b"_BHRfS_M", 64, &[64 * MIB, 256 * GIB]);
    add("bcachefs", BCACHEFS_MAGIC, 24, &[2 * MIB]);
    add("VMFS_volume_member", b"\x0d\xd0\x01\xc0", 0, &[MIB]);
    add("VMFS", b"\x5e\xf1\xab\x2f", 0, &[2 * MIB]);
    // The furthest of Promise's places is 3087 sectors from the end.
    let promise = (size / 512).checked_sub(3087).map(|sector| sector * 512);
    add("promise_fasttrack_raid_member", b"Promise Technology, Inc.", 0, promise.as_slice());
    spots
}
