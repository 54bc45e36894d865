//! The firmware's variables.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use anyhow::Context;
use tinplate_disk::Root;

use super::load_option;

/// How the file name of a variable that the UEFI specification defines ends.
const GLOBAL: &str = "-8be4df61-93ca-11d2-aa0d-00e098032b8c";
/// The same for Secure Boot's lists of what may run.
pub const SIGNATURE_DATABASE: &str = "-d719b2cb-3d3a-4596-a3bc-dad00e67656f";
/// The same for shim's variables.
pub const SHIM: &str = "-605dab50-e046-4300-abb6-3dd810dd8b23";
/// Non-volatile, and visible both to the firmware and at run time.
const ATTRIBUTES: [u8; 4] = [7, 0, 0, 0];

/// A mounted efivarfs.
pub struct Variables(pub(super) Root);

impl Variables {
    pub fn mount() -> anyhow::Result<Self> {
        Root::mount_virtual("efivarfs").map(Self)
    }

    /// The value of a variable that the UEFI specification defines.
    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        self.get_from(GLOBAL, name)
    }

    /// The value of a variable of `vendor`, such as [`SHIM`].
    pub fn get_from(&self, vendor: &str, name: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.file(format!("{name}{vendor}")).ok()?.read_to_end(&mut bytes).ok()?;
        bytes.get(ATTRIBUTES.len()..).map(Into::into)
    }

    fn numbers(&self, name: &str) -> Vec<u16> {
        self.get(name)
            .unwrap_or_default()
            .as_chunks()
            .0
            .iter()
            .map(|it| u16::from_le_bytes(*it))
            .collect()
    }

    /// The firmware's flash wears, so an equal value is not written again.
    fn set(&self, name: &str, value: &[u8]) -> anyhow::Result<()> {
        if self.get(name).as_deref() != Some(value) {
            let file = self.0.create(format!("{name}{GLOBAL}"));
            file.and_then(|mut file| file.write_all(&[&ATTRIBUTES, value].concat()))
                .context(name.to_owned())?;
        }
        anyhow::ensure!(
            self.get(name).as_deref() == Some(value),
            "the firmware did not keep {name}"
        );
        Ok(())
    }

    /// Stores `entry` and has it boot next. Gives its number.
    pub fn boot_next(&self, entry: &[u8]) -> anyhow::Result<u16> {
        let read = |file: &String| {
            let name = file.strip_suffix(GLOBAL)?;
            Some((u16::from_str_radix(name.strip_prefix("Boot")?, 16).ok()?, self.get(name)?))
        };
        let entries: BTreeMap<_, _> = self.0.list("/")?.iter().filter_map(read).collect();
        let order = self.numbers("BootOrder");
        let earlier = entries
            .iter()
            .find(|(_, entry)| load_option::is_ours(entry))
            .map(|(number, _)| *number);
        let free = || {
            (0..u16::MAX).find(|number| !entries.contains_key(number) && !order.contains(number))
        };
        let ours = earlier.or_else(free).context("no entry number is free")?;

        // Whatever started this installer counts as the network, be it a BMC's virtual CD.
        let current = self.numbers("BootCurrent");
        let provisions = |number| {
            current.contains(&number)
                || entries.get(&number).is_some_and(|it| load_option::is_network(it))
        };
        let order = load_option::place(&order, ours, provisions);
        self.set(&format!("Boot{ours:04X}"), entry)?;
        self.set(
            "BootOrder",
            &order.iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>(),
        )?;
        self.set("BootNext", &ours.to_le_bytes()).map(|()| ours)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_runs_keep_one_entry_behind_the_installers() {
        let directory = tempfile::tempdir().unwrap();
        let variables = Variables(Root::open(directory.path()).unwrap());
        for (name, value) in [
            ("Boot0000", &[0; 9][..]),
            ("Boot0002", &[0; 9]),
            ("BootOrder", &[2, 0, 0, 0]),
            ("BootCurrent", &[2, 0]),
        ] {
            variables.set(name, value).unwrap();
        }
        for image in [1, 2] {
            let entry = [&[0; 6][..], b"t\0i\0n\0p\0l\0a\0t\0e\0\0\0", &[image]].concat();
            assert_eq!(variables.boot_next(&entry).unwrap(), 1);
            assert_eq!(
                (variables.numbers("BootOrder"), variables.numbers("BootNext")),
                (vec![2, 1, 0], vec![1])
            );
            assert_eq!(variables.get("Boot0001"), Some(entry));
        }
    }
}
