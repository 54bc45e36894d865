//! The ways to spell a logical volume's name.

use std::fmt;
use std::path::Path;

/// Directories of `/dev` that have disks or links to them, and so are not taken for a group.
const OTHER_DIRECTORIES: [&str; 6] = ["block", "cciss", "disk", "fd", "md", "shm"];

/// A logical volume's full name, which is displayed as `vg/lv`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// The name of its volume group.
    pub group: String,
    /// Its name within the group.
    pub volume: String,
}

impl Name {
    /// Reads `vg/lv`.
    pub fn parse(text: &str) -> Option<Self> {
        let (group, volume) = text.split_once('/')?;
        let name = Self { group: group.to_owned(), volume: volume.to_owned() };
        (is_valid(group) && is_valid(volume)).then_some(name)
    }

    /// Reads `/dev/vg/lv` or `/dev/mapper/vg-lv`, which need not exist.
    pub fn from_path(path: &Path) -> Option<Self> {
        let relative = path.strip_prefix("/dev").ok()?.to_str()?;
        if let Some(mapper_name) = relative.strip_prefix("mapper/") {
            return Self::from_mapper_name(mapper_name);
        }
        Self::parse(relative).filter(|name| !OTHER_DIRECTORIES.contains(&name.group.as_str()))
    }

    /// Reads what [`Name::mapper_name`] gives.
    pub fn from_mapper_name(text: &str) -> Option<Self> {
        if text.contains('/') {
            return None;
        }
        // Between the doubled hyphens, only the one that separates the names is left.
        let parts: Vec<_> = text.split("--").map(|part| part.replace('-', "/")).collect();
        Self::parse(&parts.join("-"))
    }

    /// Its name under `/dev/mapper`: `vg-lv`, with the hyphens in each name doubled.
    pub fn mapper_name(&self) -> String {
        format!("{}-{}", self.group.replace('-', "--"), self.volume.replace('-', "--"))
    }
}

/// Whether lvm allows `name` for a group or a volume. Such a name is safe in a path.
pub(super) fn is_valid(name: &str) -> bool {
    const MAX_LEN: usize = 127;
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"+_.-".contains(&byte);
    name.len() <= MAX_LEN
        && name.bytes().all(is_allowed)
        && !name.starts_with('-')
        && !["", ".", ".."].contains(&name)
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.group, self.volume)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_paths_lead_back_to_the_name() {
        for text in ["vg/lv", "my-vg/root-a", "a-/b--", "a--b/c.d+e_f"] {
            let name = Name::parse(text).unwrap();
            for path in [format!("/dev/{text}"), format!("/dev/mapper/{}", name.mapper_name())] {
                assert_eq!(Name::from_path(path.as_ref()).as_ref(), Some(&name), "{path}");
            }
        }
    }

    #[test]
    fn other_paths_are_no_names() {
        let paths = "/dev/sda /dev/md/root /dev/mapper/mpatha /dev/mapper/a-b-real /dev/mapper/a/b \
                     /dev/disk/by-id/a /dev/vg/.. vg/lv";
        for path in paths.split(' ') {
            assert_eq!(Name::from_path(path.as_ref()), None, "{path}");
        }
    }
}
