//! A member's owner, mode, time and extended attributes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, lchown};
use std::path::Path;

use anyhow::Context;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag};
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use tinplate_disk::Root;

use crate::acl;
use crate::tarfile::{Member, MemberKind, PaxRecords};
use crate::warnings::Warnings;

const ACCESS_ACL_XATTR: &str = "system.posix_acl_access";
const DEFAULT_ACL_XATTR: &str = "system.posix_acl_default";
/// Pax records that hold an ACL as text, and the attributes that the kernel keeps them in.
const ACL_RECORDS: [(&str, &str); 2] =
    [("SCHILY.acl.access", ACCESS_ACL_XATTR), ("SCHILY.acl.default", DEFAULT_ACL_XATTR)];
/// The permissions with setuid, setgid and sticky, and without the file's type.
const PERMISSION_BITS: u32 = 0o7777;
const NANOSECONDS_PER_SECOND: u32 = 1_000_000_000;

type Xattrs = BTreeMap<OsString, Vec<u8>>;

/// All that is set on a file once it exists.
pub struct Metadata {
    uid: u32,
    gid: u32,
    /// A symbolic link has none.
    mode: Option<u32>,
    mtime: TimeSpec,
    xattrs: Xattrs,
    /// The ACLs that the archive gives only as text, by the name of their attribute.
    text_acls: BTreeMap<&'static str, String>,
}

impl Metadata {
    /// Owners go by number, since the names in a tar mean the users of the machine that made it.
    pub fn from_member(member: &Member) -> anyhow::Result<Self> {
        let Member { header, records, .. } = member;
        let xattrs = xattrs(records);
        let mut text_acls = BTreeMap::new();
        for (key, xattr_name) in ACL_RECORDS {
            // An ACL that is also there in the kernel's form needs no names looked up.
            if let Some(text) = records.get(key)
                && !xattrs.contains_key(OsStr::new(xattr_name))
            {
                text_acls.insert(xattr_name, String::from_utf8_lossy(text).into_owned());
            }
        }
        let mode = header.mode().unwrap_or(0) & PERMISSION_BITS;
        Ok(Self {
            uid: owner_id(records, "uid", header.uid().ok())?,
            gid: owner_id(records, "gid", header.gid().ok())?,
            mode: (member.kind != MemberKind::Symlink).then_some(mode),
            mtime: mtime(member),
            xattrs,
            text_acls,
        })
    }

    /// Whether applying it may have to look up users or groups in the target.
    pub fn has_text_acl(&self) -> bool {
        !self.text_acls.is_empty()
    }

    /// Removes an existing directory's default ACL, if this metadata is going to set one. Otherwise
    /// a second run's files would inherit it, while the first run's did not.
    pub fn remove_old_default_acl(&self, host_path: &Path) {
        if self.xattrs.contains_key(OsStr::new(DEFAULT_ACL_XATTR))
            || self.text_acls.contains_key(DEFAULT_ACL_XATTR)
        {
            // The directory may have none.
            let _ = xattr::remove(host_path, DEFAULT_ACL_XATTR);
        }
    }

    /// `path` must be free of symbolic links, apart from its last part if the member is one.
    pub fn apply(&self, root: &Root, path: &Path, warnings: &mut Warnings) -> anyhow::Result<()> {
        let host_path = root.proc_path(path);
        // The owner comes first, because changing it clears setuid bits and capabilities.
        if root.has_owners_at(path) {
            lchown(&host_path, Some(self.uid), Some(self.gid))?;
            if let Some(mode) = self.mode {
                fs::set_permissions(&host_path, PermissionsExt::from_mode(mode))?;
            }
        }
        self.set_xattrs(root, path, warnings)?;
        let atime = TimeSpec::UTIME_OMIT;
        utimensat(AT_FDCWD, &host_path, &atime, &self.mtime, UtimensatFlags::NoFollowSymlink)?;
        Ok(())
    }

    /// An attribute that the filesystem cannot hold is only a warning.
    fn set_xattrs(&self, root: &Root, path: &Path, warnings: &mut Warnings) -> anyhow::Result<()> {
        let mut xattrs = self.xattrs.clone();
        for (name, text) in &self.text_acls {
            match acl::encode(text, |file, account| acl::look_up_id(root, file, account)) {
                Ok(value) => {
                    xattrs.insert(name.into(), value);
                }
                Err(problem) => warnings.add(path, format!("without {name} ({problem})")),
            }
        }
        for (name, value) in xattrs {
            let Err(error) = xattr::set(root.proc_path(path), &name, &value) else { continue };
            let name = name.display();
            let directory = root.proc_path(path.parent().unwrap_or(path));
            let Some(why) = why_not_storable(&error, &directory, value.len()) else {
                return Err(error).with_context(|| format!("cannot set {name}"));
            };
            warnings.add(path, format!("without {name}, which cannot be stored here ({why})"));
        }
        Ok(())
    }
}

