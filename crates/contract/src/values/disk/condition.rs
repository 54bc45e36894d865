//! One condition of a disk rule, such as `type=ssd` or `size>=200G`.

use std::cmp::Ordering;
use std::fmt;

use super::size::DiskSize;

/// Something that a disk must be or have. Imaging changes none of these, so every step of a
/// workflow gets the same answer.
#[derive(Clone, Debug, PartialEq)]
pub enum DiskCondition {
    /// A property matches this text, in which `*` stands for anything.
    Text(TextProperty, String),
    /// The size compares so with this one.
    Size(Comparison, DiskSize),
    /// `type=…`
    Type(DiskType),
    /// `transport=…`
    Transport(Transport),
}

impl fmt::Display for DiskCondition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(property, pattern) => write!(f, "{}={pattern}", property.word()),
            Self::Size(comparison, size) => write!(f, "size{}{size}", comparison.word()),
            Self::Type(disk_type) => write!(f, "type={}", disk_type.word()),
            Self::Transport(transport) => write!(f, "transport={}", transport.word()),
        }
    }
}

/// A value that a rule spells with one of a few words.
pub trait Keyword: Copy + 'static {
    /// Every value.
    const ALL: &'static [Self];

    /// How a rule spells it.
    fn word(self) -> &'static str;

    /// The value that `text` spells, in any case.
    fn from_word(text: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|value| value.word().eq_ignore_ascii_case(text))
    }
}

/// A property of a disk that is text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TextProperty {
    /// Its serial number.
    Serial,
    /// Its world-wide name.
    Wwn,
    /// Its model.
    Model,
    /// Its vendor.
    Vendor,
    /// Where it is plugged in.
    Path,
}

impl Keyword for TextProperty {
    const ALL: &[Self] = &[Self::Serial, Self::Wwn, Self::Model, Self::Vendor, Self::Path];

    fn word(self) -> &'static str {
        match self {
            Self::Serial => "serial",
            Self::Wwn => "wwn",
            Self::Model => "model",
            Self::Vendor => "vendor",
            Self::Path => "path",
        }
    }
}

/// The operator of a condition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    /// `<=`
    AtMost,
    /// `>=`
    AtLeast,
    /// `<`
    Less,
    /// `>`
    Greater,
    /// `=`
    Equal,
}

impl Comparison {
    /// Whether it holds for a disk whose size has this `order` to the condition's.
    pub fn holds_for(self, order: Ordering) -> bool {
        match self {
            Self::AtMost => order.is_le(),
            Self::AtLeast => order.is_ge(),
            Self::Less => order.is_lt(),
            Self::Greater => order.is_gt(),
            Self::Equal => order.is_eq(),
        }
    }
}

impl Keyword for Comparison {
    // The longer operators come first, so that `<=` is not read as `<`.
    const ALL: &[Self] = &[Self::AtMost, Self::AtLeast, Self::Less, Self::Greater, Self::Equal];

    fn word(self) -> &'static str {
        match self {
            Self::AtMost => "<=",
            Self::AtLeast => ">=",
            Self::Less => "<",
            Self::Greater => ">",
            Self::Equal => "=",
        }
    }
}

/// What a disk stores its data on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum DiskType {
    /// Flash. In a rule, this includes NVMe.
    Ssd,
    /// Platters, which the kernel assumes of a disk that does not say.
    #[default]
    Hdd,
    /// Flash behind NVMe.
    Nvme,
}

impl Keyword for DiskType {
    const ALL: &[Self] = &[Self::Ssd, Self::Hdd, Self::Nvme];

    fn word(self) -> &'static str {
        match self {
            Self::Ssd => "ssd",
            Self::Hdd => "hdd",
            Self::Nvme => "nvme",
        }
    }
}

/// How a disk is connected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    /// A SATA controller.
    Sata,
    /// A SAS controller, also with a SATA disk.
    Sas,
    /// NVMe over PCIe.
    Nvme,
    /// virtio-blk or virtio-scsi.
    Virtio,
    /// USB.
    Usb,
    /// An eMMC chip or an SD card.
    Mmc,
    /// Fibre Channel.
    Fc,
    /// iSCSI.
    Iscsi,
}

impl Keyword for Transport {
    const ALL: &[Self] = &[
        Self::Sata,
        Self::Sas,
        Self::Nvme,
        Self::Virtio,
        Self::Usb,
        Self::Mmc,
        Self::Fc,
        Self::Iscsi,
    ];

    fn word(self) -> &'static str {
        match self {
            Self::Sata => "sata",
            Self::Sas => "sas",
            Self::Nvme => "nvme",
            Self::Virtio => "virtio",
            Self::Usb => "usb",
            Self::Mmc => "mmc",
            Self::Fc => "fc",
            Self::Iscsi => "iscsi",
        }
    }
}
