//! Whether Secure Boot would stop a disk's boot loader or kernel.
//!
//! A program passes if it has a trusted signature, or if the machine's owner has enrolled its hash.
//! Only one with neither a signature nor an enrolled hash is sure to be stopped. Whose signatures
//! count also depends on keys inside the disk's shim, so signers are not judged.

use anyhow::{Context, ensure};

use super::variables::{SHIM, SIGNATURE_DATABASE, Variables};
use super::{SECOND_STAGES, firmware_loader};
use crate::menu::Menu;
use crate::pe::Pe;
use crate::{BootDisk, BootFile, discover, kernel};

/// The section in which shim keeps its vendor's certificate, and which no other loader has.
const SHIM_SECTION: &[u8] = b".vendor_cert\0";

/// What a machine with Secure Boot on lets pass without a signature.
pub struct SecureBoot {
    /// The variable `db`: the certificates and hashes that the firmware accepts, and shim too.
    firmware_list: Vec<u8>,
    /// The variable `MokListRT`: those that only shim accepts.
    shim_list: Vec<u8>,
    /// Whether `mokutil --disable-validation` has told shim to accept anything.
    is_shim_lenient: bool,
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
        if !crate::is_uefi() {
            return None;
        }
        // Where this fails, so does setting the boot entry, which then gives the reason.
        Self::read(&Variables::mount().ok()?)
    }

    fn read(variables: &Variables) -> Option<Self> {
        if variables.get("SecureBoot")? != [1] {
            return None;
        }
        // shim's own variables can be seen only if a shim has started this installer.
        Some(Self {
            firmware_list: variables.get_from(SIGNATURE_DATABASE, "db").unwrap_or_default(),
            shim_list: variables.get_from(SHIM, "MokListRT").unwrap_or_default(),
            is_shim_lenient: variables.get_from(SHIM, "MokSBStateRT") == Some(vec![1]),
        })
    }

    /// Fails if a boot of `disk` through the firmware would stop at an unsigned loader or kernel.
    pub fn check(&self, disk: &BootDisk) -> anyhow::Result<()> {
        let Some(verifier) = self.check_loaders(disk)? else { return Ok(()) };
        let found = discover::for_firmware(disk, true);
        // A GRUB that its owner has signed for use without shim may load any kernel.
        let menu = found.firmware_menu().filter(|menu| verifier == Verifier::Shim || !menu.is_grub);
        let Some((_, linux)) = menu.and_then(Menu::unattended_entry) else { return Ok(()) };
        self.check_program(disk, "kernel", &linux.kernel, verifier)
    }

    /// The same without the kernel, which only the loader's config can name. Gives who checks the
    /// kernel, if the disk has a loader.
    pub(super) fn check_loaders(&self, disk: &BootDisk) -> anyhow::Result<Option<Verifier>> {
        let Some((_, loader)) = firmware_loader(disk) else { return Ok(None) };
        self.check_program(disk, "boot loader", &loader, Verifier::Firmware)?;
        if !contains(&read(disk, &loader)?, SHIM_SECTION) {
            return Ok(Some(Verifier::Firmware));
        }
        let directory = BootFile::new(loader.volume, loader.directory());
        let mut second_stages = SECOND_STAGES.iter().map(|name| directory.join(name));
        if let Some(second_stage) = second_stages.find(|file| disk.exists(file)) {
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
            self.may_pass(&read(disk, file)?, verifier),
            "Secure Boot is on, and the {role} {} is not signed, so the machine would refuse it; \
             use a signed image, or turn Secure Boot off",
            disk.describe(file)
        );
        Ok(())
    }

    fn may_pass(&self, program: &[u8], verifier: Verifier) -> bool {
        let by_shim = verifier == Verifier::Shim;
        // What is no EFI program may be one that is packed, as arm64 kernels often are.
        let Some(pe) = Pe::parse(program) else { return true };
        if pe.has_signature() || by_shim && self.is_shim_lenient {
            return true;
        }
        // A list holds its hashes as they are, so its structure need not be read.
        let Some(hash) = pe.authenticode_hash(program) else { return false };
        let hash = hash.as_ref();
        contains(&self.firmware_list, hash) || by_shim && contains(&self.shim_list, hash)
    }
}

/// All of the file, since a unified kernel image is signed as a whole.
fn read(disk: &BootDisk, file: &BootFile) -> anyhow::Result<Vec<u8>> {
    kernel::read(disk.reader(file)?).with_context(|| format!("cannot read {}", disk.describe(file)))
}

fn contains(bytes: &[u8], wanted: &[u8]) -> bool {
    bytes.windows(wanted.len()).any(|window| window == wanted)
}

#[cfg(test)]
mod tests {
    use tinplate_disk::Root;
    use tinplate_vm::secure_boot::SignedLoaders;

    use super::*;
    use crate::pe::fixture;

    /// The rules of a machine with these variables, each by its whole file name.
    fn machine(variables: &[(&str, &[u8])]) -> Option<SecureBoot> {
        let directory = tempfile::tempdir().unwrap();
        for (name, value) in variables {
            std::fs::write(directory.path().join(name), [&[6, 0, 0, 0], *value].concat()).unwrap();
        }
        SecureBoot::read(&Variables(Root::open(directory.path()).unwrap()))
    }

    #[test]
    fn an_unsigned_program_passes_only_where_its_owner_has_allowed_that() {
        const STATE: &str = "SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
        let program = fixture::pe(&[(".text", b"code")]);
        let hash = Pe::parse(&program).unwrap().authenticode_hash(&program).unwrap();
        let list = [&[9; 44], hash.as_ref()].concat();
        let verdicts = |name: String, value: &[u8]| {
            let rules = machine(&[(STATE, &[1]), (&name, value)]).unwrap();
            [Verifier::Firmware, Verifier::Shim].map(|verifier| rules.may_pass(&program, verifier))
        };
        assert_eq!(verdicts(format!("db{SIGNATURE_DATABASE}"), &[9; 76]), [false, false]);
        assert_eq!(verdicts(format!("db{SIGNATURE_DATABASE}"), &list), [true, true]);
        assert_eq!(verdicts(format!("MokListRT{SHIM}"), &list), [false, true]);
        assert_eq!(verdicts(format!("MokSBStateRT{SHIM}"), &[1]), [false, true]);
        assert!(machine(&[(STATE, &[0])]).is_none() && machine(&[]).is_none());
    }

    /// A signature holds the hash that its signer computed.
    #[test]
    #[ignore = "needs Debian's packages; run `cargo xtask test`"]
    fn the_hash_of_a_program_is_the_one_that_debian_and_microsoft_signed() {
        let loaders = SignedLoaders::prepare().unwrap();
        for (path, is_shim) in [(loaders.shim, true), (loaders.grub, false)] {
            let program = std::fs::read(&path).unwrap();
            let pe = Pe::parse(&program).unwrap();
            assert!(pe.has_signature(), "{path:?}");
            assert!(
                contains(&program, pe.authenticode_hash(&program).unwrap().as_ref()),
                "{path:?}"
            );
            assert_eq!(contains(&program, SHIM_SECTION), is_shim, "{path:?}");
        }
    }
}
