//! POSIX ACLs, from the text in a tar to the kernel's extended attribute.

use anyhow::{Context, bail};
use tinplate_action::document;
use tinplate_disk::Root;

const VERSION: u32 = 2;
const NO_ID: u32 = u32::MAX;

/// `text` has entries such as `user:name:rw-`, to which bsdtar adds the id. `look_up` finds a name
/// in /etc/passwd or /etc/group.
pub fn encode(text: &str, look_up: impl Fn(&str, &str) -> Option<u32>) -> anyhow::Result<Vec<u8>> {
    let lines = text.lines().filter_map(|line| line.split('#').next());
    let mut entries = Vec::new();
    for entry in lines.flat_map(|line| line.split(',')).map(str::trim).filter(|it| !it.is_empty()) {
        let fields: Vec<_> = entry.trim_start_matches("default:").split(':').collect();
        let (kind, name, rights, id) = match fields[..] {
            [kind, rights] => (kind, "", rights, ""),
            [kind, name, rights] => (kind, name, rights, name),
            [kind, name, rights, id] => (kind, name, rights, id),
            _ => bail!("its ACL is damaged"),
        };
        let id = |file| {
            id.parse().ok().or_else(|| look_up(file, name)).with_context(|| {
                format!("its ACL names {name}, who is not in the target's {file}; make the archive with --xattrs too")
            })
        };
        let (tag, id): (u16, u32) = match (kind, name) {
            ("user" | "u", "") => (0x01, NO_ID),
            ("user" | "u", _) => (0x02, id("/etc/passwd")?),
            ("group" | "g", "") => (0x04, NO_ID),
            ("group" | "g", _) => (0x08, id("/etc/group")?),
            ("mask" | "m", _) => (0x10, NO_ID),
            ("other" | "o", _) => (0x20, NO_ID),
            _ => bail!("its ACL is damaged"),
        };
        let bits =
            [('r', 4), ('w', 2), ('x', 1)].map(|(c, bit)| u16::from(rights.contains(c)) * bit);
        entries.push((tag, id, bits.iter().sum::<u16>()));
    }
    // The kernel takes them only in this order.
    entries.sort_unstable();
    let entry = |(tag, id, rights): (u16, u32, u16)| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    Ok(VERSION.to_le_bytes().into_iter().chain(entries.into_iter().flat_map(entry)).collect())
}

/// The id of `name` in the target's passwd or group `file`.
pub fn id_in(root: &Root, file: &str, name: &str) -> Option<u32> {
    let text = document::decode_lossy(&document::read_bytes(root.file(file).ok()?).ok()?);
    let line = text.lines().find(|line| line.split(':').next() == Some(name))?;
    line.split(':').nth(2)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_tars_spellings_give_the_kernels_bytes() {
        let look_up = |file: &str, name: &str| (file == "/etc/group" && name == "adm").then_some(4);
        let gnu = "user::rw-\ngroup::r--\ngroup:adm:r-x\t#effective:r--\nmask::r--\nother::---\n";
        let bsd = "user::rw-,group::r--,other::---,group:wheel:r-x:4,mask::r--";
        let expected = "0200000001000600ffffffff04000400ffffffff080005000400000010000400ffffffff20000000ffffffff";
        for text in [gnu, bsd] {
            assert_eq!(hex::encode(encode(text, look_up).unwrap()), expected);
        }
        assert!(encode("user:adm:r--", look_up).unwrap_err().to_string().contains("/etc/passwd"));
    }
}
