//! FAT without the kernel's help, which may have no driver for it, or no code pages.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::rc::Rc;

use fatfs::{FileSystem, FormatVolumeOptions, FsOptions};
use nix::fcntl::OFlag;

use crate::{Access, Volume, random};

/// The reads that one operation may take. A damaged filesystem can have a chain without an end.
const FUEL: u32 = 20_000_000;
const ENTRY_LEN: u64 = 32;
const TEMPORARY: &str = "TINPLATE.TMP";

struct Device {
    file: File,
    range: Range<u64>,
    position: Cell<u64>,
    fuel: Cell<u32>,
}

/// The volume's bytes, as fatfs wants them.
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
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let (at, len) = self.advance(data.len())?;
        self.0.file.write_all_at(&data[..len], at).map(|()| len)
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
        let (path, range) = match volume.node() {
            Some(node) => (node, 0..volume.range.end - volume.range.start),
            None => (volume.device.clone(), volume.range.clone()),
        };
        let write = access == Access::ReadWrite;
        let flags = if write && !path.is_file() { OFlag::O_EXCL } else { OFlag::empty() };
        let file = File::options().read(true).write(write).custom_flags(flags.bits()).open(path)?;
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

    /// Gives the existing file `path` new content. After a power cut it has the old or the new,
    /// and at worst some clusters are lost.
    ///
    /// FAT cannot rename over a file. So the content goes into a second file, and the two
    /// directory entries then trade their clusters, never sharing any.
    pub fn replace(self, path: &str, content: &[u8]) -> io::Result<()> {
        let mut temporary = self.top().create_file(TEMPORARY)?;
        let written = temporary
            .truncate()
            .and_then(|()| temporary.write_all(content))
            .and_then(|()| temporary.flush());
        drop(temporary);
        let traded = written.and_then(|()| {
            let ((real_at, real), (spare_at, spare)) = (self.entry(path)?, self.entry(TEMPORARY)?);
            let steps =
                [(spare_at, spare, [0; _]), (real_at, real, spare), (spare_at, spare, real)];
            for (at, mut entry, donor) in steps {
                // The first cluster's high half, its low half, and the length.
                entry[20..22].copy_from_slice(&donor[20..22]);
                entry[26..].copy_from_slice(&donor[26..]);
                self.device.file.sync_all()?;
                self.device.file.write_all_at(&entry, at)?;
            }
            self.device.file.sync_all()
        });
        let removed = self.top().remove(TEMPORARY);
        traded.and(removed).and(self.filesystem.unmount()).and(self.device.file.sync_all())
    }

    /// A file's directory entry and its place on the device. It is the last thing that a lookup reads.
    fn entry(&self, path: &str) -> io::Result<(u64, [u8; ENTRY_LEN as usize])> {
        let mut file = self.top().open_file(path)?;
        let at = self.device.range.start + self.device.position.get().saturating_sub(ENTRY_LEN);
        let mut entry = [0; _];
        self.device.file.read_exact_at(&mut entry, at)?;
        if entry[28..] != (file.seek(SeekFrom::End(0))? as u32).to_le_bytes()
            || !at.is_multiple_of(ENTRY_LEN)
        {
            return Err(io::Error::other("its directory entry cannot be found"));
        }
        Ok((at, entry))
    }
}
