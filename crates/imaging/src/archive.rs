//! A tar that holds one disk image.

use anyhow::{Context, bail, ensure};
use tinplate_action::log;

use crate::format::{Format, SNIFF_LEN};
use tinplate_codec::Lookahead;
use tinplate_untar::tarfile::{MemberKind as Kind, Next, TarReader as Reader};

/// Notes, licences and checksums may lie beside the image, but not a whole tree of files.
const MAX_OTHER_FILES: usize = 16;
const NOT_A_TREE: &str = "pack just one disk image, or unpack a file tree with archive2disk";

/// Calls `unpack` with the archive's one image, its name and its length, and reads the archive to its end.
pub fn with_image<T>(
    input: Lookahead,
    mut unpack: impl FnMut(Lookahead, &str, u64) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let mut archive = Reader::new(input);
    let mut found: Option<(String, u64, T)> = None;
    let (mut others, mut largest_other) = (Vec::new(), 0);
    loop {
        let member = match archive.advance().context("cannot read the tar")? {
            Next::Member(member) if member.kind != Kind::Directory => member,
            Next::End => break,
            // Otherwise whatever follows a blank block, such as a second archive, would go unseen.
            _ => continue,
        };
        let (name, len) = (member.path.to_string_lossy().into_owned(), member.len);
        let is_file = member.kind == Kind::File;
        let mut content = Lookahead::from_unbuffered(archive.content(&member));
        if is_file && is_image(&name, len, content.peek(SNIFF_LEN)?) {
            if let Some((first, ..)) = &found {
                bail!("the tar holds several images, {first} and {name}; {NOT_A_TREE}");
            }
            log::info(format_args!("taking {name} from the tar"));
            let result =
                unpack(content, &name, len).with_context(|| format!("{name} in the tar"))?;
            found = Some((name, len, result));
        } else {
            others.push(name);
            largest_other = largest_other.max(len);
            ensure!(
                others.len() <= MAX_OTHER_FILES,
                "the tar holds a file tree, not a disk image; {NOT_A_TREE}"
            );
        }
    }
    match found {
        Some((name, len, _)) if largest_other > len.max(1 << 20) => {
            bail!("the tar holds a larger file than {name}, so the image is in doubt; {NOT_A_TREE}")
        }
        Some((.., result)) => Ok(result),
        None => bail!("the tar holds no disk image among [{}]; {NOT_A_TREE}", others.join(", ")),
    }
}

fn is_image(path: &str, len: u64, start: &[u8]) -> bool {
    const ENDINGS: [&str; 10] =
        ["raw", "img", "qcow2", "iso", "bin", "dd", "wic", "vmdk", "vhd", "vhdx"];
    const CODECS: [&str; 5] = [".gz", ".zst", ".xz", ".bz2", ".lz4"];
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let name = CODECS.iter().find_map(|codec| name.strip_suffix(codec)).unwrap_or(&name);
    let named_so = name.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending));
    let shaped_so = len >= 1 << 20 && len.is_multiple_of(512) && !start.starts_with(b"\x7fELF");
    let is_image = match Format::of(start) {
        Format::Qcow2 => true,
        Format::Compressed => named_so || ["disk", "image"].contains(&name) || len >= 1 << 20,
        // A boot sector or a stub of an initrd may be named like an image.
        _ => named_so && len >= 32 << 10 || shaped_so,
    };
    // macOS adds a `._name` of attributes for each file.
    is_image && !name.starts_with("._")
}
