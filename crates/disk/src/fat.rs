//! FAT without the kernel's help, which may have no driver for it, or no code pages.
//!
//! fatfs finds and reads files, and builds new filesystems in memory. It does not change a disk,
//! since the order of its writes is not safe to interrupt; `edit` does that.

mod edit;
mod entry;
mod layout;
mod table;

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use fatfs::{FileSystem, FormatVolumeOptions, FsOptions};

use self::edit::Editor;
use self::layout::ENTRY_LEN;
use crate::{Access, OpenVolume, Volume, random};

/// The reads that one operation may take. A damaged filesystem can have a chain without an end.
const FUEL: u32 = 20_000_000;

struct Device {
    file: File,
    range: Range<u64>,
    position: Cell<u64>,
    fuel: Cell<u32>,
}

/// The volume's bytes, as fatfs wants them, for reading only.
struct Window(Rc<Device>);

impl Window {
    /// Where on the device the next `len` bytes are, cut to the volume, and moves past them.
    fn advance(&self, len: usize) -> io::Result<(u64, usize)> {
        let Device { range, position, fuel, .. } = &*self.0;
        fuel.set(fuel.get().checked_sub(1).ok_or(io::Error::other("the FAT is damaged"))?);
        let at = range.start.saturating_add(position.get());
        let len = range.end.saturating_sub(at).min(len as u64);
        position.set(position.get() + len);
        Ok((at, len as usize))
    }
}

impl Read for Window {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (at, len) = self.advance(buffer.len())?;
        self.0.file.read_exact_at(&mut buffer[..len], at).map(|()| len)
    }
}

impl Write for Window {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(io::ErrorKind::ReadOnlyFilesystem.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Window {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.position.set(match to {
            SeekFrom::Start(at) => at,
            SeekFrom::Current(by) => self.0.position.get().saturating_add_signed(by),
            SeekFrom::End(by) => (self.0.range.end - self.0.range.start).saturating_add_signed(by),
        });
        Ok(self.0.position.get())
    }
}

/// An open FAT filesystem. Names are matched in any case.
pub struct Fat {
    filesystem: FileSystem<Window>,
    device: Rc<Device>,
}

impl Fat {
    /// Opens `volume`. For writing, it must not be mounted.
    pub fn open(volume: &Volume, access: Access) -> io::Result<Self> {
        let OpenVolume { file, range } = volume.open(access)?;
        let device = Rc::new(Device { file, range, position: 0.into(), fuel: FUEL.into() });
        Ok(Self { filesystem: FileSystem::new(Window(device.clone()), FsOptions::new())?, device })
    }

    /// A new filesystem of `len` bytes with `files` at its top. `label` has at most 11 characters.
    pub fn build(
        label: &str,
        len: usize,
        sector_size: u16,
        files: &[(&str, String)],
    ) -> io::Result<Vec<u8>> {
        let mut image = io::Cursor::new(vec![0; len]);
        let mut padded = [b' '; 11];
        padded.iter_mut().zip(label.bytes()).for_each(|(place, byte)| *place = byte);
        let options = FormatVolumeOptions::new().bytes_per_sector(sector_size).volume_label(padded);
        fatfs::format_volume(&mut image, options.volume_id(random::uuid().as_fields().0))?;
        image.rewind()?;
        let filesystem = FileSystem::new(&mut image, FsOptions::new())?;
        for (name, content) in files {
            filesystem.root_dir().create_file(name)?.write_all(content.as_bytes())?;
        }
        filesystem.unmount()?;
        Ok(image.into_inner())
    }

    fn top(&self) -> fatfs::Dir<'_, Window> {
        self.device.fuel.set(FUEL);
        self.filesystem.root_dir()
    }

    /// A file's content.
    pub fn file(&self, path: &str) -> io::Result<impl Read> {
        self.top().open_file(path)
    }

    /// The names in a directory, sorted.
    pub fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let directory = if path.trim_matches('/').is_empty() {
            self.top()
        } else {
            self.top().open_dir(path)?
        };
        let mut names =
            directory.iter().map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        names.retain(|name| name != "." && name != "..");
        names.sort();
        Ok(names)
    }

    /// Gives the existing file `path` new content. After a kill or a power cut it has the old or
    /// the new, and at worst some clusters are lost. The filesystem needs room for both.
    pub fn replace(self, path: &str, content: &[u8]) -> io::Result<()> {
        let entry_at = self.entry_position(path)?;
        let mut editor = Editor::open(&self.device)?;
        editor.remove_leftovers()?;
        editor.replace(entry_at, content)
    }

    /// Removes the temporary file that an interrupted edit by the first release left on `volume`, as
    /// [`Fat::replace`] does. A volume that has none is not opened for writing.
    pub fn remove_leftovers(volume: &Volume) -> io::Result<()> {
        if Editor::open(&Self::open(volume, Access::ReadOnly)?.device)?.leftovers()?.is_empty() {
            return Ok(());
        }
        Editor::open(&Self::open(volume, Access::ReadWrite)?.device)?.remove_leftovers()
    }

    /// Where a file's directory entry is in the volume. fatfs does not say, but the entry is the
    /// last thing that its lookup reads.
    fn entry_position(&self, path: &str) -> io::Result<u64> {
        let mut file = self.top().open_file(path)?;
        let at = self.device.position.get().saturating_sub(ENTRY_LEN as u64);
        let mut entry = [0; ENTRY_LEN];
        self.device.file.read_exact_at(&mut entry, self.device.range.start + at)?;
        let len = file.seek(SeekFrom::End(0))? as u32;
        if !entry.ends_with(&len.to_le_bytes()) || !at.is_multiple_of(ENTRY_LEN as u64) {
            return Err(io::Error::other("its directory entry cannot be found"));
        }
        Ok(at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leftover_is_removed_without_an_edit_and_a_similar_name_stays() {
        let files = [("TINPLATE.TMP", "old".repeat(999)), ("TINPLATE.TMP2", "kept".to_owned())];
        let image = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&image, Fat::build("TEST", 1 << 20, 512, &files).unwrap()).unwrap();
        let volume = &Volume::all_on(image.path()).unwrap()[0];

        Fat::remove_leftovers(volume).unwrap();
        let fat = Fat::open(volume, Access::ReadOnly).unwrap();
        assert_eq!(fat.list("/").unwrap(), ["TINPLATE.TMP2"]);
        assert_eq!(io::read_to_string(fat.file("TINPLATE.TMP2").unwrap()).unwrap(), "kept");
        let usage = fat.filesystem.stats().unwrap();
        assert_eq!(usage.total_clusters() - usage.free_clusters(), 1);
    }
}
