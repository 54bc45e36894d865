//! Building a root filesystem that the kernel unpacks into RAM.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use cpio::NewcBuilder;

use crate::debian::Sysroot;
use crate::kernel_modules::ModuleSet;
use crate::process::output;

// As in `st_mode`: the type of file, then its permissions.
const DIRECTORY_MODE: u32 = 0o040_755;
const FILE_MODE: u32 = 0o100_755;
const LINK_MODE: u32 = 0o120_777;

/// What is at one path of the archive.
enum Entry {
    Directory,
    /// A file with this content.
    File(Vec<u8>),
    /// A file with the content of this one on the host, which is read when the archive is written.
    Copy(PathBuf),
    /// A symbolic link to this target.
    Link(String),
}

impl Entry {
    fn mode(&self) -> u32 {
        match self {
            Self::Directory => DIRECTORY_MODE,
            Self::File(_) | Self::Copy(_) => FILE_MODE,
            Self::Link(_) => LINK_MODE,
        }
    }

    /// The bytes that follow its header in the archive.
    fn content(&self) -> anyhow::Result<Vec<u8>> {
        match self {
            Self::Directory => Ok(Vec::new()),
            Self::File(content) => Ok(content.clone()),
            Self::Copy(source) => {
                fs::read(source).with_context(|| format!("cannot read {}", source.display()))
            }
            Self::Link(target) => Ok(target.clone().into_bytes()),
        }
    }
}

/// The files of an initramfs, taken from a [`Sysroot`]. It starts with BusyBox.
pub struct Initramfs<'a> {
    packages: &'a Sysroot,
    /// Where BusyBox and depmod are found in a form that the host can run.
    host_tools: &'a Sysroot,
    /// Sorted, so that the kernel makes each directory before what is in it.
    entries: BTreeMap<PathBuf, Entry>,
}

impl<'a> Initramfs<'a> {
    /// `init` is the shell script that runs first.
    pub fn new(packages: &'a Sysroot, init: &str) -> anyhow::Result<Self> {
        Self::with_host_tools(packages, packages, init)
    }

    /// The same from `packages` of any architecture. `host_tools` has BusyBox and kmod for the host.
    pub fn with_host_tools(
        packages: &'a Sysroot,
        host_tools: &'a Sysroot,
        init: &str,
    ) -> anyhow::Result<Self> {
        let mut initramfs = Self { packages, host_tools, entries: BTreeMap::new() };
        initramfs.file("init", init);
        let applets = output(Command::new(host_tools.program("busybox")?).arg("--list"))?;
        for applet in applets.lines() {
            initramfs.link(format!("bin/{applet}"), "busybox");
        }
        initramfs.add("bin/busybox", Entry::Copy(packages.program("busybox")?));
        // Where the kernel looks when it wants a module.
        initramfs.link("sbin/modprobe", "../bin/busybox");
        for directory in ["dev", "proc", "sys", "tmp"] {
            initramfs.add(directory, Entry::Directory);
        }
        Ok(initramfs)
    }

    /// Adds `entry` and the directories above it.
    fn add(&mut self, path: impl Into<PathBuf>, entry: Entry) {
        let path = path.into();
        for parent in path.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty()) {
            self.entries.insert(parent.to_owned(), Entry::Directory);
        }
        self.entries.insert(path, entry);
    }

    /// Adds an executable file.
    pub fn file(&mut self, path: impl Into<PathBuf>, content: impl Into<Vec<u8>>) {
        self.add(path, Entry::File(content.into()));
    }

    /// Adds a symbolic link.
    pub fn link(&mut self, path: impl Into<PathBuf>, target: &str) {
        self.add(path, Entry::Link(target.into()));
    }

    /// Adds a file of the packages at its own path.
    pub fn copy(&mut self, path: &str) {
        self.add(path, Entry::Copy(self.packages.path(path)));
    }

    /// Adds the program `name` to `/usr/bin`, with its libraries.
    pub fn program(&mut self, name: &str) -> anyhow::Result<()> {
        self.program_at(&format!("usr/bin/{name}"), self.packages.program(name)?)
    }

    /// Adds `program`, a file among the packages, at `path` and with its libraries.
    pub fn program_at(&mut self, path: &str, program: PathBuf) -> anyhow::Result<()> {
        for library in self.packages.libraries(&program)? {
            let name = library.file_name().unwrap_or_default();
            self.add(Path::new("lib").join(name), Entry::Copy(library.clone()));
        }
        // The dynamic loader must be at the path that programs name.
        self.copy("lib64/ld-linux-x86-64.so.2");
        self.add(path, Entry::Copy(program));
        Ok(())
    }

    /// Adds kernel modules with their dependencies, for `modprobe` and for loading on demand.
    pub fn modules(&mut self, names: &[&str]) -> anyhow::Result<()> {
        self.modules_of(self.packages, names)
    }

    /// The same for the kernel in other packages than its own.
    pub fn modules_of(&mut self, kernel: &Sysroot, names: &[&str]) -> anyhow::Result<()> {
        let version = kernel.kernel_version()?;
        let directory = format!("lib/modules/{version}");
        // depmod writes beside the modules, so it is given a tree of its own that links to them.
        let scratch_root = tempfile::tempdir()?;
        let scratch_directory = scratch_root.path().join(&directory);
        fs::create_dir_all(&scratch_directory)?;
        symlink(kernel.path(&directory).join("kernel"), scratch_directory.join("kernel"))?;
        output(
            self.host_tools.command("depmod")?.arg("-b").arg(scratch_root.path()).arg(&version),
        )?;
        let dependency_index = fs::read_to_string(scratch_directory.join("modules.dep"))?;
        let alias_index = fs::read_to_string(scratch_directory.join("modules.alias"))?;

        let modules = ModuleSet::select(names, &dependency_index, &alias_index)?;
        for file in modules.files {
            let path = format!("{directory}/{file}");
            self.add(&path, Entry::Copy(kernel.path(&path)));
        }
        self.file(format!("{directory}/modules.dep"), modules.dependency_index);
        self.file(format!("{directory}/modules.alias"), modules.alias_index);
        Ok(())
    }

    /// Writes the archive, uncompressed.
    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        let mut archive = BufWriter::new(File::create(path)?);
        for (inode, (name, entry)) in (1..).zip(&self.entries) {
            let content = entry.content()?;
            let header = NewcBuilder::new(&name.to_string_lossy()).ino(inode).mode(entry.mode());
            let mut file = header.write(&mut archive, content.len().try_into()?);
            file.write_all(&content)?;
            file.finish()?;
        }
        Ok(cpio::newc::trailer(archive)?.flush()?)
    }
}
