//! What a file is checked against.

use std::str::FromStr;

use tinplate_tinkerbell::Hardware;

use crate::Rule;

/// What a file is checked against.
#[derive(Clone, Debug)]
pub struct Options {
    /// The machine. With the sample one, what another machine could mend is no error.
    pub hardware: Hardware,
    /// Keys of the Workflow's `hardwareMap`.
    pub hardware_map: Vec<(String, String)>,
    /// The Tinkerbell that will run the template.
    pub tinkerbell: Version,
    /// Rules that are switched off.
    pub disabled: Vec<Rule>,
}

/// A release, by its major and minor number.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Version(pub u32, pub u32);

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut numbers = text.trim_start_matches('v').split('.').map(str::parse);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major)), Some(Ok(minor))) => Ok(Self(major, minor)),
            _ => Err("write a version such as v0.25".into()),
        }
    }
}
