//! Where an array or a striped volume keeps each of its bytes, as the kernel's drivers decide it.

/// How data is spread over members. Lengths are in bytes, and `chunk_len` is never 0.
#[derive(Clone, Copy, Debug)]
pub enum Geometry {
    /// All on one member.
    Linear,
    /// RAID 0, and LVM's stripes. The first chunk is on the member `first_member`.
    Striped { chunk_len: u64, first_member: u64 },
    /// RAID 4, 5 and 6, with `parity_count` chunks of parity in each row.
    Parity { chunk_len: u64, parity_count: u64, rotation: Rotation },
    /// RAID 10. Each chunk is on `near` neighbouring members, and all of that is there `far` times.
    Copies { chunk_len: u64, near: u64, far: u64, far_copies: FarCopies },
}

/// Which members have a row's parity, and in which order its data is on the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rotation {
    LeftAsymmetric,
    RightAsymmetric,
    LeftSymmetric,
    RightSymmetric,
    ParityFirst,
    ParityLast,
}

/// Where RAID 10 keeps its far copies.
#[derive(Clone, Copy, Debug)]
pub enum FarCopies {
    /// In the rows that follow the first copy's.
    Offset,
    /// Each so many bytes further into the members.
    Stride(u64),
}

/// A byte of one member's data area.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    pub member: usize,
    pub offset: u64,
}

/// Where some bytes that stay together are.
#[derive(Debug)]
pub struct Location {
    pub len: u64,
    /// Each of these has the bytes.
    pub copies: Vec<Slot>,
    /// The XOR of these is the bytes too.
    pub parity_group: Vec<Slot>,
    /// All that a rebuild could bring them back from, the copies among it.
    pub traces: Vec<Slot>,
}

impl Geometry {
    /// Where the byte at `offset` is among `count` members, and how many follow it there.
    pub fn locate(self, offset: u64, count: u64) -> Location {
        let chunk_len = match self {
            Self::Linear => u64::MAX,
            Self::Striped { chunk_len, .. }
            | Self::Parity { chunk_len, .. }
            | Self::Copies { chunk_len, .. } => chunk_len,
        };
        let chunk = offset / chunk_len;
        let within = offset % chunk_len;
        let slot = |member: u64, row: u64| Slot {
            member: (member % count) as usize,
            offset: row * chunk_len + within,
        };
        let mut copies = Vec::new();
        let mut parity_group = Vec::new();
        let mut traces = Vec::new();
        match self {
            Self::Linear => copies.push(slot(0, 0)),
            Self::Striped { first_member, .. } => {
                copies.push(slot(first_member + chunk, chunk / count));
            }
            Self::Parity { parity_count, rotation, .. } => {
                let data_count = count - parity_count;
                let row = chunk / data_count;
                let parity = rotation.parity_member(row, count, parity_count);
                let mut data: Vec<_> =
                    (0..data_count).map(|index| slot(parity + parity_count + index, row)).collect();
                if !matches!(rotation, Rotation::LeftSymmetric | Rotation::RightSymmetric) {
                    data.sort_by_key(|slot| slot.member);
                }
                copies.push(data.remove((chunk % data_count) as usize));
                parity_group = data;
                parity_group.push(slot(parity, row));
                traces.extend((0..count).map(|member| slot(member, row)));
            }
            Self::Copies { near, far, far_copies, .. } => {
                for position in chunk * near..(chunk + 1) * near {
                    for copy in 0..far {
                        let row = match far_copies {
                            FarCopies::Offset => position / count * far + copy,
                            FarCopies::Stride(len) => position / count + copy * (len / chunk_len),
                        };
                        copies.push(slot(position + copy * near, row));
                        // The layout has variants that put a far copy on another member of this row.
                        traces.extend((0..count).map(|member| slot(member, row)));
                    }
                }
            }
        }
        if traces.is_empty() {
            traces.clone_from(&copies);
        }
        Location { len: chunk_len - within, copies, parity_group, traces }
    }
}

impl Rotation {
    /// The member with the row's first parity chunk. RAID 6 has its second on the next member.
    fn parity_member(self, row: u64, count: u64, parity_count: u64) -> u64 {
        match self {
            Self::LeftAsymmetric | Self::LeftSymmetric => count - 1 - row % count,
            Self::RightAsymmetric | Self::RightSymmetric => row % count,
            Self::ParityFirst => 0,
            Self::ParityLast => count - parity_count,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first `rows` rows: each member's chunk by its number, or `-` for parity.
    fn picture(geometry: Geometry, count: u64, rows: usize) -> String {
        let mut cells = vec![vec!['-'; count as usize]; rows];
        for (chunk, digit) in ('0'..='9').chain('a'..='z').enumerate() {
            for slot in geometry.locate(chunk as u64, count).copies {
                if let Some(row) = cells.get_mut(slot.offset as usize) {
                    row[slot.member] = digit;
                }
            }
        }
        cells.iter().map(String::from_iter).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn parity_rotates_as_md_has_it() {
        let rows = |parity_count, rotation| {
            picture(Geometry::Parity { chunk_len: 1, parity_count, rotation }, 4, 4)
        };
        assert_eq!(rows(1, Rotation::LeftSymmetric), "012- 45-3 8-67 -9ab");
        assert_eq!(rows(1, Rotation::LeftAsymmetric), "012- 34-5 6-78 -9ab");
        assert_eq!(rows(1, Rotation::RightSymmetric), "-012 5-34 78-6 9ab-");
        assert_eq!(rows(1, Rotation::ParityLast), "012- 345- 678- 9ab-");
        assert_eq!(rows(2, Rotation::LeftSymmetric), "-01- 23-- 5--4 --67");
        assert_eq!(rows(2, Rotation::RightAsymmetric), "--01 2--3 45-- -67-");
    }

    #[test]
    fn copies_lie_as_md_has_them() {
        let rows = |near, far, far_copies| {
            picture(Geometry::Copies { chunk_len: 1, near, far, far_copies }, 3, 4)
        };
        assert_eq!(rows(2, 1, FarCopies::Offset), "001 122 334 455");
        assert_eq!(rows(1, 2, FarCopies::Offset), "012 201 345 534");
        let far =
            Geometry::Copies { chunk_len: 1, near: 1, far: 2, far_copies: FarCopies::Stride(50) };
        let expected = [Slot { member: 2, offset: 1 }, Slot { member: 0, offset: 51 }];
        assert_eq!(far.locate(5, 3).copies, expected);
    }
}
