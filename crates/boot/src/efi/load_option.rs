//! The content of `Boot####` and `BootOrder`.

use tinplate_disk::bytes_at;
use tinplate_disk::table::Partition;
use uuid::Uuid;

/// By this, a later run knows the entry as ours.
const DESCRIPTION: &str = "tinplate";
const ACTIVE: u32 = 1;

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes).collect()
}

/// An entry that starts the program at `path` on `partition`, whichever disk that is on.
pub fn encode(partition: &Partition, sector_size: u64, path: &str) -> Vec<u8> {
    // The partition's signature, then the table's format and the signature's kind.
    let (signature, kind) = match Uuid::try_parse(&partition.uuid) {
        Ok(guid) => (guid.to_bytes_le(), [2, 2]),
        Err(_) => {
            let disk_id =
                partition.uuid.split('-').next().and_then(|id| u128::from_str_radix(id, 16).ok());
            (disk_id.unwrap_or(0).to_le_bytes(), [1, 1])
        }
    };
    let range = &partition.range;
    let [start, len] =
        [range.start, range.end - range.start].map(|bytes| (bytes / sector_size).to_le_bytes());
    let drive = [&partition.number.to_le_bytes()[..], &start, &len, &signature, &kind].concat();
    let node =
        |kind: [u8; 2], data: &[u8]| [&kind, &(data.len() as u16 + 4).to_le_bytes(), data].concat();
    let nodes = [
        node([4, 1], &drive),
        node([4, 4], &utf16(&path.replace('/', "\\"))),
        node([0x7f, 0xff], &[]),
    ]
    .concat();
    [&ACTIVE.to_le_bytes()[..], &(nodes.len() as u16).to_le_bytes(), &utf16(DESCRIPTION), &nodes]
        .concat()
}

pub fn is_ours(entry: &[u8]) -> bool {
    entry.get(6..).is_some_and(|rest| rest.starts_with(&utf16(DESCRIPTION)))
}

/// Whether it boots from the network, by its device path or else by what the vendor calls it.
pub fn is_network(entry: &[u8]) -> bool {
    let units = entry
        .get(6..)
        .unwrap_or_default()
        .as_chunks()
        .0
        .iter()
        .map(|unit| u16::from_le_bytes(*unit));
    let description: Vec<_> = units.take_while(|unit| *unit != 0).collect();
    let mut at = 8 + 2 * description.len();
    while let Some([kind, subtype, len @ ..]) =
        bytes_at::<4>(entry, at).filter(|node| node[0] != 0x7f)
    {
        // A MAC, IPv4, IPv6 or URI node.
        if matches!((kind, subtype), (3, 11..=13 | 24)) {
            return true;
        }
        at += usize::from(u16::from_le_bytes(len)).max(4);
    }
    let description = String::from_utf16_lossy(&description).to_lowercase();
    ["pxe", "network", "http"].iter().any(|word| description.contains(word))
}

/// `order` with `ours` just behind the last entry that can provision the machine, or at the end.
pub fn place(order: &[u16], ours: u16, provisions: impl Fn(u16) -> bool) -> Vec<u16> {
    let mut order: Vec<_> = order.iter().copied().filter(|number| *number != ours).collect();
    let at =
        order.iter().rposition(|number| provisions(*number)).map_or(order.len(), |last| last + 1);
    order.insert(at, ours);
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_entry_goes_behind_the_network_and_before_old_disks() {
        let is_network = |number| number == 1 || number == 3;
        assert_eq!(place(&[9, 1, 2, 3, 4], 9, is_network), [1, 2, 3, 9, 4]);
        assert_eq!(place(&[1, 2, 3, 9, 4], 9, is_network), [1, 2, 3, 9, 4]);
        assert_eq!(place(&[2, 4], 9, is_network), [2, 4, 9]);
    }

    #[test]
    fn entries_are_told_apart() {
        let (name, uuid) = (String::new(), "00112233-4455-6677-8899-aabbccddeeff".into());
        let partition =
            Partition { number: 1, range: 1 << 20..3 << 20, name, type_guid: Uuid::nil(), uuid };
        let ours = encode(&partition, 512, "/a");
        assert_eq!(ours[24..32], [4, 1, 42, 0, 1, 0, 0, 0]);
        assert_eq!(ours[48..52], [0x33, 0x22, 0x11, 0]);
        let card = [
            &[1, 0, 0, 0, 14, 0][..],
            &utf16("Slot 1"),
            &[1, 1, 6, 0, 0, 3, 3, 11, 4, 0, 0x7f, 0xff, 4, 0],
        ]
        .concat();
        assert_eq!(
            [&ours, &card].map(|it| (is_ours(it), is_network(it))),
            [(true, false), (false, true)]
        );
    }
}
