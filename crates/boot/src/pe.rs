//! PE files, as far as booting needs: their sections, new content for one, and their signatures.

use std::ops::Range;

use anyhow::{Context, ensure};
use ring::digest::{self, Digest};
use tinplate_disk::bytes_at;

/// Enough of a file's start to hold any section table.
pub const HEADERS_LEN: usize = 64 << 10;
const SECTION_LEN: usize = 40;
const CERTIFICATES: usize = 4;

#[derive(Clone, Debug)]
pub struct Section {
    pub name: String,
    /// Where its entry in the section table is.
    entry: usize,
    address: u64,
    len: u64,
    file_offset: u64,
    file_len: u64,
}

impl Section {
    /// Its bytes in the file, without the padding.
    pub fn content(&self) -> Range<u64> {
        self.file_offset..self.file_offset + self.len.min(self.file_len)
    }
}

#[derive(Debug)]
pub struct Pe {
    pub sections: Vec<Section>,
    /// The kind of processor that it is for.
    pub machine: usize,
    /// Where the optional header is.
    optional: usize,
    /// Where the section table ends.
    headers_len: usize,
    /// Where the list of data directories is.
    directories_at: usize,
    /// The address and length of each data directory.
    directories: Vec<(u64, u64)>,
}

fn word(data: &[u8], at: usize) -> Option<u64> {
    bytes_at(data, at).map(|bytes| u32::from_le_bytes(bytes).into())
}

impl Pe {
    pub fn parse(start: &[u8]) -> Option<Self> {
        let half = |at| bytes_at(start, at).map(|bytes| usize::from(u16::from_le_bytes(bytes)));
        let header = word(start, 0x3c)? as usize;
        // The two headers may not overlap, or an edit of one would change the other.
        let is_pe = header >= 0x40 && bytes_at(start, header)? == *b"PE\0\0";
        (start.starts_with(b"MZ") && is_pe).then_some(())?;
        let optional = header + 24;
        let directories = optional + if half(optional)? == 0x20b { 112 } else { 96 };
        let table = optional + half(header + 20)?;
        (directories <= table).then_some(())?;
        let count = half(header + 6)?;
        let directory = |at| word(start, at).zip(word(start, at + 4));
        let section = |index| {
            let entry = table + index * SECTION_LEN;
            let name = String::from_utf8_lossy(&bytes_at::<8>(start, entry)?).replace('\0', "");
            let [len, address, file_len, file_offset] =
                [8, 12, 16, 20].map(|at| word(start, entry + at));
            Some(Section {
                name,
                entry,
                address: address?,
                len: len?,
                file_offset: file_offset?,
                file_len: file_len?,
            })
        };
        Some(Self {
            sections: (0..count).map(section).collect::<Option<_>>()?,
            machine: half(header + 4)?,
            optional,
            headers_len: table + count * SECTION_LEN,
            directories_at: directories,
            directories: (directories..table).step_by(8).map(directory).collect::<Option<_>>()?,
        })
    }

    /// Whether a signature, or a signed TPM policy, covers its sections.
    pub fn is_signed(&self) -> bool {
        self.has_signature() || self.sections.iter().any(|section| section.name == ".pcrsig")
    }

    /// Whether it has a signature for Secure Boot, whoever made that.
    pub fn has_signature(&self) -> bool {
        self.directories.get(CERTIFICATES).is_some_and(|(_, len)| *len > 0)
    }

    /// The SHA-256 by which Secure Boot knows `file`, which this was parsed from. It leaves out what
    /// signing changes: the checksum, the signatures at the end, and their entry in the header.
    pub fn authenticode_hash(&self, file: &[u8]) -> Option<Digest> {
        let checksum_at = self.optional + 64;
        let entry_at = self.directories_at + CERTIFICATES * 8;
        let (_, signatures_len) = self.directories.get(CERTIFICATES)?;
        let end = file.len().checked_sub(*signatures_len as usize)?;
        let mut hash = digest::Context::new(&digest::SHA256);
        for covered in [0..checksum_at, checksum_at + 4..entry_at, entry_at + 8..end] {
            hash.update(file.get(covered)?);
        }
        Some(hash.finish())
    }

    /// Whether `section` shares no byte with the headers or another section, and all are whole.
    fn has_to_itself(&self, section: &Section, file_len: u64) -> bool {
        let end = |it: &Section| it.file_offset + it.file_len;
        let is_clear = |other: &Section| {
            let is_apart = end(other) <= section.file_offset || other.file_offset >= end(section);
            other.file_len == 0
                || other.file_offset >= self.headers_len as u64
                    && end(other) <= file_len
                    && (is_apart || other.entry == section.entry)
        };
        section.file_len > 0 && self.sections.iter().all(is_clear)
    }

