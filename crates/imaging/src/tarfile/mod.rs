//! The members of a tar, in every dialect that GNU tar and bsdtar write.
//!
//! The tar crate reads the header blocks. Its own iterator is not used, because it drops each pax
//! record that holds a newline, as every ACL and some file capabilities do.

mod pax;
mod sparse;

use std::ffi::OsString;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use tar::Header;

pub use self::pax::Records;
use self::sparse::Content;
use crate::lookahead::{damaged, truncated};

pub const BLOCK_LEN: usize = 512;
/// The most that long names and pax records may take for one member.
const MAX_EXTENSION_LEN: u64 = 16 << 20;
/// The most for the records that hold for all members, each of which gets a copy.
const MAX_GLOBAL_LEN: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    File,
    Directory,
    Symlink,
    HardLink,
    CharDevice,
    BlockDevice,
    Fifo,
    /// By its type flag.
    Unknown(u8),
}

pub struct Member {
    pub kind: Kind,
    pub path: PathBuf,
    /// What a link leads to.
    pub link: PathBuf,
    /// A file's length, with its holes.
    pub len: u64,
    /// The parts of a file that are stored, in order.
    pub extents: Vec<Range<u64>>,
    pub header: Header,
    pub records: Records,
}

pub enum Next {
    Member(Box<Member>),
    /// A block of zeros. Two of them close an archive.
    Blank,
    End,
}

/// Reads no further than it has to. As a [`Read`] it gives the latest member's stored bytes.
pub struct Reader<R> {
    pub input: R,
    /// What is left of the latest member's data, and the padding behind it.
    left: u64,
    padding: u64,
    global: Records,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R) -> Self {
        Self { input, left: 0, padding: 0, global: Records::default() }
    }

    /// Moves past the latest member to whatever follows it.
    pub fn advance(&mut self) -> io::Result<Next> {
        let (mut records, mut extension_len) = (self.global.clone(), 0u64);
        loop {
            let block = match self.block()? {
                Some(block) if block != [0; BLOCK_LEN] => block,
                _ if extension_len > 0 => return Err(truncated()),
                Some(_) => return Ok(Next::Blank),
                None => return Ok(Next::End),
            };
            if !is_header(&block) {
                return Err(damaged("tar", "a header has a bad checksum"));
            }
            let header = Header::from_byte_slice(&block).clone();
            let flag = header.entry_type().as_byte();
            if !b"xgLKV".contains(&flag) {
                return self.member(header, records).map(|member| Next::Member(member.into()));
            }
            // A volume's label may leave its size empty.
            let len = header.entry_size().unwrap_or(0);
            if len.saturating_add(extension_len + self.global.len()) > MAX_EXTENSION_LEN {
                return Err(damaged("tar", "an extended header is larger than 16 MiB"));
            }
            if flag == b'g' && len + self.global.len() > MAX_GLOBAL_LEN {
                return Err(damaged("tar", "its global headers are larger than 64 KiB"));
            }
            self.expect(len);
            let mut data = Vec::new();
            self.read_to_end(&mut data)?;
            let name = data.split(|byte| *byte == 0).next().unwrap_or_default();
            match flag {
                b'L' => records.push(b"path", name)?,
                b'K' => records.push(b"linkpath", name)?,
                b'x' => records.read(&data)?,
                b'g' => self.global.read(&data).and_then(|()| records.read(&data))?,
                _ => {}
            }
            extension_len += if b"gV".contains(&flag) { 0 } else { len + 1 };
        }
    }

    /// The content of `member`, which must be the latest, with its holes as zeros.
    pub fn content<'a>(&'a mut self, member: &Member) -> impl Read + use<'a, R> {
        Content::new(self, member)
    }

    fn member(&mut self, header: Header, records: Records) -> io::Result<Member> {
        let text = |record: Option<&[u8]>, field: &[u8]| record.unwrap_or(field).to_vec();
        let name = records.get("GNU.sparse.name").or(records.get("path"));
        let path = text(name, &header.path_bytes());
        let link = text(records.get("linkpath"), &header.link_name_bytes().unwrap_or_default());
        let flag = header.entry_type().as_byte();
        let kind = match flag {
            b'0' | b'7' if path.ends_with(b"/") => Kind::Directory,
            b'0' | b'7' | b'S' => Kind::File,
            b'1' => Kind::HardLink,
            b'2' => Kind::Symlink,
            b'3' => Kind::CharDevice,
            b'4' => Kind::BlockDevice,
            b'5' | b'D' => Kind::Directory,
            b'6' => Kind::Fifo,
            other => Kind::Unknown(other),
        };
        let stored = match records.number("size")? {
            _ if (b'1'..=b'6').contains(&flag) => 0,
            Some(len) => len,
            None => header.entry_size().map_err(|_| damaged("tar", "a size is no number"))?,
        };
        let (len, extents) = sparse::layout(self, &header, &records, stored)?;
        let [path, link] = [path, link].map(|bytes| OsString::from_vec(bytes).into());
        Ok(Member { kind, path, link, len, extents, header, records })
    }

    /// Takes the next `len` bytes for a member's data.
    fn expect(&mut self, len: u64) {
        (self.left, self.padding) = (len, len.wrapping_neg() % BLOCK_LEN as u64);
    }

    /// The block behind the latest member's data, unless the input ends there.
    fn block(&mut self) -> io::Result<Option<[u8; BLOCK_LEN]>> {
        self.left = self.left.saturating_add(std::mem::take(&mut self.padding));
        io::copy(self, &mut io::sink())?;
        let mut block = Vec::with_capacity(BLOCK_LEN);
        (&mut self.input).take(BLOCK_LEN as u64).read_to_end(&mut block)?;
        match block.try_into() {
            Ok(block) => Ok(Some(block)),
            Err(part) if part.is_empty() => Ok(None),
            Err(_) => Err(truncated()),
        }
    }
}

