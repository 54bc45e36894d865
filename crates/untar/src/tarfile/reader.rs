//! Walking from member to member, and gathering the extension headers before each.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use tar::Header;
use tinplate_codec::{damaged, is_zero, truncated};

use super::blocks::{BlockReader, has_valid_checksum};
use super::member::{Member, MemberKind};
use super::pax::PaxRecords;
use super::sparse::{self, ContentReader};

/// The most that long names and pax records may take for one member.
const MAX_EXTENSION_LEN: u64 = 16 << 20;
/// The most for the records that hold for all members, each of which gets a copy.
const MAX_GLOBAL_LEN: u64 = 64 << 10;

/// What comes next in an archive.
pub enum Next {
    /// A file, directory, link or device.
    Member(Box<Member>),
    /// A block of zeros. Two of them close an archive.
    Blank,
    /// The end of the input.
    End,
}

/// A header that is not a member itself.
#[derive(Clone, Copy, PartialEq)]
enum Extension {
    /// Pax records for the next member.
    Pax,
    /// Pax records for all later members.
    GlobalPax,
    LongName,
    LongLinkName,
    VolumeLabel,
}

impl Extension {
    fn from_type_flag(flag: u8) -> Option<Self> {
        match flag {
            b'x' => Some(Self::Pax),
            b'g' => Some(Self::GlobalPax),
            b'L' => Some(Self::LongName),
            b'K' => Some(Self::LongLinkName),
            b'V' => Some(Self::VolumeLabel),
            _ => None,
        }
    }

    fn belongs_to_next_member(self) -> bool {
        !matches!(self, Self::GlobalPax | Self::VolumeLabel)
    }
}

/// Reads a tar, and no further than it has to. As a [`Read`] it gives the latest member's stored
/// bytes.
pub struct TarReader<R> {
    blocks: BlockReader<R>,
    global_records: PaxRecords,
}

impl<R: Read> TarReader<R> {
    /// `input` is at the archive's start.
    pub fn new(input: R) -> Self {
        Self { blocks: BlockReader::new(input), global_records: PaxRecords::default() }
    }

    /// The input, just past the last byte that was read.
    pub fn into_inner(self) -> R {
        self.blocks.into_inner()
    }

    /// Moves past the latest member to whatever follows it.
    pub fn advance(&mut self) -> io::Result<Next> {
        let mut records = self.global_records.clone();
        // The size of the coming member's own extension headers so far.
        let mut extension_len = 0;
        loop {
            let block = match self.blocks.next_block()? {
                Some(block) if !is_zero(&block) => block,
                // Extension headers have announced a member.
                _ if extension_len > 0 => return Err(truncated()),
                Some(_) => return Ok(Next::Blank),
                None => return Ok(Next::End),
            };
            if !has_valid_checksum(&block) {
                return Err(damaged("tar", "a header has a bad checksum"));
            }
            let header = Header::from_byte_slice(&block).clone();
            let Some(extension) = Extension::from_type_flag(header.entry_type().as_byte()) else {
                let member = self.start_member(header, records)?;
                return Ok(Next::Member(Box::new(member)));
            };

            // A volume's label may leave its size empty.
            let len = header.entry_size().unwrap_or(0);
            let global_len = self.global_records.byte_len();
            if len.saturating_add(extension_len + global_len) > MAX_EXTENSION_LEN {
                return Err(damaged("tar", "an extended header is larger than 16 MiB"));
            }
            if extension == Extension::GlobalPax && len + global_len > MAX_GLOBAL_LEN {
                return Err(damaged("tar", "its global headers are larger than 64 KiB"));
            }
            self.read_extension(extension, len, &mut records)?;
            if extension.belongs_to_next_member() {
                // The extra byte makes an empty header count too.
                extension_len += len + 1;
            }
        }
    }

