//! Building a root filesystem that the kernel unpacks into RAM.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;
use cpio::NewcBuilder;

use crate::debian::Sysroot;
use crate::process::output;

const DIRECTORY: u32 = 0o040_755;
const FILE: u32 = 0o100_755;
const LINK: u32 = 0o120_777;

enum Entry {
    Copy(PathBuf),
    /// A mode, and the file's content or the link's target.
    Inline(u32, Vec<u8>),
}

/// The files of an initramfs, taken from a [`Sysroot`]. It starts with BusyBox.
pub struct Initramfs<'a> {
    packages: &'a Sysroot,
    /// Where BusyBox and depmod are found in a form that the host can run.
    host_tools: &'a Sysroot,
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
        let mut new = Self { packages, host_tools, entries: BTreeMap::new() };
        new.file("init", init);
        let applets = output(Command::new(host_tools.program("busybox")?).arg("--list"))?;
        for applet in applets.lines() {
            new.link(format!("bin/{applet}"), "busybox");
        }
        new.add("bin/busybox", Entry::Copy(packages.program("busybox")?));
        // Where the kernel looks when it wants a module.
        new.link("sbin/modprobe", "../bin/busybox");
        for directory in ["dev", "proc", "sys", "tmp"] {
            new.add(directory, Entry::Inline(DIRECTORY, Vec::new()));
        }
        Ok(new)
    }

    fn add(&mut self, path: impl Into<PathBuf>, entry: Entry) {
        let path = path.into();
        for parent in path.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty()) {
            self.entries.insert(parent.to_owned(), Entry::Inline(DIRECTORY, Vec::new()));
        }
        self.entries.insert(path, entry);
    }

    /// Adds an executable file.
    pub fn file(&mut self, path: impl Into<PathBuf>, content: impl Into<Vec<u8>>) {
        self.add(path, Entry::Inline(FILE, content.into()));
    }

    /// Adds a symbolic link.
    pub fn link(&mut self, path: impl Into<PathBuf>, target: &str) {
        self.add(path, Entry::Inline(LINK, target.into()));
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
        self.copy("lib64/ld-linux-x86-64.so.2");
        self.add(path, Entry::Copy(program));
        Ok(())
    }

    /// Adds kernel modules with their dependencies, for `modprobe` and for loading on demand.
    pub fn modules(&mut self, names: &[&str]) -> anyhow::Result<()> {
        let version = self.packages.kernel_version()?;
        let directory = format!("lib/modules/{version}");
        // depmod writes beside the modules, so it is given a tree of its own that links to them.
        let base = tempfile::tempdir()?;
        let index = base.path().join(&directory);
        fs::create_dir_all(&index)?;
        std::os::unix::fs::symlink(
            self.packages.path(&directory).join("kernel"),
            index.join("kernel"),
        )?;
        output(self.host_tools.command("depmod")?.arg("-b").arg(base.path()).arg(&version))?;
        let read = |name| fs::read_to_string(index.join(name));

        let name_of =
            |path: &str| Some(path.rsplit('/').next()?.split('.').next()?.replace('-', "_"));
        let dependencies = read("modules.dep")?;
        let mut files = BTreeSet::new();
        for name in names {
            let is_it =
                |line: &&str| line.split(':').next().and_then(name_of).as_deref() == Some(name);
            let line = dependencies.lines().find(is_it);
            let line = line.with_context(|| format!("the kernel has no module {name}"))?;
            files.extend(line.split([':', ' ']).filter(|file| !file.is_empty()));
        }
        files.iter().for_each(|file| self.copy(&format!("{directory}/{file}")));

        // BusyBox reads the indexes anew for each module, so they hold only what is there.
        let included: BTreeSet<_> = files.iter().copied().filter_map(name_of).collect();
        let mut keep = |name: &str, text: &str, wanted: &dyn Fn(&str) -> bool| {
            let lines = text.lines().filter(|line| wanted(line)).map(|line| format!("{line}\n"));
            self.file(format!("{directory}/{name}"), lines.collect::<String>());
        };
        keep("modules.dep", &dependencies, &|line| {
            line.split(':').next().is_some_and(|it| files.contains(it))
        });
        keep("modules.alias", &read("modules.alias")?, &|line| {
            line.rsplit(' ').next().is_some_and(|name| included.contains(name))
        });
        Ok(())
    }

    /// Writes the archive, uncompressed.
    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        let mut archive = BufWriter::new(File::create(path)?);
        for (inode, (name, entry)) in (1..).zip(&self.entries) {
            let (mode, content) = match entry {
                Entry::Inline(mode, content) => (*mode, content.clone()),
                Entry::Copy(source) => (
                    FILE,
                    fs::read(source)
                        .with_context(|| format!("cannot read {}", source.display()))?,
                ),
            };
            let header = NewcBuilder::new(&name.to_string_lossy()).ino(inode).mode(mode);
            let mut file = header.write(&mut archive, content.len().try_into()?);
            file.write_all(&content)?;
            file.finish()?;
        }
        Ok(cpio::newc::trailer(archive)?.flush()?)
    }
}
