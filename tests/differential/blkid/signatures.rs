//! Signatures to lay over a filesystem.
//!
//! Some are copied from what their real programs made. The others need a driver or a controller,
//! so they are written here, and count only as far as blkid recognises them.

use std::fs::File;
use std::os::unix::fs::FileExt;

use tinplate_rig::{Contents, LoopDevice};
use tinplate_vm::debian::SUITE;

use crate::fixture::Fixture;

const KIB: u64 = 1 << 10;
const MD_MAGIC: u32 = 0xa92b_4efc;

/// Bytes at an offset from the start of a device.
pub struct Piece {
    offset: u64,
    bytes: Vec<u8>,
}

impl Piece {
    fn at(offset: u64, bytes: Vec<u8>) -> Self {
        Self { offset, bytes }
    }
}

/// Files that the real programs have formatted, which [`Samples::pieces`] copies from.
pub struct Samples<'a> {
    fixture: &'a Fixture,
}

/// Every signature's name, with the type that blkid gives a device that has only that.
pub const ALL: &[(&str, &str)] = &[
    ("md 0.90", "linux_raid_member"),
    ("md 1.0", "linux_raid_member"),
    ("md 1.1", "linux_raid_member"),
    ("md 1.2", "linux_raid_member"),
    ("DDF", "ddf_raid_member"),
    ("Intel", "isw_raid_member"),
    ("LSI", "lsi_mega_raid_member"),
    ("VIA", "via_raid_member"),
    ("Silicon Image", "silicon_medley_raid_member"),
    ("NVIDIA", "nvidia_raid_member"),
    ("Promise", "promise_fasttrack_raid_member"),
    ("HighPoint", "hpt45x_raid_member"),
    ("Adaptec", "adaptec_raid_member"),
    ("JMicron", "jmicron_raid_member"),
    ("DRBD", "drbd"),
    ("ZFS", "zfs_member"),
    ("Ceph", "ceph_bluestore"),
    ("LVM", "LVM2_member"),
    ("LUKS", "crypto_LUKS"),
    ("LUKS's second header", "crypto_LUKS"),
    ("verity", "DM_verity_hash"),
    ("bcache", "bcache"),
    ("swap", "swap"),
    ("what mkfs leaves of swap", ""),
    ("btrfs", "btrfs"),
    ("FAT", "vfat"),
];

impl<'a> Samples<'a> {
    pub fn make(fixture: &'a Fixture) -> Self {
        let programs: Contents = &[
            ("bcache-tools", &["make-bcache"]),
            ("cryptsetup-bin", &["cryptsetup", "veritysetup"]),
            ("util-linux", &["mkswap"]),
        ];
        let tools = fixture.tools.clone().with("signature-tools", SUITE, programs).unwrap();
        let script = "truncate -s 20M luks verity bcache swap lvm fat; truncate -s 128M btrfs
            truncate -s 64K data; printf secret >key
            cryptsetup -q luksFormat --disable-locks --pbkdf pbkdf2 --pbkdf-force-iterations 1000 \
                --luks2-metadata-size 64k --luks2-keyslots-size 256k luks key
            veritysetup format data verity; make-bcache -B bcache; mkswap -p 4096 swap
            mkfs.btrfs -q btrfs; mkfs.fat fat";
        tools.run(&fixture.path(""), script).unwrap();
        let device = LoopDevice::attach(fixture, "lvm", 512).unwrap();
        let path = &device.path;
        fixture.sh(&format!(
            "LVM_SYSTEM_DIR=$PWD lvm pvcreate --devices {path} --driverloaded n --nolocking {path}"
        ));
        Self { fixture }
    }

    fn copy(&self, file: &str, offset: u64, len: u64) -> Vec<Piece> {
        let mut bytes = vec![0; len as usize];
        File::open(self.fixture.path(file)).unwrap().read_exact_at(&mut bytes, offset).unwrap();
        vec![Piece::at(offset, bytes)]
    }

    /// What marks a device of `size` bytes as `name`.
    pub fn pieces(&self, name: &str, size: u64, sector_size: u64) -> Vec<Piece> {
        match name {
            "LVM" => self.copy("lvm", 512, 512),
            "LUKS" => self.copy("luks", 0, 512),
            "LUKS's second header" => self.copy("luks", 64 * KIB, 4 * KIB),
            "verity" => self.copy("verity", 0, 512),
            "bcache" => self.copy("bcache", 4 * KIB, 4 * KIB),
            "swap" => self.copy("swap", KIB, 3 * KIB),
            "what mkfs leaves of swap" => self.copy("swap", 4 * KIB - 10, 10),
            "btrfs" => self.copy("btrfs", 64 * KIB, 4 * KIB),
            "FAT" => self.copy("fat", 0, 512),
            _ => synthetic(name, size, sector_size),
        }
    }
}

