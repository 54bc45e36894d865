//! A unified kernel image, whose command line is made to grow a little and a lot.
#![no_main]

use tinplate_boot::internals::Pe;
use tinplate_fuzz::boot;

/// Each section's name and content, if the file has all of it.
fn sections(file: &[u8]) -> Vec<(String, Option<&[u8]>)> {
    let sections = Pe::parse(file).unwrap().sections.into_iter();
    let content = |range: std::ops::Range<u64>| file.get(range.start as usize..range.end as usize);
    sections.map(|section| (section.name.clone(), content(section.content()))).collect()
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Some(pe) = Pe::parse(file) else { return };
    for (index, section) in pe.sections.iter().enumerate().take(8) {
        for content in [&[b'x'; 3][..], &[b'x'; 5000]] {
            let Ok(edited) = pe.with_content(file, section, content) else { continue };
            let mut expected = sections(file);
            expected[index].1 = Some(content);
            assert!(sections(&edited) == expected, "after an edit of section {index}");
        }
    }
    boot::check_edit(&[("1/EFI/Linux/os.efi", file)], &[b'x'; 600], true);
});
