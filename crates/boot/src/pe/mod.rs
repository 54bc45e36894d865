//! PE files, which EFI programs are, as far as booting needs: their sections and signatures.
//!
//! A file starts with a DOS header, which points to the PE header. That is followed by the
//! "optional" header, which every program has and which ends in a list of data directories, and
//! then by the section table.

mod edit;
#[cfg(test)]
pub mod fixture;

use std::ops::Range;

use ring::digest::{self, Digest};
use tinplate_disk::bytes_at;

/// Enough of a file's start to hold any section table.
pub const MAX_HEADERS_LEN: u64 = 64 << 10;
pub const MACHINE_AMD64: u16 = 0x8664;
pub const MACHINE_ARM64: u16 = 0xaa64;

mod dos_header {
    pub const MAGIC: &[u8] = b"MZ";
    pub const PE_HEADER_OFFSET_AT: usize = 0x3c;
    pub const LEN: usize = 0x40;
}

/// The signature and the COFF header.
mod pe_header {
    pub const MAGIC: [u8; 4] = *b"PE\0\0";
    pub const MACHINE_AT: usize = 4;
    pub const SECTION_COUNT_AT: usize = 6;
    pub const SYMBOL_TABLE_OFFSET_AT: usize = 12;
    pub const SYMBOL_COUNT_AT: usize = 16;
    pub const OPTIONAL_HEADER_LEN_AT: usize = 20;
    pub const LEN: usize = 24;
}

mod optional_header {
    /// The first field of a PE32+ file's, which has addresses of 64 bits.
    pub const MAGIC_64: u16 = 0x20b;
    pub const ENTRY_POINT_AT: usize = 16;
    pub const MEMORY_ALIGNMENT_AT: usize = 32;
    pub const FILE_ALIGNMENT_AT: usize = 36;
    pub const IMAGE_LEN_AT: usize = 56;
    pub const CHECKSUM_AT: usize = 64;
    pub const CHECKSUM_LEN: usize = 4;
    pub const DIRECTORIES_AT_32: usize = 96;
    pub const DIRECTORIES_AT_64: usize = 112;
}

/// An entry in the list of data directories.
mod directory_entry {
    pub const ADDRESS_AT: usize = 0;
    pub const DATA_LEN_AT: usize = 4;
    pub const LEN: usize = 8;
    /// The index of the one for the certificate table, which holds the signatures.
    pub const CERTIFICATES_INDEX: usize = 4;
}

/// An entry in the section table.
mod section_header {
    pub const NAME_LEN: usize = 8;
    pub const MEMORY_LEN_AT: usize = 8;
    pub const ADDRESS_AT: usize = 12;
    pub const FILE_LEN_AT: usize = 16;
    pub const FILE_OFFSET_AT: usize = 20;
    pub const LEN: usize = 40;
}

fn u16_at(data: &[u8], at: usize) -> Option<u16> {
    bytes_at(data, at).map(u16::from_le_bytes)
}

/// A field of 32 bits, widened so that sums of such fields cannot overflow.
fn u32_at(data: &[u8], at: usize) -> Option<u64> {
    bytes_at(data, at).map(u32::from_le_bytes).map(u64::from)
}

/// A named piece of a PE file, which has a place in the file and another in memory.
#[derive(Clone, Debug)]
pub struct Section {
    pub name: String,
    /// Where its entry in the section table is.
    header_at: usize,
    address: u64,
    memory_len: u64,
    file_offset: u64,
    /// With the padding.
    file_len: u64,
}

impl Section {
    fn parse(headers: &[u8], header_at: usize) -> Option<Self> {
        let name: [u8; section_header::NAME_LEN] = bytes_at(headers, header_at)?;
        Some(Self {
            name: String::from_utf8_lossy(&name).replace('\0', ""),
            header_at,
            address: u32_at(headers, header_at + section_header::ADDRESS_AT)?,
            memory_len: u32_at(headers, header_at + section_header::MEMORY_LEN_AT)?,
            file_offset: u32_at(headers, header_at + section_header::FILE_OFFSET_AT)?,
            file_len: u32_at(headers, header_at + section_header::FILE_LEN_AT)?,
        })
    }

    /// Where its bytes are in the file, without the padding.
    pub fn content(&self) -> Range<u64> {
        self.file_offset..self.file_offset + self.memory_len.min(self.file_len)
    }

