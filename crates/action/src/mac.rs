#![allow(deprecated)]

use std::fmt;
use std::str::FromStr;

use crate::MacAddress;

/// A MAC address as its bytes.
#[deprecated(note = "use MacAddress")]
#[derive(Clone, Debug, PartialEq)]
pub struct Mac(pub Vec<u8>);

impl From<MacAddress> for Mac {
    fn from(address: MacAddress) -> Self {
        Self(address.as_bytes().to_vec())
    }
}

impl FromStr for Mac {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<MacAddress>().map(Self::from)
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pairs: Vec<_> = self.0.iter().map(|byte| format!("{byte:02x}")).collect();
        f.write_str(&pairs.join(":"))
    }
}
