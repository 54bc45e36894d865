//! The systems that can be given user data.

use tinplate_disk::{Volume, system};

/// An installed system, with the volume that its configuration goes to.
pub enum System {
    /// Any distribution that has cloud-init.
    CloudInit(Box<system::System>),
    Flatcar {
        oem: Volume,
    },
    /// Its configuration goes to a partition of its own, which may not exist yet.
    Talos,
    Bottlerocket {
        private: Volume,
    },
}

impl System {
    /// Its name, for messages.
    pub fn name(&self) -> &'static str {
        match self {
            Self::CloudInit(_) => "cloud-init",
            Self::Flatcar { .. } => "Flatcar",
            Self::Talos => "Talos",
            Self::Bottlerocket { .. } => "Bottlerocket",
        }
    }
}