    fn file_end(&self) -> u64 {
        self.file_offset + self.file_len
    }
}

/// Where a table for the loader is, such as the relocations or the signatures.
#[derive(Debug)]
struct DataDirectory {
    address: u64,
    len: u64,
}

/// The headers of a PE file.
#[derive(Debug)]
pub struct Pe {
    pub sections: Vec<Section>,
    /// The kind of processor that it is for, such as [`MACHINE_AMD64`].
    pub machine: u16,
    directories: Vec<DataDirectory>,
    pe_header_at: usize,
    optional_header_at: usize,
    directories_at: usize,
    /// Where the section table ends.
    headers_len: usize,
}

impl Pe {
    /// Reads the headers from the start of a file. `None` if it is no PE file, or they are cut off.
    pub fn parse(start: &[u8]) -> Option<Self> {
        if !start.starts_with(dos_header::MAGIC) {
            return None;
        }
        let pe_header_at = u32_at(start, dos_header::PE_HEADER_OFFSET_AT)? as usize;
        // The two headers may not overlap, or an edit of one would change the other.
        if pe_header_at < dos_header::LEN || bytes_at(start, pe_header_at)? != pe_header::MAGIC {
            return None;
        }
        let machine = u16_at(start, pe_header_at + pe_header::MACHINE_AT)?;
        let section_count = u16_at(start, pe_header_at + pe_header::SECTION_COUNT_AT)?;
        let optional_header_len = u16_at(start, pe_header_at + pe_header::OPTIONAL_HEADER_LEN_AT)?;

        let optional_header_at = pe_header_at + pe_header::LEN;
        let directories_at = match u16_at(start, optional_header_at)? {
            optional_header::MAGIC_64 => optional_header_at + optional_header::DIRECTORIES_AT_64,
            _ => optional_header_at + optional_header::DIRECTORIES_AT_32,
        };
        let section_table_at = optional_header_at + usize::from(optional_header_len);
        if section_table_at < directories_at {
            return None;
        }
        let headers_len = section_table_at + usize::from(section_count) * section_header::LEN;

        let mut directories = Vec::new();
        for entry_at in (directories_at..section_table_at).step_by(directory_entry::LEN) {
            directories.push(DataDirectory {
                address: u32_at(start, entry_at + directory_entry::ADDRESS_AT)?,
                len: u32_at(start, entry_at + directory_entry::DATA_LEN_AT)?,
            });
        }
        let mut sections = Vec::new();
        for header_at in (section_table_at..headers_len).step_by(section_header::LEN) {
            sections.push(Section::parse(start, header_at)?);
        }
        Some(Self {
            sections,
            machine,
            directories,
            pe_header_at,
            optional_header_at,
            directories_at,
            headers_len,
        })
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.sections.iter().any(|section| section.name == name)
    }

    /// Whether a signature, or a signed TPM policy, covers its sections.
    pub fn is_signed(&self) -> bool {
        self.has_secure_boot_signature() || self.has_section(".pcrsig")
    }

    /// Whether it has a signature for Secure Boot, whoever made that.
    pub fn has_secure_boot_signature(&self) -> bool {
        self.certificate_table().is_some_and(|table| table.len > 0)
    }

    fn certificate_table(&self) -> Option<&DataDirectory> {
        self.directories.get(directory_entry::CERTIFICATES_INDEX)
    }

    /// The SHA-256 by which Secure Boot knows `file`, which this was parsed from. It leaves out
    /// what signing changes: the checksum, the signatures at the end, and their entry in the
    /// header.
    pub fn authenticode_hash(&self, file: &[u8]) -> Option<Digest> {
        let checksum_at = self.optional_header_at + optional_header::CHECKSUM_AT;
        let checksum_end = checksum_at + optional_header::CHECKSUM_LEN;
        let entry_at =
            self.directories_at + directory_entry::CERTIFICATES_INDEX * directory_entry::LEN;
        let entry_end = entry_at + directory_entry::LEN;
        let signatures_at = file.len().checked_sub(self.certificate_table()?.len as usize)?;

        let mut hash = digest::Context::new(&digest::SHA256);
        hash.update(file.get(..checksum_at)?);
        hash.update(file.get(checksum_end..entry_at)?);
        hash.update(file.get(entry_end..signatures_at)?);
        Some(hash.finish())
    }
}
