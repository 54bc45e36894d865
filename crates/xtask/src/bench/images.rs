//! The two images that are timed, in each packing.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tinplate_rig::Tools;
use tinplate_rig::data::{self, MIB};
use tinplate_vm::process::output;
use tinplate_vm::{Installer, cache};

const OS_CONTENT: u64 = 660 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Image {
    /// 2 GiB of ext4 that holds 660 MiB of real programs and libraries.
    Os,
    /// 4 GiB with a GPT and 200 MiB of noise, like Talos's.
    Sparse,
}

impl Image {
    pub fn name(self) -> &'static str {
        match self {
            Self::Os => "os",
            Self::Sparse => "sparse",
        }
    }

    /// The cached raw file.
    pub fn raw(self, tools: &Tools) -> anyhow::Result<PathBuf> {
        let directory = cache::entry("bench", self.name(), |directory| match self {
            Self::Os => os(tools, directory),
            Self::Sparse => sparse(tools, directory),
        })?;
        Ok(directory.join("disk.raw"))
    }

    /// The cached file that `script` makes as `packed` from `$RAW`.
    pub fn packed(self, tools: &Tools, script: &str) -> anyhow::Result<PathBuf> {
        let raw = self.raw(tools)?;
        let directory = cache::entry("bench", &format!("{raw:?} {script}"), |directory| {
            eprintln!("Packing {}: {script}", self.name());
            output(tools.shell(directory, script).env("RAW", &raw)).map(drop)
        })?;
        Ok(directory.join("packed"))
    }
}

fn os(tools: &Tools, directory: &Path) -> anyhow::Result<()> {
    let rust = output(std::process::Command::new("rustc").args(["--print", "sysroot"]))?;
    let mut sources = vec![Installer::prepare()?.packages.path("")];
    sources.extend(tools.sysroots.iter().map(|sysroot| sysroot.path("")));
    sources.push(Path::new(rust.trim()).join("lib"));

    let files = directory.join("files");
    std::fs::create_dir(&files)?;
    let mut total = 0;
    for source in sources {
        for path in
            tools.run(&source, "find . -type f | sort")?.lines().map(|name| source.join(name))
        {
            let mut magic = [0; 4];
            let is_program =
                File::open(&path)?.read_exact(&mut magic).is_ok() && magic == *b"\x7fELF";
            let copy = files.join(path.file_name().unwrap_or_default());
            if is_program && !copy.exists() && total + path.metadata()?.len() <= OS_CONTENT {
                total += std::fs::copy(&path, copy)?;
            }
        }
    }
    tools.run(directory, "mke2fs -q -t ext4 -d files disk.raw 2G; rm -r files").map(drop)
}

fn sparse(tools: &Tools, directory: &Path) -> anyhow::Result<()> {
    tools
        .run(directory, "truncate -s 4G disk.raw; sgdisk -n 1:1M:+2000M -n 2:0:+2000M disk.raw")?;
    let disk = File::options().write(true).open(directory.join("disk.raw"))?;
    for start in [2, 2002] {
        disk.write_all_at(&data::noise(start, 100 * MIB), start * MIB as u64)?;
    }
    Ok(())
}

/// How many MiB of `raw` are in blocks of 64 KiB that are not all zeros.
pub fn nonzero_mib(raw: &Path) -> anyhow::Result<usize> {
    let (mut file, mut block, mut count) = (File::open(raw)?, vec![0; 64 << 10], 0);
    while file.read_exact(&mut block).is_ok() {
        count += usize::from(!data::is_all(&block, 0));
    }
    Ok(count.div_ceil(16))
}
