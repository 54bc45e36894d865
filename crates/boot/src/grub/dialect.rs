//! Where builds of GRUB differ, and how GRUB hands arguments to the kernel.

use crate::cmdline;
use crate::disk::BootFile;

/// The directories under `EFI` of distributions that carry Red Hat's or SUSE's patches.
const PATCHED_VENDORS: [&str; 9] =
    ["almalinux", "amzn", "centos", "fedora", "opensuse", "redhat", "rocky", "sled", "sles"];

/// A family of builds of GRUB.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// GRUB as GNU releases it, and as Debian and Talos build it.
    Upstream,
    /// Red Hat's and SUSE's, which leave `\x20` and the like alone, for udev's sake.
    RedHat,
}

impl Dialect {
    /// The build that reads `config`, by its directory. The patched ones call themselves grub2.
    pub fn of(config: &BootFile) -> Self {
        let directory = config.parent().name().to_lowercase();
        let is_patched = directory == "grub2" || PATCHED_VENDORS.contains(&directory.as_str());
        if is_patched { Self::RedHat } else { Self::Upstream }
    }

    /// What is left of the backslash of an unquoted `\x20`.
    pub fn hex_backslash(self) -> &'static str {
        match self {
            Self::Upstream => "",
            Self::RedHat => "\\",
        }
    }

    /// GRUB puts a backslash before each quote and backslash. The kernel does not take it out.
    pub fn with_backslashes(self, argument: &str) -> String {
        let mut escaped = String::new();
        for (at, c) in argument.char_indices() {
            let is_kept_hex_code =
                self == Self::RedHat && c == '\\' && starts_with_hex_code(&argument[at + 1..]);
            if matches!(c, '\\' | '\'' | '"') && !is_kept_hex_code {
                escaped.push('\\');
            }
            escaped.push(c);
        }
        escaped
    }

    /// An argument of the `linux` command, as it stands in the kernel's command line.
    pub fn kernel_argument(self, argument: &str) -> String {
        let escaped = self.with_backslashes(argument);
        if !argument.contains(' ') {
            escaped
        } else if argument.contains('"') {
            // With quotes inside it, only GRUB's exact spelling means the same to the kernel.
            format!("\"{escaped}\"")
        } else {
            // GRUB writes `"a=b c"`. To the kernel, that is the same as the usual `a="b c"`.
            cmdline::quote(&escaped)
        }
    }
}

/// Whether `text`, which follows a backslash, starts with the likes of `x20`.
pub fn starts_with_hex_code(text: &str) -> bool {
    match text.as_bytes() {
        [b'x', high, low, ..] => high.is_ascii_hexdigit() && low.is_ascii_hexdigit(),
        _ => false,
    }
}
