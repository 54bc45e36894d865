//! A tar that holds one disk image.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;

use anyhow::{Context, bail, ensure};
use tar::{Archive, Entry, EntryType};
use tinplate_action::log;

use crate::format::{Format, SNIFF_LEN};
use crate::lookahead::{Lookahead, damaged, truncated};

/// Notes, licences and checksums may lie beside the image, but not a whole tree of files.
const MAX_OTHER_FILES: usize = 16;
const MAX_EXTENTS: usize = 1 << 20;
const NOT_A_TREE: &str = "pack just one disk image, or unpack a file tree with archive2disk";

/// Calls `unpack` with the archive's one image and its length, and reads the archive to its end.
pub fn with_image<T>(
    input: Lookahead,
    mut unpack: impl FnMut(Lookahead, u64) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let mut archive = Archive::new(input);
    // Otherwise whatever follows a blank block, such as a second archive, would go unseen.
    archive.set_ignore_zeros(true);
    let mut found: Option<(String, u64, T)> = None;
    let (mut others, mut largest_other) = (Vec::new(), 0);
    for entry in archive.entries()? {
        let entry = entry.context("cannot read the tar")?;
        let kind = entry.header().entry_type();
        if kind.is_dir() || kind == EntryType::XGlobalHeader {
            continue;
        }
        let is_file = kind.is_file() || kind.is_gnu_sparse() || kind.is_contiguous();
        let (name, file) = File::open(entry)?;
        let len = file.len;
        let mut content = Lookahead::unbuffered(file);
        if is_file && is_image(&name, len, content.peek(SNIFF_LEN)?) {
            if let Some((first, ..)) = &found {
                bail!("the tar holds several images, {first} and {name}; {NOT_A_TREE}");
            }
            log::info(format_args!("taking {name} from the tar"));
            let result = unpack(content, len).with_context(|| format!("{name} in the tar"))?;
            found = Some((name, len, result));
        } else {
            content.drain()?;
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

/// An entry's content, with the holes of a pax sparse file put back and its length enforced.
struct File<R> {
    entry: R,
    /// The parts of the content that the entry stores, in order.
    extents: VecDeque<Range<u64>>,
    len: u64,
    position: u64,
}

impl<'a, R: Read> File<Entry<'a, R>> {
    fn open(mut entry: Entry<'a, R>) -> io::Result<(String, Self)> {
        let bad_map = || damaged("tar", "a bad sparse map");
        let number = |text: &str| text.parse::<u64>().map_err(|_| bad_map());
        let mut name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let (mut sparse_len, mut map_is_inline, mut map) = (None, false, Vec::new());
        for extension in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let (Ok(key), Ok(value)) = (extension.key(), extension.value()) else { continue };
            match key.strip_prefix("GNU.sparse.") {
                Some("name") => name = value.to_owned(),
                Some("size" | "realsize") => sparse_len = Some(number(value)?),
                Some("major") => map_is_inline = value != "0",
                Some("map" | "offset" | "numbytes") => {
                    map.extend(value.split(',').map(number).collect::<io::Result<Vec<_>>>()?);
                }
                _ => {}
            }
        }
        if map_is_inline {
            map = inline_map(&mut entry)?.ok_or_else(bad_map)?;
        }
        let len = sparse_len.unwrap_or(entry.size());
        if sparse_len.is_none() {
            map = vec![0, len];
        }
        let mut extents = VecDeque::new();
        for [start, count] in map.as_chunks().0 {
            let in_order = extents.back().is_none_or(|last: &Range<u64>| last.end <= *start);
            let end = start.checked_add(*count).filter(|end| in_order && *end <= len);
            extents.push_back(*start..end.ok_or_else(bad_map)?);
        }
        Ok((name, Self { entry, extents, len, position: 0 }))
    }
}

/// Lines of decimal numbers, in whole blocks: a count, then that many offsets with lengths.
fn inline_map(entry: &mut impl Read) -> io::Result<Option<Vec<u64>>> {
    let (mut numbers, mut digits) = (Vec::new(), String::new());
    while numbers.len() <= 2 * MAX_EXTENTS && digits.len() <= 20 {
        let mut block = [0; 512];
        entry.read_exact(&mut block)?;
        for byte in block {
            if byte != b'\n' {
                digits.push(byte.into());
                continue;
            }
            let Ok(number) = std::mem::take(&mut digits).parse::<u64>() else { return Ok(None) };
            numbers.push(number);
            if numbers[0].checked_mul(2) == Some(numbers.len() as u64 - 1) {
                return Ok(Some(numbers.split_off(1)));
            }
        }
    }
    Ok(None)
}

impl<R: Read> Read for File<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.extents.pop_front_if(|extent| extent.end <= self.position).is_some() {}
        let next = self.extents.front().cloned().unwrap_or(self.len..self.len);
        let in_hole = self.position < next.start;
        let until = if in_hole { next.start } else { next.end };
        let mut count = (until - self.position).min(buffer.len() as u64) as usize;
        if in_hole {
            buffer[..count].fill(0);
        } else if count > 0 {
            let read = self.entry.read(&mut buffer[..count])?;
            count = Some(read).filter(|read| *read > 0).ok_or_else(truncated)?;
        }
        self.position += count as u64;
        Ok(count)
    }
}
