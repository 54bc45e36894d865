//! The settings of Tinkerbell's own actions and of waitdaemon, from their source.

use crate::catalog::Kind::{
    self, Choice, Digest, FilePath, GoBool, GoInt, HttpUrl, Octal, Reference, Text,
};
use crate::catalog::Setting;

/// Variables and their kind. After a name, `!` means required and `?` that a bad value means the
/// default. A choice's values follow an `=`.
type Table = &'static [(&'static str, Kind)];

const NETWORK: (&str, Kind) = ("HTTP_PROXY HTTPS_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR", Text);

#[rustfmt::skip]
const ACTIONS: [(&str, Table); 12] = [
    ("archive2disk", &[
        ("ARCHIVE_URL!", HttpUrl), ("ARCHIVE_TYPE!=tar,targz", Choice), ("DEST_DISK! FS_TYPE! DEST_PATH", Text),
        ("TARFILE_CHECKSUM", Digest), ("INSECURE_NO_TARFILE_CHECKSUM_VERIFICATION", GoBool),
        ("HTTP_CLIENT_TIMEOUT_MINUTES", GoInt), NETWORK,
    ]),
    ("cexec", &[
        ("BLOCK_DEVICE! FS_TYPE! CMD_LINE! CHROOT DEFAULT_INTERPRETER", Text),
        ("UPDATE_RESOLV_CONF JSON_OUTOUT", GoBool),
    ]),
    ("grub2disk", &[("GRUB_INSTALL_PATH! GRUB_DISK! FS_TYPE!", Text)]),
    ("image2disk", &[
        ("IMG_URL!", HttpUrl), ("DEST_DISK!", Text), ("COMPRESSED? RETRY_ENABLED? TEXT_LOGGING?", GoBool),
        ("RETRY_DURATION_MINUTES? PROGRESS_INTERVAL_SECONDS?", GoInt), NETWORK,
    ]),
    ("kexec", &[("BLOCK_DEVICE! FS_TYPE! KERNEL_PATH INITRD_PATH CMD_LINE GRUBCFG_PATH", Text)]),
    ("oci2disk", &[
        ("IMG_URL!", Reference), ("DEST_DISK! REGISTRY_USERNAME REGISTRY_PASSWORD SSL_CERT_FILE SSL_CERT_DIR", Text),
        ("COMPRESSED? SKIP_VERIFY?", GoBool),
    ]),
    ("qemuimg2disk", &[("IMG_URL! DEST_DISK! FORMAT EXTRA_ARGS HTTPS_PROXY NO_PROXY", Text)]),
    ("rootio", &[("MIRROR_HOST! MBR TEST JSON_FILE", Text), ("METADATA_SERVICE_PORT", GoInt)]),
    ("slurp", &[("SOURCE_DISK! IMG_NAME", Text), ("DEST_URL!", HttpUrl), ("COMPRESSED?", GoBool), NETWORK]),
    ("syslinux", &[("DEST_DISK! DEST_PARTITION!", Text), ("SYSLINUX_VERSION!=3.86,386", Choice)]),
    ("waitdaemon", &[
        ("IMAGE!", Reference), ("WAIT_SECONDS? WAIT_TIME?", GoInt), ("CONTAINER_RUNTIME=auto,docker,nerdctl", Choice),
        ("NERDCTL_NAMESPACE NERDCTL_HOST DOCKER_HOST DOCKER_API_VERSION DOCKER_CERT_PATH DOCKER_TLS_VERIFY", Text),
    ]),
    ("writefile", &[
        ("DEST_DISK! FS_TYPE! CONTENTS", Text), ("DEST_PATH!", FilePath), ("MODE! DIRMODE!", Octal), ("UID! GID!", GoInt),
    ]),
];

const EKS_ANYWHERE_WRITEFILE: (&str, Kind) =
    ("HEGEL_URLS BOOTCONFIG_CONTENTS STATIC_NETPLAN STATIC_BOTTLEROCKET IFNAME DHCP_TIMEOUT", Text);

/// The settings of `action`, in the build that `image` names.
pub fn settings(action: &str, image: &str) -> Vec<Setting> {
    let table = ACTIONS.iter().filter(|(name, _)| *name == action).flat_map(|(_, table)| *table);
    let is_patched =
        action == "writefile" && (image.contains("/embedded/") || image.contains("/hub/"));
    let rows = table.chain(is_patched.then_some(&EKS_ANYWHERE_WRITEFILE));
    let setting = |word: &str, kind| {
        let (marked, choices) = word.split_once('=').unwrap_or((word, ""));
        let variable = marked.trim_end_matches(['!', '?']);
        Setting {
            variable: variable.into(),
            flag: (action == "cexec").then(|| variable.to_lowercase().replace('_', "-")),
            required: marked.ends_with('!'),
            kind,
            choices: choices.split_terminator(',').map(Into::into).collect(),
            is_lenient: marked.ends_with('?'),
        }
    };
    rows.flat_map(|(words, kind)| words.split(' ').map(|word| setting(word, *kind))).collect()
}

/// Whether the image is of the namespace that has not been built since 2021.
pub fn is_retired(image: &str) -> bool {
    image.contains("tinkerbell-actions/") || image.ends_with(":v1.0.0")
}

/// Go's reading of a boolean.
pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
