//! Systems that a kexec would harm or could not start.

use std::os::unix::fs::FileExt;

use tinplate_disk::{Volume, bytes_at};

use crate::BootDisk;

const META_COPY_LEN: usize = 256 << 10;
const META_MAGIC: u32 = 0x5a4b_3c2d;
const META_LOADER_TAG: u32 = 0x11;

/// Why the system on `disk` should start through the firmware, if it should.
pub fn find(disk: &BootDisk, uefi: bool, arm64: bool) -> Option<&'static str> {
    let named = |wanted: &str| disk.volumes().find(|volume| volume.name() == wanted);
    let talos_meta = named("META").filter(|_| named("EFI").is_some());
    if disk.volumes().any(|volume| volume.name().starts_with("BOTTLEROCKET-")) {
        Some("Bottlerocket's own GRUB chooses its partitions and builds its dm-verity arguments")
    } else if named("USR-A").and(named("OEM")).is_some() {
        Some("Flatcar's own GRUB chooses its /usr and starts Ignition on the first boot")
    } else if arm64 && talos_meta.is_some() {
        Some("Talos does not start reliably by kexec on arm64")
    } else if uefi && talos_meta.is_some_and(is_dual_boot) {
        Some(
            "this dual-boot Talos image would delete its EFI partition, and the machine would not \
             survive a power cycle",
        )
    } else {
        None
    }
}

/// Talos reads META's second copy if the first is damaged, so either one counts.
fn is_dual_boot(meta: &Volume) -> bool {
    let mut copies = vec![0; 2 * META_COPY_LEN];
    let read = std::fs::File::open(&meta.device)
        .and_then(|file| file.read_exact_at(&mut copies, meta.range.start));
    read.is_ok()
        && copies
            .chunks(META_COPY_LEN)
            .any(|copy| meta_value(copy, META_LOADER_TAG) == Some(b"dual-boot"))
}

/// One record of a META copy: a magic number, then tags with lengths and values, ended by tag 0.
fn meta_value(copy: &[u8], wanted: u32) -> Option<&[u8]> {
    let word = |at| bytes_at(copy, at).map(u32::from_be_bytes);
    (word(0)? == META_MAGIC).then_some(())?;
    let mut at = 4;
    loop {
        let (tag, len) = (word(at).filter(|tag| *tag != 0)?, word(at + 4)? as usize);
        if tag == wanted {
            return copy.get(at + 8..at + 8 + len);
        }
        at += 8 + len;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::fixture;

    #[test]
    fn systems_are_known_by_their_partitions() {
        let hazard = |names: [&str; 2], arm64| {
            let (mut disk, _top) = fixture::disk(&[("1/a", ""), ("2/a", "")]);
            fixture::name_partitions(&mut disk, &names);
            find(&disk, true, arm64).map(|why| why.split([' ', '\'']).next().unwrap())
        };
        assert_eq!(hazard(["EFI-SYSTEM", "BOTTLEROCKET-BOOT-A"], false), Some("Bottlerocket"));
        assert_eq!(hazard(["USR-A", "OEM"], false), Some("Flatcar"));
        assert_eq!(hazard(["EFI", "META"], true), Some("Talos"));
        assert_eq!(hazard(["EFI", "META"], false), None);
        assert_eq!(hazard(["EFI", "root"], true), None);
    }

    #[test]
    fn a_meta_record_is_found_after_others() {
        let copy =
            b"\x5a\x4b\x3c\x2d\0\0\0\x0a\0\0\0\x03net\0\0\0\x11\0\0\0\x09dual-boot\0\0\0\0\0\0\0\0";
        assert_eq!(meta_value(copy, 0x11), Some(&b"dual-boot"[..]));
        assert_eq!(
            [meta_value(copy, 0x12), meta_value(&copy[..25], 0x11), meta_value(&copy[1..], 0x11)],
            [None; 3]
        );
    }
}
