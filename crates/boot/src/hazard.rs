//! Systems that a kexec would harm or could not start.

use crate::{BootDisk, meta};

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
    } else if uefi && talos_meta.is_some_and(meta::is_dual_boot) {
        Some(
            "this dual-boot Talos image would delete its EFI partition, and the machine would not \
             survive a power cycle",
        )
    } else {
        None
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
}
