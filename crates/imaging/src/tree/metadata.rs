//! A member's owner, mode, time and extended attributes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use anyhow::Context;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag};
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use tinplate_disk::Root;

use super::acl;
use crate::tarfile::{Kind, Member};

const DEFAULT_ACL: &str = "system.posix_acl_default";

/// Pax records that hold an ACL as text, and the attributes that the kernel keeps them in.
const ACLS: [(&str, &str); 2] =
    [("SCHILY.acl.access", "system.posix_acl_access"), ("SCHILY.acl.default", DEFAULT_ACL)];

pub struct Metadata {
    uid: u32,
    gid: u32,
    /// A symbolic link has none.
    mode: Option<u32>,
    time: TimeSpec,
    attributes: BTreeMap<OsString, Vec<u8>>,
    acls: Vec<(&'static str, String)>,
}

impl Metadata {
    /// Owners go by number: the names in a tar mean the users of the machine that made it.
    pub fn of(member: &Member) -> anyhow::Result<Self> {
        let Member { header, records, .. } = member;
        let id = |key, field: std::io::Result<u64>| {
            let id = records.number(key)?.or(field.ok()).unwrap_or(0);
            u32::try_from(id).ok().with_context(|| format!("its {key} {id} is too large"))
        };
        let text = |key| records.get(key).map(String::from_utf8_lossy);
        let mut attributes: BTreeMap<_, _> = (records.under("SCHILY.xattr."))
            .map(|(name, value)| (attribute_name(name), value.to_vec()))
            .collect();
        if let Some(label) = records.get("RHT.security.selinux") {
            attributes.entry("security.selinux".into()).or_insert([label, b"\0"].concat());
        }
        let acls = ACLS.into_iter().filter(|(_, name)| !attributes.contains_key(OsStr::new(name)));
        Ok(Self {
            uid: id("uid", header.uid())?,
            gid: id("gid", header.gid())?,
            mode: (member.kind != Kind::Symlink).then(|| header.mode().unwrap_or(0) & 0o7777),
            time: (text("mtime").and_then(|text| time(&text)))
                .unwrap_or(TimeSpec::new(header.mtime().unwrap_or(0) as _, 0)),
            acls: acls.filter_map(|(key, name)| Some((name, text(key)?.into()))).collect(),
            attributes,
        })
    }

    pub fn has_acl(&self) -> bool {
        !self.acls.is_empty()
    }

    /// Takes the default ACL that this is going to set off the existing directory `at`. Otherwise a
    /// second run's files would inherit it, and the first run's did not.
    pub fn withhold_default_acl(&self, at: &Path) {
        if self.attributes.contains_key(OsStr::new(DEFAULT_ACL))
            || self.acls.iter().any(|(name, _)| *name == DEFAULT_ACL)
        {
            let _ = xattr::remove(at, DEFAULT_ACL);
        }
    }

    /// The owner comes first, because changing it clears setuid bits and capabilities. `path` must
    /// be free of links, apart from its last part if the member is one.
    pub fn apply(&self, root: &Root, path: &Path, losses: &mut Losses) -> anyhow::Result<()> {
        let at = root.reach(path);
        if root.has_owners() {
            lchown(&at, Some(self.uid), Some(self.gid))?;
            if let Some(mode) = self.mode {
                fs::set_permissions(&at, PermissionsExt::from_mode(mode))?;
            }
        }
        let mut attributes = self.attributes.clone();
        for (name, text) in &self.acls {
            match acl::encode(text, |file, name| acl::id_in(root, file, name)) {
                Ok(value) => drop(attributes.insert(name.into(), value)),
                Err(problem) => losses.note(&format!("without {name} ({problem})"), path),
            }
        }
        for (name, value) in attributes {
            let Err(error) = xattr::set(&at, &name, &value) else { continue };
            let name = name.display();
            let Some(why) = why_not_storable(&error, root, value.len()) else {
                return Err(error).with_context(|| format!("cannot set {name}"));
            };
            losses.note(&format!("without {name}, which cannot be stored here ({why})"), path);
        }
        let (keep, flags) = (TimeSpec::UTIME_OMIT, UtimensatFlags::NoFollowSymlink);
        Ok(utimensat(AT_FDCWD, &at, &keep, &self.time, flags)?)
    }
}

/// Why the filesystem refuses an attribute of `len` bytes, if the fault lies with the attribute.
/// `None` for a full or failing disk.
fn why_not_storable(error: &io::Error, root: &Root, len: usize) -> Option<&'static str> {
    // The only error that does not come from the kernel is that of a NUL in the name.
    match error.raw_os_error().map_or(Errno::EINVAL, Errno::from_raw) {
        // Such as macOS's own attributes, or any on FAT.
        Errno::EOPNOTSUPP => Some("not supported"),
        Errno::E2BIG | Errno::ERANGE => Some("too large"),
        // ext4 and btrfs also say this when a file's attributes exceed one block or tree node.
        Errno::ENOSPC if has_room_for(root, len) => Some("too large"),
        // Such as a `user.` attribute on a link, or a default ACL on a file.
        Errno::EPERM | Errno::EACCES => Some("not allowed"),
        Errno::EINVAL => Some("not valid"),
        _ => None,
    }
}

/// Whether a file without a name can take `len` bytes and a few blocks more. The count of free
/// blocks would not tell, since it includes reserves that not even root may use.
fn has_room_for(root: &Root, len: usize) -> bool {
    const MARGIN: usize = 16 << 10;
    let mut options = fs::File::options();
    options.write(true).custom_flags(OFlag::O_TMPFILE.bits());
    let file = options.open(root.reach(Path::new(".")));
    file.and_then(|mut file| file.write_all(&vec![1; len + MARGIN])).is_ok()
}

/// GNU tar escapes the two characters that a key cannot hold.
fn attribute_name(key: &[u8]) -> OsString {
    match std::str::from_utf8(key) {
        Ok(text) => text.replace("%3D", "=").replace("%25", "%").into(),
        Err(_) => OsString::from_vec(key.into()),
    }
}

/// Decimal seconds since 1970.
fn time(text: &str) -> Option<TimeSpec> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let seconds: i64 = whole.parse().ok()?;
    let nanoseconds: u32 = format!("{fraction:0<9.9}").parse().ok()?;
    Some(match nanoseconds {
        1.. if whole.starts_with('-') => {
            TimeSpec::new(seconds.checked_sub(1)?, (1_000_000_000 - nanoseconds).into())
        }
        _ => TimeSpec::new(seconds, nanoseconds.into()),
    })
}

/// What could not be unpacked as it was, by cause, so that the log has no line for each file.
#[derive(Default)]
pub struct Losses(BTreeMap<String, (PathBuf, u64)>);

impl Losses {
    pub fn note(&mut self, what: &str, path: &Path) {
        self.0.entry(what.into()).or_insert((path.into(), 0)).1 += 1;
    }

    pub fn report(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(what, (first, count))| match count - 1 {
            0 => format!("{} is {what}", first.display()),
            more => format!("{} is {what}, and so are {more} more", first.display()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_have_fractions_and_signs() {
        for (text, expected) in
            [("7", (7, 0)), ("7.25", (7, 250_000_000)), ("-0.1234567891", (-1, 876_543_211))]
        {
            assert_eq!(time(text), Some(TimeSpec::new(expected.0, expected.1)), "{text}");
        }
        assert_eq!(["", "1.-5", "1.é"].map(time), [None; 3]);
    }
}
