//! The parts of a device in which signatures are looked for.

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;

/// The first and last bytes of a disk or a partition.
pub struct DeviceSample {
    /// Up to [`DeviceSample::HEAD_LEN`] bytes.
    pub head: Vec<u8>,
    /// Up to [`DeviceSample::TAIL_LEN`] bytes.
    pub tail: Vec<u8>,
    /// The size of the whole device.
    pub size: u64,
    pub sector_size: u64,
    /// Firmware builds its arrays from whole disks only.
    pub is_whole_disk: bool,
}

impl DeviceSample {
    /// Reaches the last place for LUKS2's second header.
    pub const HEAD_LEN: u64 = 4 * MIB + 4 * KIB;
    /// Reaches the first place for Promise's metadata.
    pub const TAIL_LEN: u64 = 2 * MIB;

    /// The device's bytes from `offset` on, as far as they have been read.
    pub(super) fn bytes_from(&self, offset: u64) -> &[u8] {
        let tail_start = self.size.saturating_sub(self.tail.len() as u64);
        let rest = match offset.checked_sub(tail_start) {
            Some(in_tail) => self.tail.get(in_tail as usize..),
            None => self.head.get(offset as usize..),
        };
        rest.unwrap_or_default()
    }

    /// The offset of the `count`th block from the end, where 1 is the last. A partial block at the
    /// end does not count.
    pub(super) fn offset_from_end(&self, count: u64, block_len: u64) -> Option<u64> {
        Some((self.size / block_len).checked_sub(count)? * block_len)
    }

    /// The bytes from the `count`th block from the end on, or none if the device is too small.
    pub(super) fn block_from_end(&self, count: u64, block_len: u64) -> &[u8] {
        self.offset_from_end(count, block_len).map_or(&[], |offset| self.bytes_from(offset))
    }

    /// The same in sectors of 512 bytes, which most formats count in on any disk.
    pub(super) fn sector_from_end(&self, count: u64) -> &[u8] {
        self.block_from_end(count, 512)
    }
}
