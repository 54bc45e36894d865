//! The `length key=value` records of a pax extended header.

use std::io;

use crate::lookahead::damaged;

/// Each takes far more memory than its few bytes. The oldest sparse format has two for each part.
const MAX_RECORDS: usize = 1 << 19;

/// In the order given. Of two with one key, the later counts.
#[derive(Clone, Default)]
pub struct Records(Vec<(Vec<u8>, Vec<u8>)>);

impl Records {
    /// Adds the records in `data`. Each starts with its own length, so values may hold anything.
    pub(super) fn read(&mut self, mut data: &[u8]) -> io::Result<()> {
        while data.first().is_some_and(|byte| *byte != 0) {
            let mut first = || {
                let digits = data.iter().position(|byte| *byte == b' ')?;
                let (record, rest) = data.split_at_checked(number(&data[..digits])? as usize)?;
                let pair = record.get(digits + 1..)?.strip_suffix(b"\n")?;
                let equals = pair.iter().position(|byte| *byte == b'=')?;
                data = rest;
                Some((&pair[..equals], &pair[equals + 1..]))
            };
            let (key, value) = first().ok_or_else(|| damaged("tar", "a bad pax record"))?;
            self.push(key, value)?;
        }
        Ok(())
    }

    pub(super) fn push(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        if self.0.len() == MAX_RECORDS {
            return Err(damaged("tar", "a member has over half a million pax records"));
        }
        self.0.push((key.into(), value.into()));
        Ok(())
    }

    pub(super) fn len(&self) -> u64 {
        self.0.iter().map(|(key, value)| (key.len() + value.len() + 1) as u64).sum()
    }

    /// An empty value cancels an earlier one.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        let (_, value) = self.0.iter().rfind(|(known, _)| known == key.as_bytes())?;
        Some(&value[..]).filter(|value| !value.is_empty())
    }

    pub fn number(&self, key: &str) -> io::Result<Option<u64>> {
        let parse = |value| number(value).ok_or_else(|| damaged("tar", format!("a bad {key}")));
        self.get(key).map(parse).transpose()
    }

    /// Those whose keys start with `prefix`, without it.
    pub fn under(&self, prefix: &str) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.iter().filter_map(move |(key, value)| {
            Some((key.strip_prefix(prefix.as_bytes())?, &value[..]))
        })
    }
}

pub(super) fn number(digits: &[u8]) -> Option<u64> {
    std::str::from_utf8(digits).ok()?.parse().ok()
}
