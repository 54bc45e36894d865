//! The address of a network card.

use std::fmt;
use std::str::FromStr;

/// A MAC address, written with colons, dashes, dots or nothing, and shown in lower case with colons.
#[derive(Clone, Debug, PartialEq)]
pub struct Mac(pub Vec<u8>);

impl FromStr for Mac {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.chars().filter(|c| !":-.".contains(*c)).map(|c| c.to_digit(16));
        let digits: Option<Vec<_>> = digits.collect();
        let digits = digits.filter(|digits| digits.len() == 12);
        let digits = digits.ok_or_else(|| format!("{text:?} is not a MAC address"))?;
        Ok(Self(digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect()))
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_comes_to_one() {
        for text in ["52-54-00-AB-cd-56", "5254.00ab.cd56", "525400abcd56"] {
            assert_eq!(text.parse::<Mac>().unwrap().to_string(), "52:54:00:ab:cd:56");
        }
        assert!(
            ["52:54:00:ab:cd", "52:54:00:ab:cd:5g"].iter().all(|it| it.parse::<Mac>().is_err())
        );
    }
}
