//! Finding the one disk image in a tar.

use anyhow::{Context, bail, ensure};
use tinplate_action::log;
use tinplate_codec::Lookahead;
use tinplate_untar::tarfile::{MemberKind, Next, TarReader};

use crate::format::{Format, SNIFF_LEN};
use crate::target::SECTOR_LEN;

/// Notes, licences and checksums may lie beside the image, but not a whole tree of files.
const MAX_OTHER_FILES: usize = 16;
const ADVICE: &str = "pack just one disk image, or unpack a file tree with archive2disk";

const IMAGE_EXTENSIONS: [&str; 10] =
    ["raw", "img", "qcow2", "iso", "bin", "dd", "wic", "vmdk", "vhd", "vhdx"];
const COMPRESSION_SUFFIXES: [&str; 5] = [".gz", ".zst", ".xz", ".bz2", ".lz4"];
/// A file of this length may be an image whatever its name.
const LARGE_FILE_LEN: u64 = 1 << 20;
/// A boot sector or a stub of an initrd may be named like an image, but is shorter than this.
const MIN_RAW_IMAGE_LEN: u64 = 32 << 10;

/// A member of the tar.
pub struct TarFile {
    pub name: String,
    pub len: u64,
}

/// Calls `unpack` with the content of the archive's one image, and reads the archive to its end.
pub fn with_image<T>(
    input: Lookahead,
    mut unpack: impl FnMut(Lookahead, &TarFile) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let mut archive = TarReader::new(input);
    let mut unpacked: Option<(TarFile, T)> = None;
    let mut other_files = Vec::new();
    loop {
        let member = match archive.advance().context("cannot read the tar")? {
            Next::Member(member) if member.kind == MemberKind::Directory => continue,
            Next::Member(member) => member,
            // Otherwise whatever follows a blank block, such as a second archive, would go unseen.
            Next::Blank => continue,
            Next::End => break,
        };
        let file = TarFile { name: member.path.to_string_lossy().into_owned(), len: member.len };
        let mut content = Lookahead::from_unbuffered(archive.content(&member));
        let is_image =
            member.kind == MemberKind::File && looks_like_image(&file, content.peek(SNIFF_LEN)?);
        if !is_image {
            other_files.push(file);
            ensure!(
                other_files.len() <= MAX_OTHER_FILES,
                "the tar holds a file tree, not a disk image; {ADVICE}"
            );
            continue;
        }
        if let Some((first, _)) = &unpacked {
            bail!("the tar holds several images, {} and {}; {ADVICE}", first.name, file.name);
        }
        log::info(format_args!("taking {} from the tar", file.name));
        let result = unpack(content, &file).with_context(|| format!("{} in the tar", file.name))?;
        unpacked = Some((file, result));
    }

    let Some((image, result)) = unpacked else {
        let names: Vec<_> = other_files.iter().map(|file| file.name.as_str()).collect();
        bail!("the tar holds no disk image among [{}]; {ADVICE}", names.join(", "));
    };
    ensure!(
        other_files.iter().all(|other| other.len <= image.len.max(LARGE_FILE_LEN)),
        "the tar holds a larger file than {}, so the image is in doubt; {ADVICE}",
        image.name
    );
    Ok(result)
}

/// Guesses from a file's name, its length and its `start`.
fn looks_like_image(file: &TarFile, start: &[u8]) -> bool {
    let base_name = file.name.rsplit('/').next().unwrap_or(&file.name).to_ascii_lowercase();
    let without_suffix = COMPRESSION_SUFFIXES.iter().find_map(|end| base_name.strip_suffix(end));
    let name = without_suffix.unwrap_or(&base_name);
    // macOS adds a `._name` of attributes for each file.
    if name.starts_with("._") {
        return false;
    }
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    let has_image_extension = extension.is_some_and(|found| IMAGE_EXTENSIONS.contains(&found));
    let is_large = file.len >= LARGE_FILE_LEN;
    match Format::detect(start) {
        Format::Qcow2 => true,
        Format::Compressed => has_image_extension || matches!(name, "disk" | "image") || is_large,
        _ => {
            let is_whole_sectors = file.len.is_multiple_of(SECTOR_LEN as u64);
            let is_program = start.starts_with(b"\x7fELF");
            (has_image_extension && file.len >= MIN_RAW_IMAGE_LEN)
                || (is_large && is_whole_sectors && !is_program)
        }
    }
}
