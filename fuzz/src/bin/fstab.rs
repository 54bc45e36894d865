//! A target's fstab.
#![no_main]

use tinplate_disk::internals::parse_fstab as parse;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let lines: Vec<_> = text.lines().take(100).collect();
    let entries = parse(&lines.join("\n"));
    let alone: Vec<_> = lines.iter().flat_map(|line| parse(line)).collect();
    assert_eq!(entries.len(), alone.len());
    assert!(alone.iter().all(|entry| entries.contains(entry)));
    for (index, entry) in entries.iter().enumerate() {
        assert!(!(entry.is_on_a_disk() && entry.is_bind()));
        entry.storage_options();
        for parent in entry.point.ancestors().skip(1) {
            assert!(
                entries[index..].iter().all(|later| later.point != parent),
                "{entry:?} is hidden"
            );
        }
    }
});
