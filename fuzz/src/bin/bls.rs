//! Arguments to add, a loader's config and two entries, for systemd-boot and for GRUB.
#![no_main]

use tinplate_fuzz::boot::{Firmware, check_edit};
use tinplate_fuzz::fields;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [extra, config, new, old] = fields(input);
    let mut files = vec![
        ("1/loader/entries/os-10.conf", new),
        ("1/loader/entries/os-9.conf", old),
        ("1/loader/loader.conf", config),
        ("1/k", b"kernel"),
    ];
    check_edit(&files, extra, Firmware::Uefi);

    // GRUB reads the same entries through `blscfg`, and takes the config for its environment.
    files.push(("1/grub/grub.cfg", b"load_env; set default=$saved_entry; blscfg"));
    files.push(("1/grub/grubenv", config));
    check_edit(&files, extra, Firmware::Bios);
});
