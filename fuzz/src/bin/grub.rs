//! Arguments to add, a grubenv and a grub.cfg.
#![no_main]

use tinplate_fuzz::boot::{Firmware, check_edit};
use tinplate_fuzz::fields;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [extra, environment, script] = fields(input);
    let files = [("1/grub/grub.cfg", script), ("1/grub/grubenv", environment), ("1/k", b"kernel")];
    check_edit(&files, extra, Firmware::Bios);
});