/// A sector with each of `fields` at its offset.
fn sector(fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut sector = vec![0; 512];
    for (offset, bytes) in fields {
        sector[*offset..][..bytes.len()].copy_from_slice(bytes);
    }
    sector
}

/// Sets the 16-bit word at `offset` so that the sector's words add up to zero.
fn with_checksum(mut sector: Vec<u8>, offset: usize) -> Vec<u8> {
    let words = sector.as_chunks().0.iter().map(|word| u16::from_le_bytes(*word));
    let balance = words.fold(0, u16::wrapping_sub);
    sector[offset..][..2].copy_from_slice(&balance.to_le_bytes());
    sector
}

/// md's superblock of version 1, which records the sector that it is in.
fn md_version_1(offset: u64) -> Piece {
    let own_sector = (offset / 512).to_le_bytes();
    Piece::at(offset, sector(&[(0, &MD_MAGIC.to_le_bytes()), (4, &[1]), (144, &own_sector)]))
}

/// The signatures whose programs cannot run here.
pub fn synthetic(name: &str, size: u64, sector_size: u64) -> Vec<Piece> {
    // Where the block begins that is `count` whole blocks from the end.
    let from_end = |count: u64, block_len: u64| (size / block_len - count) * block_len;
    let last_sector = from_end(1, 512);
    let piece = match name {
        "md 0.90" => {
            let offset = from_end(1, 64 * KIB);
            let data_kib = ((offset / KIB) as u32).to_le_bytes();
            Piece::at(offset, sector(&[(0, &MD_MAGIC.to_le_bytes()), (8, &[90]), (32, &data_kib)]))
        }
        "md 1.0" => md_version_1(from_end(2, 4 * KIB)),
        "md 1.1" => md_version_1(0),
        "md 1.2" => md_version_1(4 * KIB),
        "DDF" => Piece::at(last_sector, sector(&[(0, b"\xde\x11\xde\x11"), (32, b"01.02.00")])),
        "Intel" => {
            Piece::at(from_end(2, sector_size), sector(&[(0, b"Intel Raid ISM Cfg Sig. 1.1.00")]))
        }
        "LSI" => Piece::at(last_sector, sector(&[(0, b"$XIDE$")])),
        "VIA" => Piece::at(last_sector, sector(&[(0, b"\x55\xaa"), (50, b"\xff")])),
        "Silicon Image" => Piece::at(last_sector, with_checksum(sector(&[(99, b"\x2f")]), 318)),
        "NVIDIA" => Piece::at(from_end(2, 512), sector(&[(0, b"NVIDIA  ")])),
        "Promise" => Piece::at(from_end(63, 512), sector(&[(0, b"Promise Technology, Inc.")])),
        "HighPoint" => Piece::at(from_end(11, 512), sector(&[(0, b"\xf3\x16\x78\x5a")])),
        "Adaptec" => Piece::at(last_sector, sector(&[(0, b"\x37\xfc\x4d\x1e"), (256, b"DPTM")])),
        "JMicron" => Piece::at(last_sector, with_checksum(sector(&[(0, b"JM")]), 4)),
        "DRBD" => {
            let fields = [(60, &b"\x83\x74\x02\x6b"[..]), (80, &4096_u32.to_be_bytes())];
            Piece::at(size - 4 * KIB, sector(&fields))
        }
        "Ceph" => Piece::at(0, sector(&[(0, b"bluestore block device\n")])),
        "ZFS" => {
            let ring = from_end(1, 256 * KIB) + 128 * KIB;
            let uberblock = |slot| Piece::at(ring + slot * KIB, sector(&[(0, b"\x0c\xb1\xba")]));
            return (0..8).map(uberblock).collect();
        }
        _ => panic!("there is no signature called {name}"),
    };
    vec![piece]
}

/// Writes `pieces` into the part of the file `name` that begins at `start`.
pub fn apply(fixture: &Fixture, name: &str, start: u64, pieces: &[Piece]) {
    let file = File::options().write(true).open(fixture.path(name)).unwrap();
    for Piece { offset, bytes } in pieces {
        file.write_all_at(bytes, start + offset).unwrap();
    }
}
