//! NVMe's Format command, with a secure erase. Names in capitals are the specification's.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use tinplate_action::Advise;
use tinplate_disk::inventory::{self, BlockDevice};

use crate::ioctl::{self, IDENTIFY_LEN};

// The data structures of Identify.
const CNS_NAMESPACE: u32 = 0x00;
const CNS_CONTROLLER: u32 = 0x01;
const CNS_ACTIVE_NAMESPACES: u32 = 0x02;
const CNS_ALLOCATED_NAMESPACES: u32 = 0x10;

// Fields of the controller's structure, and their bits.
const OACS_AT: usize = 256;
const OACS_FORMAT: u8 = 1 << 1;
const OACS_NAMESPACE_MANAGEMENT: u8 = 1 << 3;
const NN_AT: usize = 516;
const FNA_AT: usize = 524;
const FNA_FORMATS_ALL: u8 = 1 << 0;
const FNA_ERASES_ALL: u8 = 1 << 1;
const FNA_CRYPTOGRAPHIC_ERASE: u8 = 1 << 2;

// Fields of a namespace's structure.
const FLBAS_AT: usize = 26;
const DPS_AT: usize = 29;

/// The kernel resets the controller when this runs out, so the action's own timeout should come first.
const TIMEOUT: Duration = Duration::from_secs(24 * 3600);

const USE_ZERO: &str = "use METHOD=zero for it";

type IdentifyData = [u8; IDENTIFY_LEN];

/// What the drive destroys. The values are those of the command's SES field.
#[derive(Clone, Copy, Debug, PartialEq)]
enum SecureErase {
    UserData = 1,
    /// The key with which it has encrypted the data.
    Cryptographic = 2,
}

/// A Format command that erases one namespace, and changes nothing else.
#[derive(Debug, PartialEq)]
pub struct Format {
    namespace: u32,
    erase: SecureErase,
    dword_10: u32,
}

impl Format {
    /// Asks the drive what it can do, and fails unless it can erase just `path`. Changes nothing.
    pub fn prepare(path: &Path) -> anyhow::Result<Self> {
        let name = path.display();
        // Another driver could take the same ioctl numbers for something else.
        let device = BlockDevice::of(path).filter(|device| device.name().starts_with("nvme"));
        let Some(device) = device else {
            bail!("{name} is not an NVMe disk, so it has no secure erase to ask for; {USE_ZERO}");
        };
        ensure!(
            device.partition_number().is_none(),
            "{name} is a partition, and a format takes the whole disk; name the disk, or {USE_ZERO}"
        );
        let disk = File::open(path).with_context(|| format!("cannot open {name}"))?;
        let namespace =
            ioctl::namespace_id(&disk).with_context(|| format!("cannot query {name}"))?;
        let identify = |structure, namespace| {
            ioctl::identify(&disk, structure, namespace)
                .context("Identify failed")
                .advise("the action needs a privileged container")
        };
        Self::decide(namespace, identify).with_context(|| format!("cannot format {name}"))
    }

    /// `identify` fetches a data structure by its CNS value and a namespace's ID.
    fn decide(
        namespace: u32,
        identify: impl Fn(u32, u32) -> anyhow::Result<IdentifyData>,
    ) -> anyhow::Result<Self> {
        let controller = identify(CNS_CONTROLLER, 0)?;
        ensure!(
            controller[OACS_AT] & OACS_FORMAT != 0,
            "the drive has no Format command; {USE_ZERO}"
        );
        let has_room_for_others = !controller[NN_AT..].starts_with(&1_u32.to_le_bytes());
        if controller[FNA_AT] & (FNA_FORMATS_ALL | FNA_ERASES_ALL) != 0 && has_room_for_others {
            // Only the list of allocated namespaces has those that are detached from this controller.
            let can_detach = controller[OACS_AT] & OACS_NAMESPACE_MANAGEMENT != 0;
            let list = if can_detach { CNS_ALLOCATED_NAMESPACES } else { CNS_ACTIVE_NAMESPACES };
            let mut others = namespace_ids(&identify(list, 0)?);
            others.retain(|other| *other != namespace);
            ensure!(
                others.is_empty(),
                "the drive would erase its other namespaces too ({}); {USE_ZERO}",
                inventory::list(&others)
            );
        }
        let erase = match controller[FNA_AT] & FNA_CRYPTOGRAPHIC_ERASE {
            0 => SecureErase::UserData,
            _ => SecureErase::Cryptographic,
        };
        let dword_10 = current_format(&identify(CNS_NAMESPACE, namespace)?) | (erase as u32) << 9;
        Ok(Self { namespace, erase, dword_10 })
    }

