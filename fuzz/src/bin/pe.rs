//! A unified kernel image, whose sections are made to grow a little and a lot.
#![no_main]

use tinplate_boot::internals::Pe;
use tinplate_fuzz::boot::{Firmware, check_edit};

/// Each edit copies the file, so only the first few sections are edited.
const MAX_EDITED_SECTIONS: usize = 8;
/// One fits in any section's padding, and the other needs more room.
const NEW_CONTENTS: [&[u8]; 2] = [&[b'x'; 3], &[b'x'; 5000]];

#[derive(PartialEq)]
struct Section<'a> {
    name: String,
    /// `None` if the file does not have all of it.
    content: Option<&'a [u8]>,
}

fn read_sections(file: &[u8]) -> Vec<Section<'_>> {
    let mut sections = Vec::new();
    for section in Pe::parse(file).unwrap().sections {
        let range = section.content();
        let content = file.get(range.start as usize..range.end as usize);
        sections.push(Section { name: section.name, content });
    }
    sections
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Some(pe) = Pe::parse(file) else { return };
    for (index, section) in pe.sections.iter().enumerate().take(MAX_EDITED_SECTIONS) {
        for content in NEW_CONTENTS {
            let Ok(edited) = pe.with_content(file, section, content) else { continue };
            let mut expected = read_sections(file);
            expected[index].content = Some(content);
            assert!(read_sections(&edited) == expected, "after an edit of section {index}");
        }
    }
    check_edit(&[("1/EFI/Linux/os.efi", file)], &[b'x'; 600], Firmware::Uefi);
});
