//! A partition, as either kind of table describes it.

use std::ops::Range;

use uuid::{Uuid, uuid};

/// The GPT type of an EFI system partition.
pub const ESP_TYPE: Uuid = uuid!("c12a7328-f81f-11d2-ba4b-00a0c93ec93b");

/// One entry of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The number that the kernel gives it.
    pub number: u32,
    /// The bytes of the disk that it covers.
    pub range: Range<u64>,
    /// The GPT name, or empty.
    pub name: String,
    /// The GPT type. An MBR's EFI system partition has [`ESP_TYPE`], and its others nil.
    pub type_guid: Uuid,
    /// Its `PARTUUID`, in lower case.
    pub uuid: String,
}
