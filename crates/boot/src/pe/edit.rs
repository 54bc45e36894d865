//! Replacing the content of one section of a PE file.

use anyhow::{Context, ensure};

use super::{Pe, Section, optional_header, pe_header, section_header, u32_at};

const DAMAGED: &str = "its PE headers are damaged";
/// This bounds the padding that a damaged header can ask for.
const MAX_ALIGNMENT: u64 = 2 << 20;
/// The sections of a program's own code and data.
const CODE_SECTIONS: [&str; 4] = [".text", ".data", ".rodata", ".reloc"];

/// The fields of the optional header that decide where sections may lie.
struct Layout {
    memory_alignment: u64,
    file_alignment: u64,
    /// The length of the whole program in memory.
    image_len: u64,
    entry_point: u64,
}

impl Pe {
    /// `file`, which this was parsed from, with `content` in `section`.
    ///
    /// If that needs more room, the later sections move up, in the file and in memory. So none
    /// overlap and their order stays, on which a UKI's profiles depend.
    pub fn with_content(
        &self,
        file: &[u8],
        section: &Section,
        content: &[u8],
    ) -> anyhow::Result<Vec<u8>> {
        let layout = self.read_layout(file).context(DAMAGED)?;
        ensure!(self.is_safe_to_overwrite(section, file.len() as u64), DAMAGED);

        // The section never shrinks in the file, so others only ever move up.
        let content_len = content.len() as u64;
        let padded_len = content_len.next_multiple_of(layout.file_alignment).max(section.file_len);
        let file_shift = padded_len - section.file_len;

        let next_address = self.sections_after(section).map(|later| later.address).min();
        let room = next_address.unwrap_or(layout.image_len).saturating_sub(section.address);
        let memory_shift =
            padded_len.saturating_sub(room).next_multiple_of(layout.memory_alignment);
        ensure!(
            memory_shift == 0 || self.can_move_sections_after(section, layout.entry_point),
            "its {} section has no room to grow; build the image with a longer command line",
            section.name
        );

        let before = &file[..section.file_offset as usize];
        let padding = vec![0; (padded_len - content_len) as usize];
        let after = &file[section.file_end() as usize..];
        let mut edited = [before, content, &padding, after].concat();

        let mut set = |at, value| put_u32(&mut edited, at, value);
        for other in &self.sections {
            if other.address > section.address {
                set(other.header_at + section_header::ADDRESS_AT, other.address + memory_shift)?;
            }
            if other.file_offset > section.file_offset {
                let offset = other.file_offset + file_shift;
                set(other.header_at + section_header::FILE_OFFSET_AT, offset)?;
            }
        }
        set(section.header_at + section_header::MEMORY_LEN_AT, content_len)?;
        set(section.header_at + section_header::FILE_LEN_AT, padded_len)?;
        let image_len = layout.image_len + memory_shift;
        set(self.optional_header_at + optional_header::IMAGE_LEN_AT, image_len)?;
        // The symbol table's place, and the checksum, would be stale. Firmware reads neither.
        set(self.pe_header_at + pe_header::SYMBOL_TABLE_OFFSET_AT, 0)?;
        set(self.pe_header_at + pe_header::SYMBOL_COUNT_AT, 0)?;
        set(self.optional_header_at + optional_header::CHECKSUM_AT, 0)?;
        Ok(edited)
    }

    /// `None` if a field is missing or has an impossible value.
    fn read_layout(&self, file: &[u8]) -> Option<Layout> {
        let field = |at| u32_at(file, self.optional_header_at + at);
        let alignment = |at| field(at).filter(|value| (1..=MAX_ALIGNMENT).contains(value));
        Some(Layout {
            memory_alignment: alignment(optional_header::MEMORY_ALIGNMENT_AT)?,
            file_alignment: alignment(optional_header::FILE_ALIGNMENT_AT)?,
            image_len: field(optional_header::IMAGE_LEN_AT).filter(|len| *len > 0)?,
            entry_point: field(optional_header::ENTRY_POINT_AT)?,
        })
    }

