//! Making kernel arguments last through a firmware boot, by editing the disk's boot loaders.

use anyhow::{Context, bail, ensure};
use tinplate_action::{document, log};

use crate::menu::{Entry, Menu};
use crate::pe::Pe;
use crate::{BootDisk, BootFile, bls, cmdline, discover, grub, kernel, uki};

/// The kernel drops what is beyond this, on amd64 and arm64.
const MAX_LEN: usize = 2047;

/// Adds `extra` to every entry of every loader on `disk`, replacing each file atomically.
///
/// All edits are first made in memory, and the menu that this machine's firmware will show is read
/// again from them. If its default entry would not get the arguments, nothing is written. A
/// failure with another loader is only a warning.
pub fn append(mut disk: BootDisk, extra: &str, uefi: bool) -> anyhow::Result<()> {
    ensure!(
        !cmdline::split(extra).contains(&"--"),
        "arguments for init, after --, cannot be added"
    );
    ensure!(!cmdline::has_open_quote(extra), "a double quote in the arguments is not closed");
    let found = discover::for_firmware(&disk, uefi);
    let default = found.firmware_menu().and_then(Menu::loaders_choice);
    let unsupported = default.map_or(found.unsupported.clone(), Entry::unsupported_reason);
    if let Some(reason) = unsupported {
        bail!(
            "cannot add arguments: {reason}; edit that loader's config with writefile or cexec, or \
             build the arguments into the image"
        );
    }
    let Some(main) = found.firmware_menu() else {
        let problems: String =
            found.problems.iter().map(|problem| format!("; {problem}")).collect();
        bail!(
            "cannot find the boot loader that this machine's {} firmware will use on {}{problems}; \
             use a newer installer kernel, or build the arguments into the image",
            if uefi { "UEFI" } else { "BIOS" },
            disk.summary()
        );
    };
    let (default, _) =
        main.unattended_entry().context("the disk's default entry does not boot Linux")?;
    if default.is_special() {
        log::warn(format_args!(
            "the default entry, '{}', resets, wipes or rescues",
            default.title()
        ));
    }
    let essential = default.defined_in.clone();
    let mut seen: Vec<&BootFile> = Vec::new();
    let entries =
        found.menus.iter().flat_map(|menu| menu.bootable().map(move |(it, _)| (menu, it)));
    for (menu, entry) in entries {
        let file = &entry.defined_in;
        if seen.contains(&file) {
            continue;
        }
        seen.push(file);
        match edit(&disk, menu, entry, extra)
            .with_context(|| format!("cannot edit {}", disk.describe(file)))
        {
            Ok(Some(content)) => disk.stage(file.clone(), content),
            Ok(None) => {
                log::info(format_args!("{} has the arguments already", disk.describe(file)))
            }
            Err(error) if *file == essential => return Err(error),
            Err(error) => log::warn(format_args!("{error:#}; this machine will not boot from it")),
        }
    }
    found.problems.iter().for_each(|problem| log::warn(format_args!("left as it is: {problem}")));
    ensure!(
        uefi || default.source != "uki",
        "this is a BIOS machine, and the disk has only a UKI, which needs UEFI; use an image with GRUB"
    );

    let after = discover::for_firmware(&disk, uefi);
    let default = after.firmware_menu().and_then(Menu::unattended_entry);
    let (default, linux) = default.context("the edit broke the boot menu")?;
    if let Some(defect) = &default.defect {
        bail!("{defect}; give that argument in CMD_LINE_APPEND too, or correct it in the image");
    }
    let line = &linux.cmdline;
    ensure!(
        line.len() <= MAX_LEN,
        "the command line would be longer than the kernel's {MAX_LEN} bytes; shorten it"
    );
    ensure!(
        !cmdline::has_open_quote(line) || cmdline::has(line, extra),
        "the default entry has a double quote that is not closed, and that would take in the \
         arguments; correct it in the image"
    );
    ensure!(
        cmdline::has(line, extra),
        "the default entry would boot with `{}`, because a GRUB variable supplies, alters or cuts \
         off one of the arguments; change it in the image's grubenv or grub.cfg",
        cmdline::redacted(line)
    );
    let [old, new] = [&found, &after].map(|it| it.menus.iter().flat_map(Menu::bootable));
    for ((entry, old), (_, new)) in old.zip(new) {
        ensure!(
            entry.defect.is_some() || cmdline::keeps(&old.cmdline, &new.cmdline, extra),
            "the entry '{}' would lose other arguments, which a GRUB variable adds to one that is \
             replaced; put a space before that variable in the image",
            entry.title()
        );
    }
    disk.commit()?;
    log::info(format_args!("the firmware will boot with: {}", cmdline::redacted(line)));
    Ok(())
}

/// The new content of the file that defines `entry`, if it must change.
fn edit(
    disk: &BootDisk,
    menu: &Menu,
    entry: &Entry,
    extra: &str,
) -> anyhow::Result<Option<Vec<u8>>> {
    let file = disk.reader(&entry.defined_in)?;
    if entry.source == "uki" {
        return edit_image(&kernel::read(file)?, extra);
    }
    // The text as the menu was read from it: without a byte order mark, and with plain line ends.
    let old = document::read(file)?;
    let implied = entry.linux.as_ref().map_or("", |linux| &linux.cmdline);
    let new = match entry.source {
        "grub" => grub::append(&old, extra, menu.dialect)?,
        _ if menu.is_grub => grub::append_to_entry(&old, extra, implied)?,
        _ => {
            // systemd-boot passes the options on as they are.
            let line = format!("options {}", cmdline::append(implied, extra));
            bls::with_options(&old, &line, usize::MAX)
        }
    };
    Ok((new != old).then(|| new.into()))
}

/// Other profiles that have a command line of their own, such as Talos's reset, keep it.
fn edit_image(image: &[u8], extra: &str) -> anyhow::Result<Option<Vec<u8>>> {
    let pe = Pe::parse(image).context("it is no PE file")?;
    let section =
        uki::section(&pe, 0, ".cmdline").context("it has no command line; build it with one")?;
    let range = section.content();
    let old =
        uki::text(image.get(range.start as usize..range.end as usize).context("it is truncated")?);
    if cmdline::has(&old, extra) {
        return Ok(None);
    }
    ensure!(
        !pe.is_signed(),
        "the UKI is signed, and an edit would break its signature; build the arguments into the \
         image (for Talos, an Image Factory schematic's extraKernelArgs), use an unsigned image, or \
         give Talos its config in maintenance mode"
    );
    pe.with_content(image, section, cmdline::append(&old, extra).as_bytes()).map(Some)
}
