//! PE files for tests. The offsets are written out, so that they check the parser's constants.

const HEADERS_LEN: usize = 1024;
const SECTION_TABLE_AT: usize = 328;
const FILE_ALIGNMENT: usize = 512;
const MEMORY_ALIGNMENT: usize = 4096;

/// A PE32+ file with these named sections, packed as tightly as its alignments allow.
pub fn pe(sections: &[(&str, &[u8])]) -> Vec<u8> {
    let mut file = vec![0; HEADERS_LEN];
    let mut address = MEMORY_ALIGNMENT;
    for (index, (name, content)) in sections.iter().enumerate() {
        let header_at = SECTION_TABLE_AT + index * 40;
        let file_offset = file.len();
        let padded_len = content.len().next_multiple_of(FILE_ALIGNMENT);
        put(&mut file, header_at, name.as_bytes());
        put_u32(&mut file, header_at + 8, content.len());
        put_u32(&mut file, header_at + 12, address);
        put_u32(&mut file, header_at + 16, padded_len);
        put_u32(&mut file, header_at + 20, file_offset);

        file.extend(*content);
        file.resize(file_offset + padded_len, 0);
        address += content.len().next_multiple_of(MEMORY_ALIGNMENT);
    }

    put(&mut file, 0, b"MZ");
    put_u32(&mut file, 0x3c, 64); // Where the PE header is.
    put(&mut file, 64, b"PE\0\0");
    put_u32(&mut file, 70, sections.len());
    put_u32(&mut file, 84, 240); // The optional header's length.
    put_u32(&mut file, 88, 0x20b); // PE32+.
    put_u32(&mut file, 120, MEMORY_ALIGNMENT);
    put_u32(&mut file, 124, FILE_ALIGNMENT);
    put_u32(&mut file, 144, address); // The length in memory.
    file
}

fn put(file: &mut [u8], at: usize, bytes: &[u8]) {
    file[at..at + bytes.len()].copy_from_slice(bytes);
}

fn put_u32(file: &mut [u8], at: usize, value: usize) {
    put(file, at, &(value as u32).to_le_bytes());
}