    /// Whether `section` has bytes in the file that it shares with no other, and every section lies
    /// between the headers and the end of the file.
    fn is_safe_to_overwrite(&self, section: &Section, file_len: u64) -> bool {
        if section.file_len == 0 {
            return false;
        }
        self.sections.iter().filter(|other| other.file_len > 0).all(|other| {
            let is_in_bounds =
                other.file_offset >= self.headers_len as u64 && other.file_end() <= file_len;
            let is_itself = other.header_at == section.header_at;
            let overlaps =
                other.file_offset < section.file_end() && section.file_offset < other.file_end();
            is_in_bounds && (is_itself || !overlaps)
        })
    }

    /// The sections at higher addresses in memory.
    fn sections_after(&self, section: &Section) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(|other| other.address > section.address)
    }

    /// Code and its tables refer to each other by address, so all of them must lie before `section`
    /// if what follows it is to move in memory.
    fn can_move_sections_after(&self, section: &Section, entry_point: u64) -> bool {
        let code_follows =
            self.sections_after(section).any(|later| CODE_SECTIONS.contains(&later.name.as_str()));
        let table_follows = self
            .directories
            .iter()
            .any(|directory| directory.len > 0 && directory.address >= section.address);
        !code_follows && !table_follows && entry_point < section.address
    }
}

fn put_u32(file: &mut [u8], at: usize, value: u64) -> anyhow::Result<()> {
    let bytes = u32::try_from(value).context(DAMAGED)?.to_le_bytes();
    file[at..at + bytes.len()].copy_from_slice(&bytes);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::section_header::{FILE_LEN_AT, FILE_OFFSET_AT};
    use super::*;
    use crate::pe::fixture;

    #[test]
    fn a_section_of_any_new_length_overlaps_nothing() {
        let with_cmdline = |cmdline: &[u8]| {
            fixture::pe(&[(".text", b"code"), (".cmdline", cmdline), (".linux", &[7; 5000])])
        };
        let file = with_cmdline(b"old");
        let pe = Pe::parse(&file).unwrap();
        for len in [1, 512, 513, 4096, 4097, 20_000] {
            let cmdline = vec![b'x'; len];
            let edited = pe.with_content(&file, &pe.sections[1], &cmdline).unwrap();
            assert!(edited == with_cmdline(&cmdline), "{len} bytes");
        }
    }

    #[test]
    fn code_is_never_moved_to_make_room() {
        let file = fixture::pe(&[(".cmdline", b"old"), (".text", b"code")]);
        let pe = Pe::parse(&file).unwrap();
        let error = pe.with_content(&file, &pe.sections[0], &[1; 5000]).unwrap_err();
        assert!(error.to_string().contains("no room"), "{error}");
    }

    #[test]
    fn an_edit_that_would_reach_other_bytes_is_refused() {
        let good = fixture::pe(&[(".text", b"code"), (".cmdline", b"old"), (".linux", b"kernel")]);
        let sections = Pe::parse(&good).unwrap().sections;
        let cmdline = sections[1].header_at;
        let linux = sections[2].header_at;
        for (damage, at, value) in [
            (".cmdline reaches into .linux", cmdline + FILE_LEN_AT, 513),
            (".cmdline is not in the file", cmdline + FILE_LEN_AT, 0),
            (".cmdline starts in .text", cmdline + FILE_OFFSET_AT, 1100),
            (".linux starts in the headers", linux + FILE_OFFSET_AT, 400),
            (".linux is cut off", linux + FILE_LEN_AT, 513),
        ] {
            let mut file = good.clone();
            put_u32(&mut file, at, value).unwrap();
            let pe = Pe::parse(&file).unwrap();
            let error = pe.with_content(&file, &pe.sections[1], b"new").unwrap_err();
            assert!(error.to_string().contains("damaged"), "{damage}: {error}");
        }
    }

    #[test]
    fn mutated_headers_never_panic() {
        let good = fixture::pe(&[(".cmdline", b"old"), (".linux", b"kernel")]);
        let mut random = fastrand::Rng::with_seed(8);
        let mut successful_edits = 0;
        for _ in 0..3000 {
            let mut file = good.clone();
            file[random.usize(60..410)] = random.u8(..);
            let Some(pe) = Pe::parse(&file) else { continue };
            for section in pe.sections.iter().take(2) {
                if pe.with_content(&file, section, &[1; 600]).is_ok() {
                    successful_edits += 1;
                }
            }
        }
        assert!(successful_edits > 1000);
    }
}
