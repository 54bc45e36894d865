//! Whether Secure Boot would stop a disk's boot loader or kernel.
//!
//! A program passes if it has a trusted signature, or if the machine's owner has enrolled its hash.
//! Only one with neither a signature nor an enrolled hash is sure to be stopped. Whose signatures
//! count also depends on keys inside the disk's shim, so signers are not judged.

use anyhow::{Context, ensure};

use super::variables::{Variables, Vendor};
use crate::bytes::contains;
use crate::disk::{BootDisk, BootFile};
use crate::firmware::{self, Firmware};
use crate::pe::Pe;
use crate::{discover, efi_loader, kernel};

/// The section in which shim keeps its vendor's certificate, and which no other loader has.
const SHIM_SECTION: &[u8] = b".vendor_cert\0";
/// The value of a variable that is switched on.
const ON: [u8; 1] = [1];

/// What a machine with Secure Boot on lets pass without a signature.
pub struct SecureBoot {
    /// The variable `db`: the certificates and hashes that the firmware accepts, and shim too.
    firmware_list: Vec<u8>,
    /// The variable `MokListRT`: those that only shim accepts.
    shim_list: Vec<u8>,
    /// Whether `mokutil --disable-validation` has told shim to accept anything.
    is_shim_validation_off: bool,
}

/// Who checks a program before it runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verifier {
    Firmware,
    Shim,
}

impl SecureBoot {
    /// This machine's rules, if Secure Boot is on and its variables can be read.
    pub fn of_this_machine() -> Option<Self> {
        if !firmware::is_uefi() {
            return None;
        }
        // Where this fails, so does setting the boot entry, which then gives the reason.
        let variables = Variables::mount().ok()?;
        Self::read(&variables)
    }

    fn read(variables: &Variables) -> Option<Self> {
        let is_on = |vendor, name| variables.get(vendor, name).is_some_and(|value| value == ON);
        if !is_on(Vendor::Global, "SecureBoot") {
            return None;
        }
        // shim's own variables can be seen only if a shim has started this installer.
        Some(Self {
            firmware_list: variables.get(Vendor::SignatureDatabase, "db").unwrap_or_default(),
            shim_list: variables.get(Vendor::Shim, "MokListRT").unwrap_or_default(),
            is_shim_validation_off: is_on(Vendor::Shim, "MokSBStateRT"),
        })
    }

    /// Fails if a boot of `disk` through the firmware would stop at an unsigned loader or kernel.
    pub fn check(&self, disk: &BootDisk) -> anyhow::Result<()> {
        let Some(verifier) = self.check_loaders(disk)? else { return Ok(()) };
        let discovery = discover::on_whole_disk(disk, Firmware::Uefi);
        let Some(menu) = discovery.firmware_menu() else { return Ok(()) };
        if menu.is_grub() && verifier == Verifier::Firmware {
            // A GRUB that its owner has signed for use without shim may load any kernel.
            return Ok(());
        }
        let Some(default) = menu.default_linux_entry() else { return Ok(()) };
        self.check_program(disk, "kernel", &default.linux.kernel, verifier)
    }

    /// Fails if a boot through the firmware would stop at an unsigned loader. Otherwise gives who
    /// checks the kernel, if the disk has a loader.
    pub(super) fn check_loaders(&self, disk: &BootDisk) -> anyhow::Result<Option<Verifier>> {
        let Some(loader) = efi_loader::find_on_esp(disk) else { return Ok(None) };
        self.check_program(disk, "boot loader", &loader.file, Verifier::Firmware)?;

        let is_shim = contains(&read_program(disk, &loader.file)?, SHIM_SECTION);
        if !is_shim {
            return Ok(Some(Verifier::Firmware));
        }
        if let Some(second_stage) = second_stage(disk, &loader.file) {
            self.check_program(disk, "boot loader", &second_stage, Verifier::Shim)?;
        }
        Ok(Some(Verifier::Shim))
    }

    /// `role` says what `file` is, for the message.
    fn check_program(
        &self,
        disk: &BootDisk,
        role: &str,
        file: &BootFile,
        verifier: Verifier,
    ) -> anyhow::Result<()> {
        ensure!(
            self.may_pass(&read_program(disk, file)?, verifier),
            "Secure Boot is on, and the {role} {} is not signed, so the machine would refuse it; \
             use a signed image, or turn Secure Boot off",
            disk.describe(file)
        );
        Ok(())
    }