    /// The kind of secure erase, for the log.
    pub fn erase_name(&self) -> &'static str {
        match self.erase {
            SecureErase::UserData => "user data erase",
            SecureErase::Cryptographic => "cryptographic erase",
        }
    }

    /// Erases the disk for which this was prepared. Once the drive has begun, nothing can stop it.
    pub fn run(&self, path: &Path) -> anyhow::Result<()> {
        let disk = File::open(path).context("cannot open it")?;
        ioctl::format(&disk, self.namespace, self.dword_10, TIMEOUT)
            .context("the format failed")
            .advise(format_args!("firmware may have locked the drive; unlock it, or {USE_ZERO}"))
    }
}

/// A list of namespaces ends at the first zero.
fn namespace_ids(list: &IdentifyData) -> Vec<u32> {
    let (ids, _) = list.as_chunks();
    ids.iter().copied().map(u32::from_le_bytes).take_while(|id| *id != 0).collect()
}

/// The bits of Format's dword 10 that ask for the sector size, metadata and protection that
/// `namespace` has now. Zeros there would change them to the drive's first format.
fn current_format(namespace: &IdentifyData) -> u32 {
    let flbas = u32::from(namespace[FLBAS_AT]);
    let dps = u32::from(namespace[DPS_AT]);
    let low_index_and_metadata = flbas & 0b1_1111;
    let high_index = (flbas >> 5) & 0b11;
    let protection_type_and_place = dps & 0b1111;
    low_index_and_metadata | protection_type_and_place << 5 | high_index << 12
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a simulated drive answers to Identify. Namespace 1 is the one to erase.
    #[derive(Clone, Copy)]
    struct Drive {
        oacs: u8,
        fna: u8,
        flbas: u8,
        dps: u8,
        active: &'static [u32],
        allocated: &'static [u32],
    }

    const PLAIN: Drive =
        Drive { oacs: 0b10, fna: 0, flbas: 0, dps: 0, active: &[1], allocated: &[1] };

    fn decide(drive: Drive) -> Result<Format, String> {
        let identify = |structure, _| {
            let mut data = [0; IDENTIFY_LEN];
            match structure {
                0 => (data[26], data[29]) = (drive.flbas, drive.dps),
                1 => (data[256], data[516], data[524]) = (drive.oacs, 32, drive.fna),
                _ => {
                    let ids = if structure == 2 { drive.active } else { drive.allocated };
                    let list: Vec<_> = ids.iter().flat_map(|id| id.to_le_bytes()).collect();
                    data[..list.len()].copy_from_slice(&list);
                }
            }
            Ok(data)
        };
        Format::decide(1, identify).map_err(|error| error.to_string())
    }

    #[test]
    fn the_command_repeats_the_current_format_and_prefers_to_destroy_the_key() {
        assert_eq!(decide(PLAIN).unwrap().dword_10, 0x200);
        assert_eq!(decide(Drive { fna: 0b100, ..PLAIN }).unwrap().dword_10, 0x400);
        // Format 0x23 with its metadata inline, and protection of type 2 at the metadata's start.
        let protected = Drive { flbas: 0b101_0011, dps: 0b1010, ..PLAIN };
        assert_eq!(decide(protected).unwrap().dword_10, 0x2353);
    }

    #[test]
    fn a_drive_without_format_is_refused() {
        assert!(decide(Drive { oacs: 0b1101, ..PLAIN }).unwrap_err().contains("no Format command"));
    }

    #[test]
    fn a_format_that_takes_other_namespaces_along_is_refused() {
        let two = Drive { active: &[1, 3], allocated: &[1, 3], ..PLAIN };
        assert!(decide(two).is_ok());
        for fna in [0b01, 0b10] {
            assert!(decide(Drive { fna, ..PLAIN }).is_ok());
            assert!(decide(Drive { fna, ..two }).unwrap_err().contains("namespaces too (3)"));
            let detached = Drive { fna, oacs: 0b1010, allocated: &[1, 2], ..PLAIN };
            assert!(decide(detached).unwrap_err().contains("namespaces too (2)"));
        }
    }
}