/// The pax record `key` overrides the header's field.
fn owner_id(records: &PaxRecords, key: &str, from_header: Option<u64>) -> anyhow::Result<u32> {
    let id = records.number(key)?.or(from_header).unwrap_or(0);
    u32::try_from(id).ok().with_context(|| format!("its {key} {id} is too large"))
}

/// A pax record can hold fractions of a second, and the header only whole ones.
fn mtime(member: &Member) -> TimeSpec {
    let record = member.records.get("mtime").map(String::from_utf8_lossy);
    let precise = record.and_then(|text| parse_pax_time(&text));
    precise.unwrap_or(TimeSpec::new(member.header.mtime().unwrap_or(0) as _, 0))
}

/// Parses decimal seconds since 1970, which may have a sign and a fraction.
fn parse_pax_time(text: &str) -> Option<TimeSpec> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let seconds: i64 = whole.parse().ok()?;
    // The fraction is cut or padded with zeros to a count of nanoseconds.
    let nine_digits = format!("{fraction:0<9.9}");
    let nanoseconds: u32 = nine_digits.parse().ok()?;
    if whole.starts_with('-') && nanoseconds > 0 {
        // A timespec's nanoseconds count forwards, so -0.25 is -1 + 0.75.
        let forwards = NANOSECONDS_PER_SECOND - nanoseconds;
        return Some(TimeSpec::new(seconds.checked_sub(1)?, forwards.into()));
    }
    Some(TimeSpec::new(seconds, nanoseconds.into()))
}

/// The extended attributes that the records hold in the kernel's own form.
fn xattrs(records: &PaxRecords) -> Xattrs {
    let mut xattrs = Xattrs::new();
    for (key, value) in records.with_prefix("SCHILY.xattr.") {
        xattrs.insert(unescape_xattr_name(key), value.to_vec());
    }
    // `tar --selinux` has a record of its own for the label, without the attribute's final NUL.
    if let Some(label) = records.get("RHT.security.selinux") {
        xattrs.entry("security.selinux".into()).or_insert([label, b"\0"].concat());
    }
    xattrs
}

/// GNU tar escapes `=`, which a pax key cannot hold, and the escape character itself.
fn unescape_xattr_name(key: &[u8]) -> OsString {
    match std::str::from_utf8(key) {
        Ok(text) => text.replace("%3D", "=").replace("%25", "%").into(),
        Err(_) => OsString::from_vec(key.into()),
    }
}

/// Why the filesystem refuses an attribute of `len` bytes, if the fault lies with the attribute.
/// `None` for a full or failing disk. `directory` is on that filesystem.
fn why_not_storable(error: &io::Error, directory: &Path, len: usize) -> Option<&'static str> {
    // The only error that does not come from the kernel is that of a NUL in the name.
    match error.raw_os_error().map_or(Errno::EINVAL, Errno::from_raw) {
        // Such as macOS's own attributes, or any on FAT.
        Errno::EOPNOTSUPP => Some("not supported"),
        Errno::E2BIG | Errno::ERANGE => Some("too large"),
        // ext4 and btrfs also say this when a file's attributes exceed one block or tree node.
        Errno::ENOSPC if has_room_for(directory, len) => Some("too large"),
        // Such as a `user.` attribute on a link, or a default ACL on a file.
        Errno::EPERM | Errno::EACCES => Some("not allowed"),
        Errno::EINVAL => Some("not valid"),
        _ => None,
    }
}

/// Whether an unnamed temporary file can take `len` bytes and a few blocks more. The count of free
/// blocks would not tell, since it includes reserves that not even root may use.
fn has_room_for(directory: &Path, len: usize) -> bool {
    const MARGIN: usize = 16 << 10;
    let mut options = fs::File::options();
    options.write(true).custom_flags(OFlag::O_TMPFILE.bits());
    let Ok(mut file) = options.open(directory) else { return false };
    file.write_all(&vec![1; len + MARGIN]).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_have_fractions_and_signs() {
        assert_eq!(parse_pax_time("7"), Some(TimeSpec::new(7, 0)));
        assert_eq!(parse_pax_time("7.25"), Some(TimeSpec::new(7, 250_000_000)));
        assert_eq!(parse_pax_time("-0.1234567891"), Some(TimeSpec::new(-1, 876_543_211)));
    }

    #[test]
    fn a_time_that_is_no_decimal_number_is_rejected() {
        for text in ["", "1.-5", "1.é"] {
            assert_eq!(parse_pax_time(text), None, "{text}");
        }
    }
}
