//! POSIX ACLs, from the text in a tar to the kernel's extended attribute.

use anyhow::{Context, bail};
use tinplate_action::document;
use tinplate_disk::Root;

// The attribute's format is in the kernel's posix_acl_xattr.h, and these names in its posix_acl.h.
const XATTR_VERSION: u32 = 2;
const ACL_UNDEFINED_ID: u32 = u32::MAX;

const ACL_USER_OBJ: u16 = 0x01;
const ACL_USER: u16 = 0x02;
const ACL_GROUP_OBJ: u16 = 0x04;
const ACL_GROUP: u16 = 0x08;
const ACL_MASK: u16 = 0x10;
const ACL_OTHER: u16 = 0x20;

const ACL_READ: u16 = 4;
const ACL_WRITE: u16 = 2;
const ACL_EXECUTE: u16 = 1;

/// The order of the fields is the order in which the kernel wants the entries sorted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct AclEntry {
    tag: u16,
    id: u32,
    permissions: u16,
}

/// Turns the text of an ACL into the attribute's value.
///
/// GNU tar writes an entry on each line, with comments, and bsdtar puts commas between them.
/// `look_up(file, name)` gives the id of a name in /etc/passwd or /etc/group.
pub fn encode(text: &str, look_up: impl Fn(&str, &str) -> Option<u32>) -> anyhow::Result<Vec<u8>> {
    let mut entries = Vec::new();
    for line in text.lines() {
        let without_comment = line.split('#').next().unwrap_or_default();
        for entry in without_comment.split(',').map(str::trim) {
            if !entry.is_empty() {
                entries.push(parse_entry(entry, &look_up)?);
            }
        }
    }
    entries.sort_unstable();

    let mut value = XATTR_VERSION.to_le_bytes().to_vec();
    for entry in entries {
        value.extend(entry.tag.to_le_bytes());
        value.extend(entry.permissions.to_le_bytes());
        value.extend(entry.id.to_le_bytes());
    }
    Ok(value)
}

/// Parses an entry such as `user:name:rw-`, to which bsdtar adds the id as a fourth field.
fn parse_entry(
    entry: &str,
    look_up: impl Fn(&str, &str) -> Option<u32>,
) -> anyhow::Result<AclEntry> {
    let fields: Vec<_> = entry.trim_start_matches("default:").split(':').collect();
    let (kind, name, rights) = match fields[..] {
        [kind, rights] => (kind, "", rights),
        [kind, name, rights] | [kind, name, rights, _] => (kind, name, rights),
        _ => bail!("its ACL is damaged"),
    };
    let tag = match (kind, name) {
        ("user" | "u", "") => ACL_USER_OBJ,
        ("user" | "u", _) => ACL_USER,
        ("group" | "g", "") => ACL_GROUP_OBJ,
        ("group" | "g", _) => ACL_GROUP,
        ("mask" | "m", _) => ACL_MASK,
        ("other" | "o", _) => ACL_OTHER,
        _ => bail!("its ACL is damaged"),
    };

    // Without a fourth field, the name itself may be a number.
    let numeric_id = fields.get(3).unwrap_or(&name).parse().ok();
    let id_from = |file| {
        numeric_id.or_else(|| look_up(file, name)).with_context(|| {
            format!(
                "its ACL names {name}, who is not in the target's {file}; make the archive with \
                 --xattrs too"
            )
        })
    };
    let id = match tag {
        ACL_USER => id_from("/etc/passwd")?,
        ACL_GROUP => id_from("/etc/group")?,
        _ => ACL_UNDEFINED_ID,
    };
    Ok(AclEntry { tag, id, permissions: parse_permissions(rights) })
}

fn parse_permissions(rights: &str) -> u16 {
    let mut permissions = 0;
    for (letter, bit) in [('r', ACL_READ), ('w', ACL_WRITE), ('x', ACL_EXECUTE)] {
        if rights.contains(letter) {
            permissions |= bit;
        }
    }
    permissions
}

/// The id of `name` in the target's passwd or group `file`. Both have it as their third field.
pub fn look_up_id(root: &Root, file: &str, name: &str) -> Option<u32> {
    let bytes = document::read_bytes(root.file(file).ok()?).ok()?;
    let text = document::decode_lossy(&bytes);
    let line = text.lines().find(|line| line.split(':').next() == Some(name))?;
    line.split(':').nth(2)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only_the_group_adm(file: &str, name: &str) -> Option<u32> {
        (file == "/etc/group" && name == "adm").then_some(4)
    }

    #[test]
    fn gnu_tars_and_bsdtars_spellings_give_the_kernels_bytes() {
        let gnu = "user::rw-\ngroup::r--\ngroup:adm:r-x\t#effective:r--\nmask::r--\nother::---\n";
        let bsd = "user::rw-,group::r--,other::---,group:wheel:r-x:4,mask::r--";
        let expected = concat!(
            "02000000",
            "01000600ffffffff",
            "04000400ffffffff",
            "0800050004000000",
            "10000400ffffffff",
            "20000000ffffffff",
        );
        for text in [gnu, bsd] {
            assert_eq!(hex::encode(encode(text, only_the_group_adm).unwrap()), expected);
        }
    }

    #[test]
    fn an_unknown_user_is_an_error_that_names_the_file() {
        let error = encode("user:adm:r--", only_the_group_adm).unwrap_err();
        assert!(error.to_string().contains("/etc/passwd"));
    }
}