    /// The content of `member`, which must be the latest, with its holes as zeros.
    pub fn content<'a>(&'a mut self, member: &Member) -> impl Read + use<'a, R> {
        ContentReader::new(self, member)
    }

    /// Reads the `len` bytes of an extension header's data, and adds what they say to `records`.
    fn read_extension(
        &mut self,
        extension: Extension,
        len: u64,
        records: &mut PaxRecords,
    ) -> io::Result<()> {
        self.blocks.start_data(len);
        let mut data = Vec::new();
        self.blocks.read_to_end(&mut data)?;
        let up_to_nul = data.split(|byte| *byte == 0).next().unwrap_or_default();
        match extension {
            Extension::Pax => records.parse(&data),
            Extension::GlobalPax => {
                self.global_records.parse(&data)?;
                records.parse(&data)
            }
            // GNU's long names mean the same as these two pax records.
            Extension::LongName => records.set("path", up_to_nul),
            Extension::LongLinkName => records.set("linkpath", up_to_nul),
            Extension::VolumeLabel => Ok(()),
        }
    }

    /// Describes the member that `header` starts, and moves to its first stored byte.
    fn start_member(&mut self, header: Header, records: PaxRecords) -> io::Result<Member> {
        // A sparse file's other names may be made up, for readers that do not know the format.
        let path_record = records.get("GNU.sparse.name").or(records.get("path"));
        let path = path_record.unwrap_or(&header.path_bytes()).to_vec();
        let link_field = header.link_name_bytes().unwrap_or_default();
        let link = records.get("linkpath").unwrap_or(&link_field).to_vec();

        let flag = header.entry_type().as_byte();
        let kind = MemberKind::from_type_flag(flag, &path);
        let stored_len = match records.number("size")? {
            // Links, devices, directories and FIFOs have no data, whatever their size says.
            _ if (b'1'..=b'6').contains(&flag) => 0,
            Some(len) => len,
            None => header.entry_size().map_err(|_| damaged("tar", "a size is no number"))?,
        };
        let layout = sparse::read_layout(&mut self.blocks, &header, &records, stored_len)?;
        Ok(Member {
            kind,
            path: PathBuf::from(OsString::from_vec(path)),
            link: PathBuf::from(OsString::from_vec(link)),
            len: layout.len,
            extents: layout.extents,
            header,
            records,
        })
    }
}

impl<R: Read> Read for TarReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.blocks.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tarfile::blocks::BLOCK_LEN;

    /// One file with pax records and a long name. Its headers are the blocks 0, 2 and 4.
    fn sample() -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        let records = [("SCHILY.xattr.user.a", &b"\n1\n\n"[..]), ("uid", b"3000000")];
        archive.append_pax_extensions(records).unwrap();
        let mut header = Header::new_gnu();
        header.set_size(3);
        archive.append_data(&mut header, "n".repeat(120), &b"abc"[..]).unwrap();
        archive.into_inner().unwrap()
    }

    /// Each member with the start of its content.
    fn members(archive: &[u8]) -> io::Result<Vec<(Box<Member>, String)>> {
        let mut reader = TarReader::new(archive);
        let mut members = Vec::new();
        while let Next::Member(member) = reader.advance()? {
            let content = io::read_to_string(reader.content(&member).take(9))?;
            members.push((member, content));
        }
        Ok(members)
    }

    #[test]
    fn records_may_hold_newlines() {
        let [(member, content)] = &members(&sample()).unwrap()[..] else { panic!("not one") };
        assert_eq!(member.path.as_os_str().len(), 120);
        assert_eq!(content, "abc");
        assert_eq!(member.records.get("SCHILY.xattr.user.a"), Some(&b"\n1\n\n"[..]));
        assert_eq!(member.records.number("uid").unwrap(), Some(3_000_000));
    }

    #[test]
    fn a_cut_inside_a_member_is_an_error() {
        let archive = sample();
        for len in 1..archive.len() - 2 * BLOCK_LEN {
            assert!(members(&archive[..len]).is_err(), "{len}");
        }
    }

    #[test]
    fn floods_of_records_are_refused() {
        let map = format!("GNU.sparse.map=0,0{}\n", ",0,0".repeat(1 << 20));
        for (flag, records, problem) in [
            (b'x', "5 a=\n".repeat(600_000), "half a million"),
            (b'g', "5 a=\n".repeat(14_000), "64 KiB"),
            (b'x', format!("21 GNU.sparse.size=0\n{} {map}", map.len() + 8), "sparse map"),
        ] {
            let mut archive = tar::Builder::new(Vec::new());
            let mut header = Header::new_ustar();
            header.set_entry_type(tar::EntryType::new(flag));
            header.set_size(records.len() as u64);
            archive.append_data(&mut header, "records", records.as_bytes()).unwrap();
            let error = members(&[archive.get_ref(), &sample()[..]].concat()).err().unwrap();
            assert!(error.to_string().contains(problem), "{error}");
        }
    }

    #[test]
    fn damaged_headers_with_good_checksums_do_not_panic() {
        // Offsets in a header's name, size, type flag and sparse map.
        const OFFSETS: [usize; 11] = [0, 1, 2, 124, 125, 134, 156, 386, 398, 482, 483];
        let mut random = fastrand::Rng::with_seed(7);
        let mut refused = 0;
        for _ in 0..3000 {
            let mut archive = sample();
            for _ in 0..random.usize(1..6) {
                let block = random.usize(..5) * BLOCK_LEN;
                let at = random.choice(OFFSETS).unwrap();
                archive[block + at] = random.choice(*b"0179SxgLK \n\0\x80\xff").unwrap();
            }
            for block in archive.as_chunks_mut::<BLOCK_LEN>().0.iter_mut().step_by(2).take(3) {
                let mut header = Header::from_byte_slice(block).clone();
                header.set_cksum();
                *block = *header.as_bytes();
            }
            refused += usize::from(members(&archive).is_err());
        }
        assert!((100..2900).contains(&refused), "{refused}");
    }
}
