//! A target's fstab.
#![no_main]

use tinplate_disk::internals::parse_fstab as parse;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    // The checks take quadratic time.
    let lines: Vec<_> = text.lines().take(100).collect();
    let entries = parse(&lines.join("\n"));

    // Sorting the entries loses none.
    let line_by_line: Vec<_> = lines.iter().flat_map(|line| parse(line)).collect();
    assert_eq!(entries.len(), line_by_line.len());
    assert!(line_by_line.iter().all(|entry| entries.contains(entry)));

    for (index, entry) in entries.iter().enumerate() {
        assert!(!(entry.is_on_a_disk() && entry.is_bind()));
        // Any result will do, as long as there is no panic.
        entry.storage_options();
        // A parent that is mounted later would hide this entry.
        for parent in entry.point.ancestors().skip(1) {
            assert!(
                entries[index..].iter().all(|later| later.point != parent),
                "{entry:?} is hidden"
            );
        }
    }
});