    /// `file`, which this was parsed from, with `content` in `section`. If that needs more room,
    /// the later sections move up: in the file and in memory, so that none overlap and their order
    /// stays, on which a UKI's profiles depend.
    pub fn with_content(
        &self,
        file: &[u8],
        section: &Section,
        content: &[u8],
    ) -> anyhow::Result<Vec<u8>> {
        let damaged = "its PE headers are damaged";
        let field = |at| word(file, self.optional + at).filter(|value| *value > 0).context(damaged);
        let (memory_alignment, file_alignment, image_len) = (field(32)?, field(36)?, field(56)?);
        ensure!(memory_alignment.max(file_alignment) <= 1 << 21, damaged);
        ensure!(self.has_to_itself(section, file.len() as u64), damaged);
        let len = content.len() as u64;
        let file_len = section.file_len.max(len.next_multiple_of(file_alignment));
        let later = || self.sections.iter().filter(|other| other.address > section.address);
        let room = later()
            .map(|other| other.address)
            .min()
            .unwrap_or(image_len)
            .saturating_sub(section.address);
        let shift = file_len.saturating_sub(room).next_multiple_of(memory_alignment);

        // Code and its tables refer to each other by address, and so cannot move.
        let entry_point = [(word(file, self.optional + 16).context(damaged)?, 1)];
        let mut pinned = self.directories.iter().chain(&entry_point).filter(|(_, len)| *len > 0);
        let is_code =
            |other: &Section| [".text", ".data", ".rodata", ".reloc"].contains(&&*other.name);
        ensure!(
            shift == 0
                || !later().any(is_code) && pinned.all(|(address, _)| *address < section.address),
            "its {} section has no room to grow; build the image with a longer command line",
            section.name
        );

        let (before, rest) = file.split_at(section.file_offset as usize);
        let after = &rest[section.file_len as usize..];
        let mut new = [before, content, &vec![0; (file_len - len) as usize], after].concat();
        let mut set = |at: usize, value: u64| {
            new[at..at + 4].copy_from_slice(&u32::try_from(value).context(damaged)?.to_le_bytes());
            anyhow::Ok(())
        };
        for other in &self.sections {
            if other.address > section.address {
                set(other.entry + 12, other.address + shift)?;
            }
            if other.file_offset > section.file_offset {
                set(other.entry + 20, other.file_offset + file_len - section.file_len)?;
            }
        }
        // The symbol table's place, and the checksum, would be stale. Firmware reads neither.
        let stale = [self.optional - 12, self.optional - 8, self.optional + 64].map(|at| (at, 0));
        let sizes = [
            (section.entry + 8, len),
            (section.entry + 16, file_len),
            (self.optional + 56, image_len + shift),
        ];
        stale.into_iter().chain(sizes).try_for_each(|(at, value)| set(at, value))?;
        Ok(new)
    }
}

#[cfg(test)]
pub mod fixture {
    /// A PE32+ file with these sections, packed as tightly as its alignments allow.
    pub fn pe(sections: &[(&str, &[u8])]) -> Vec<u8> {
        let mut file = vec![0; 1024];
        let put = |file: &mut Vec<u8>, at: usize, bytes: &[u8]| {
            file[at..at + bytes.len()].copy_from_slice(bytes)
        };
        let word = |value: usize| (value as u32).to_le_bytes();
        let mut address = 4096;
        for (index, (name, content)) in sections.iter().enumerate() {
            let fields = [content.len(), address, content.len().next_multiple_of(512), file.len()];
            put(&mut file, 328 + index * 40, name.as_bytes());
            put(&mut file, 336 + index * 40, &fields.map(word).concat());
            file.extend(*content);
            file.resize(file.len().next_multiple_of(512), 0);
            address += content.len().next_multiple_of(4096);
        }
        let count = sections.len() << 16;
        for (at, value) in
            [(0, 0x5a4d), (0x3c, 64), (64, 0x4550), (68, count), (84, 240), (88, 0x20b)]
        {
            put(&mut file, at, &word(value));
        }
        for (at, value) in [(120, 4096), (124, 512), (144, address)] {
            put(&mut file, at, &word(value));
        }
        file
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_of_any_new_length_overlaps_nothing() {
        let file = fixture::pe(&[(".text", b"code"), (".cmdline", b"old"), (".linux", &[7; 5000])]);
        let old = Pe::parse(&file).unwrap();
        for len in [1, 512, 513, 4096, 4097, 20_000] {
            let edited = old.with_content(&file, &old.sections[1], &vec![b'x'; len]).unwrap();
            let expected = fixture::pe(&[
                (".text", b"code"),
                (".cmdline", &vec![b'x'; len]),
                (".linux", &[7; 5000]),
            ]);
            assert!(edited == expected, "{len} bytes");
        }
        let file = fixture::pe(&[(".cmdline", b"old"), (".text", b"code")]);
        let pe = Pe::parse(&file).unwrap();
        assert!(
            pe.with_content(&file, &pe.sections[0], &[1; 5000])
                .unwrap_err()
                .to_string()
                .contains("no room")
        );
    }

    #[test]
    fn an_edit_that_would_reach_other_bytes_is_refused() {
        let good = fixture::pe(&[(".text", b"code"), (".cmdline", b"old"), (".linux", b"kernel")]);
        // Each section's length in the file, and its place.
        let [_, cmdline, linux] = [344, 384, 424];
        for (at, value) in
            [(cmdline, 513), (cmdline, 0), (cmdline + 4, 1100), (linux + 4, 400), (linux, 513_u32)]
        {
            let mut file = good.clone();
            file[at..at + 4].copy_from_slice(&value.to_le_bytes());
            let pe = Pe::parse(&file).unwrap();
            let error = pe.with_content(&file, &pe.sections[1], b"new").unwrap_err();
            assert!(error.to_string().contains("damaged"), "{at}: {error}");
        }
    }

    #[test]
    fn mutated_headers_never_panic() {
        let good = fixture::pe(&[(".cmdline", b"old"), (".linux", b"kernel")]);
        let mut random = fastrand::Rng::with_seed(8);
        let mut edited = 0;
        for _ in 0..3000 {
            let mut file = good.clone();
            file[random.usize(60..410)] = random.u8(..);
            let Some(pe) = Pe::parse(&file) else { continue };
            edited += pe
                .sections
                .iter()
                .take(2)
                .filter(|it| pe.with_content(&file, it, &[1; 600]).is_ok())
                .count();
        }
        assert!(edited > 1000);
    }
}
