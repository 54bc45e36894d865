//! The `length key=value` records of a pax extended header.

use std::io;

use tinplate_codec::damaged;

/// Each takes far more memory than its few bytes. The oldest sparse format has two for each extent.
const MAX_RECORDS: usize = 1 << 19;

#[derive(Clone)]
struct Record {
    key: Vec<u8>,
    value: Vec<u8>,
}

/// Pax records in the order given. Of two with the same key, the later counts.
#[derive(Clone, Default)]
pub struct PaxRecords(Vec<Record>);

impl PaxRecords {
    /// Adds the records in `data`, which may be padded with NULs.
    pub(super) fn parse(&mut self, mut data: &[u8]) -> io::Result<()> {
        while data.first().is_some_and(|byte| *byte != 0) {
            let record =
                take_record(&mut data).ok_or_else(|| damaged("tar", "a bad pax record"))?;
            self.push(record)?;
        }
        Ok(())
    }

    /// Adds a record that an older kind of header stands for.
    pub(super) fn set(&mut self, key: &str, value: &[u8]) -> io::Result<()> {
        self.push(Record { key: key.into(), value: value.into() })
    }

    fn push(&mut self, record: Record) -> io::Result<()> {
        if self.0.len() == MAX_RECORDS {
            return Err(damaged("tar", "a member has over half a million pax records"));
        }
        self.0.push(record);
        Ok(())
    }

    /// The length of all the `key=value` pairs together.
    pub(super) fn byte_len(&self) -> u64 {
        self.0.iter().map(|record| (record.key.len() + 1 + record.value.len()) as u64).sum()
    }

    /// The value of `key`. An empty value cancels an earlier one.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        let record = self.0.iter().rfind(|record| record.key == key.as_bytes())?;
        (!record.value.is_empty()).then_some(&record.value)
    }

    /// The value of `key`, which must be a decimal number if it is there.
    pub fn number(&self, key: &str) -> io::Result<Option<u64>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let number = parse_decimal(value).ok_or_else(|| damaged("tar", format!("a bad {key}")))?;
        Ok(Some(number))
    }

    /// The keys that start with `prefix`, without it, each with its value.
    pub fn with_prefix(&self, prefix: &str) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.iter().filter_map(move |record| {
            let rest = record.key.strip_prefix(prefix.as_bytes())?;
            Some((rest, &record.value[..]))
        })
    }
}

/// Takes the first record off `data`. A record starts with its own length, digits included,
/// so its value may hold any bytes.
fn take_record(data: &mut &[u8]) -> Option<Record> {
    let space = data.iter().position(|byte| *byte == b' ')?;
    let record_len = parse_decimal(&data[..space])? as usize;
    let record = data.split_off(..record_len)?;
    let pair = record.get(space + 1..)?.strip_suffix(b"\n")?;
    let equals = pair.iter().position(|byte| *byte == b'=')?;
    Some(Record { key: pair[..equals].to_vec(), value: pair[equals + 1..].to_vec() })
}

pub(super) fn parse_decimal(digits: &[u8]) -> Option<u64> {
    std::str::from_utf8(digits).ok()?.parse().ok()
}
