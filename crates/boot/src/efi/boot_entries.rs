//! The firmware's boot menu: the `Boot####` entries, `BootOrder` and `BootNext`.

use std::collections::BTreeMap;
use std::io;

use anyhow::Context;

use super::load_option;
use super::variables::{Variables, Vendor};

/// The name of the variable that holds the entry `number`.
pub fn variable_name(number: u16) -> String {
    format!("Boot{number:04X}")
}

/// Stores the load option `option` as an entry, and has it boot next. Gives the entry's number.
pub fn set_next_boot(variables: &Variables, option: &[u8]) -> anyhow::Result<u16> {
    let entries = read_entries(variables)?;
    let old_order = read_numbers(variables, "BootOrder");
    let ours = choose_number(&entries, &old_order).context("no entry number is free")?;

    // Whatever started this installer counts as the network, be it a BMC's virtual CD.
    let current = read_numbers(variables, "BootCurrent");
    let can_provision = |number| {
        current.contains(&number)
            || entries.get(&number).is_some_and(|entry| load_option::is_network(entry))
    };
    let new_order = load_option::place(&old_order, ours, can_provision);

    // The entry is written first, so that the other two never name one that does not exist.
    variables.set(Vendor::Global, &variable_name(ours), option)?;
    write_numbers(variables, "BootOrder", &new_order)?;
    write_numbers(variables, "BootNext", &[ours])?;
    Ok(ours)
}

/// Each entry's load option, by the entry's number.
fn read_entries(variables: &Variables) -> io::Result<BTreeMap<u16, Vec<u8>>> {
    let mut entries = BTreeMap::new();
    for name in variables.names(Vendor::Global)? {
        if let Some(digits) = name.strip_prefix("Boot")
            && let Ok(number) = u16::from_str_radix(digits, 16)
            && let Some(option) = variables.get(Vendor::Global, &name)
        {
            entries.insert(number, option);
        }
    }
    Ok(entries)
}

/// The number of the entry from an earlier run, or else the lowest that nothing uses.
fn choose_number(entries: &BTreeMap<u16, Vec<u8>>, order: &[u16]) -> Option<u16> {
    for (number, option) in entries {
        if load_option::is_ours(option) {
            return Some(*number);
        }
    }
    (0..u16::MAX).find(|number| !entries.contains_key(number) && !order.contains(number))
}

/// The entry numbers in the variable `name`; none if it does not exist.
fn read_numbers(variables: &Variables, name: &str) -> Vec<u16> {
    let value = variables.get(Vendor::Global, name).unwrap_or_default();
    let (pairs, _odd_byte) = value.as_chunks();
    pairs.iter().map(|pair| u16::from_le_bytes(*pair)).collect()
}

fn write_numbers(variables: &Variables, name: &str, numbers: &[u16]) -> anyhow::Result<()> {
    let value: Vec<u8> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
    variables.set(Vendor::Global, name, &value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_runs_keep_one_entry_behind_the_installers() {
        let directory = tempfile::tempdir().unwrap();
        let variables = Variables::in_directory(directory.path());
        variables.set(Vendor::Global, "Boot0000", &[0; 9]).unwrap();
        variables.set(Vendor::Global, "Boot0002", &[0; 9]).unwrap();
        variables.set(Vendor::Global, "BootOrder", &[2, 0, 0, 0]).unwrap();
        variables.set(Vendor::Global, "BootCurrent", &[2, 0]).unwrap();

        for run in [1, 2] {
            let option = [&[0; 6][..], b"t\0i\0n\0p\0l\0a\0t\0e\0\0\0", &[run]].concat();
            assert_eq!(set_next_boot(&variables, &option).unwrap(), 1);
            assert_eq!(read_numbers(&variables, "BootOrder"), [2, 1, 0]);
            assert_eq!(read_numbers(&variables, "BootNext"), [1]);
            assert_eq!(variables.get(Vendor::Global, "Boot0001"), Some(option));
        }
    }
}