    /// False only if `verifier` is sure to stop `program`.
    fn may_pass(&self, program: &[u8], verifier: Verifier) -> bool {
        // What is no EFI program may be one that is packed, as arm64 kernels often are.
        let Some(pe) = Pe::parse(program) else { return true };
        if pe.has_secure_boot_signature() {
            return true;
        }
        if verifier == Verifier::Shim && self.is_shim_validation_off {
            return true;
        }
        let Some(hash) = pe.authenticode_hash(program) else { return false };
        // A list holds its hashes as they are, so its structure need not be read.
        let is_in = |list| contains(list, hash.as_ref());
        match verifier {
            Verifier::Firmware => is_in(&self.firmware_list),
            Verifier::Shim => is_in(&self.firmware_list) || is_in(&self.shim_list),
        }
    }
}

/// The program that `shim` starts, which is in its own directory.
fn second_stage(disk: &BootDisk, shim: &BootFile) -> Option<BootFile> {
    // SUSE has both files, and signs only the one without a suffix.
    let of_suse = shim.parent().join("grub.efi");
    let usual = shim.parent().join(&format!("grub{}.efi", efi_loader::ARCHITECTURE));
    [of_suse, usual].into_iter().find(|file| disk.is_file(file))
}

/// All of the file, since a unified kernel image is signed as a whole.
fn read_program(disk: &BootDisk, file: &BootFile) -> anyhow::Result<Vec<u8>> {
    kernel::read(disk.reader(file)?).with_context(|| format!("cannot read {}", disk.describe(file)))
}

#[cfg(test)]
mod tests {
    use tinplate_vm::secure_boot::SignedLoaders;

    use super::*;
    use crate::pe::fixture;

    /// The rules of a machine with these variables.
    fn rules(values: &[(Vendor, &str, &[u8])]) -> Option<SecureBoot> {
        let directory = tempfile::tempdir().unwrap();
        let variables = Variables::in_directory(directory.path());
        for (vendor, name, value) in values {
            variables.set(*vendor, name, value).unwrap();
        }
        SecureBoot::read(&variables)
    }

    /// The rules of a machine with Secure Boot on, and one more variable.
    fn rules_with(vendor: Vendor, name: &str, value: &[u8]) -> SecureBoot {
        rules(&[(Vendor::Global, "SecureBoot", &[1]), (vendor, name, value)]).unwrap()
    }

    fn unsigned_program() -> Vec<u8> {
        fixture::pe(&[(".text", b"code")])
    }

    /// A signature list with the hash of [`unsigned_program`], after 44 bytes of headers.
    fn list_with_its_hash() -> Vec<u8> {
        let program = unsigned_program();
        let hash = Pe::parse(&program).unwrap().authenticode_hash(&program).unwrap();
        [&[9; 44], hash.as_ref()].concat()
    }

    #[test]
    fn there_are_no_rules_unless_secure_boot_is_on() {
        assert!(rules(&[]).is_none());
        assert!(rules(&[(Vendor::Global, "SecureBoot", &[0])]).is_none());
    }

    #[test]
    fn an_unsigned_program_is_stopped() {
        let rules = rules_with(Vendor::SignatureDatabase, "db", &[9; 76]);
        assert!(!rules.may_pass(&unsigned_program(), Verifier::Firmware));
        assert!(!rules.may_pass(&unsigned_program(), Verifier::Shim));
    }

    #[test]
    fn a_hash_in_the_firmwares_list_counts_for_shim_too() {
        let rules = rules_with(Vendor::SignatureDatabase, "db", &list_with_its_hash());
        assert!(rules.may_pass(&unsigned_program(), Verifier::Firmware));
        assert!(rules.may_pass(&unsigned_program(), Verifier::Shim));
    }

    #[test]
    fn shims_own_exceptions_do_not_count_for_the_firmware() {
        let enrolled = rules_with(Vendor::Shim, "MokListRT", &list_with_its_hash());
        let validation_off = rules_with(Vendor::Shim, "MokSBStateRT", &[1]);
        for rules in [enrolled, validation_off] {
            assert!(!rules.may_pass(&unsigned_program(), Verifier::Firmware));
            assert!(rules.may_pass(&unsigned_program(), Verifier::Shim));
        }
    }

    /// A signature holds the hash that its signer computed.
    #[test]
    #[ignore = "needs Debian's packages; run `cargo xtask test`"]
    fn the_hash_of_a_program_is_the_one_that_debian_and_microsoft_signed() {
        let loaders = SignedLoaders::prepare().unwrap();
        for (path, is_shim) in [(loaders.shim, true), (loaders.grub, false)] {
            let program = std::fs::read(&path).unwrap();
            let pe = Pe::parse(&program).unwrap();
            let hash = pe.authenticode_hash(&program).unwrap();
            assert!(pe.has_secure_boot_signature(), "{path:?}");
            assert!(contains(&program, hash.as_ref()), "{path:?}");
            assert_eq!(contains(&program, SHIM_SECTION), is_shim, "{path:?}");
        }
    }
}