impl<R: Read> Read for Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.left.min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let count = self.input.read(&mut buffer[..wanted])?;
        self.left -= count as u64;
        if count == 0 { Err(truncated()) } else { Ok(count) }
    }
}

/// By its checksum, since the oldest format has no magic. Some writers sum signed bytes.
pub fn is_header(block: &[u8; BLOCK_LEN]) -> bool {
    let bytes = || block[..148].iter().chain(&[b' '; 8]).chain(&block[156..]);
    let sums: [i64; 2] = [
        bytes().map(|byte| i64::from(*byte)).sum(),
        bytes().map(|byte| i64::from(*byte as i8)).sum(),
    ];
    Header::from_byte_slice(block).cksum().is_ok_and(|sum| sums.contains(&sum.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        let records = [("SCHILY.xattr.user.a", &b"\n1\n\n"[..]), ("uid", b"3000000")];
        archive.append_pax_extensions(records).unwrap();
        let mut header = Header::new_gnu();
        header.set_size(3);
        archive.append_data(&mut header, "n".repeat(120), &b"abc"[..]).unwrap();
        archive.into_inner().unwrap()
    }

    fn members(archive: &[u8]) -> io::Result<Vec<(Box<Member>, String)>> {
        let (mut reader, mut members) = (Reader::new(archive), Vec::new());
        while let Next::Member(member) = reader.advance()? {
            let content = io::read_to_string(reader.content(&member).take(9))?;
            members.push((member, content));
        }
        Ok(members)
    }

    #[test]
    fn records_may_hold_newlines() {
        let [(member, content)] = &members(&sample()).unwrap()[..] else { panic!("not one") };
        assert_eq!((member.path.as_os_str().len(), &**content), (120, "abc"));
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
            let (mut archive, mut header) = (tar::Builder::new(Vec::new()), Header::new_ustar());
            header.set_entry_type(tar::EntryType::new(flag));
            header.set_size(records.len() as u64);
            archive.append_data(&mut header, "records", records.as_bytes()).unwrap();
            let error = members(&[archive.get_ref(), &sample()[..]].concat()).err().unwrap();
            assert!(error.to_string().contains(problem), "{error}");
        }
    }

    #[test]
    fn damaged_headers_with_good_checksums_do_not_panic() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut refused = 0;
        for _ in 0..3000 {
            let mut archive = sample();
            for _ in 0..random.usize(1..6) {
                let block = random.usize(..5) * BLOCK_LEN;
                let at = random.choice([0, 1, 2, 124, 125, 134, 156, 386, 398, 482, 483]).unwrap();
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
