//! Disk rules in a run with no machine. A container's sysfs is the host's, so rules are answered
//! here, among the files that stand for disks, and the action is given paths.

use anyhow::{Context, anyhow};
use tinplate_action::units;
use tinplate_catalog::Step;
use tinplate_catalog::contract::values::{
    DiskInfo, DiskName, DiskType, Exclusion, Inventory, MatchError, Transport, list_items,
};
use tinplate_catalog::contract::{Purpose, Setting, ValueKind};
use tinplate_vm::{Attachment, Rotation};

use super::drives::DiskFile;
use super::terminal::say;

/// Answers rules as the virtual machine would, by size, type, transport and serial.
pub struct Resolver {
    inventory: Inventory,
}

impl Resolver {
    pub fn new(files: &[DiskFile]) -> anyhow::Result<Self> {
        let disks = files.iter().map(|file| describe(file, files)).collect::<Result<_, _>>()?;
        Ok(Self { inventory: Inventory::new(disks) })
    }

    /// Puts paths in place of the rules in the settings of `step`. If this fails, the step must not
    /// be run.
    pub fn replace_rules(&self, step: &mut Step) -> anyhow::Result<()> {
        let settings = step.likely_contract().map(|contract| contract.settings.clone());
        for setting in settings.unwrap_or_default() {
            let variable = &setting.variable;
            let Some(value) = step.value(variable) else { continue };
            let replacement = self.replacement(&setting, value.trim());
            let Some(paths) = replacement.map_err(|error| anyhow!("{variable}: {error}"))? else {
                continue;
            };
            say(format_args!("{variable}={value} is {paths} here"));
            step.set(variable, paths);
        }
        Ok(())
    }

    /// `None` if `value` has no rule. What cannot be parsed is left for the action to refuse.
    fn replacement(&self, setting: &Setting, value: &str) -> Result<Option<String>, MatchError> {
        use ValueKind::{Disk, DiskOrFilesystem, Filesystem};
        if !matches!(setting.kind, Disk | Filesystem | DiskOrFilesystem) {
            return Ok(None);
        }
        if !setting.is_list {
            let Ok(DiskName::Rule(rule)) = value.parse() else { return Ok(None) };
            return Ok(Some(self.inventory.one(&rule)?.name.clone()));
        }
        let mut paths = Vec::new();
        let mut has_rule = false;
        for item in list_items(value) {
            let Ok(DiskName::Rule(rule)) = DiskName::of_list_item(item) else {
                paths.push(item);
                continue;
            };
            let disks = match setting.purpose {
                Some(Purpose::SparedDisks) => self.inventory.all_to_keep(&rule)?,
                _ => self.inventory.all(&rule)?,
            };
            paths.extend(disks.into_iter().map(|disk| disk.name.as_str()));
            has_rule = true;
        }
        if has_rule {
            // The action gets only paths, so it cannot refuse a rule that a comma has cut in two.
            DiskName::list(value).map_err(MatchError::Ambiguous)?;
        }
        Ok(has_rule.then(|| paths.join(",")))
    }
}

/// What Linux would say of `file`, which is one of `files`.
fn describe(file: &DiskFile, files: &[DiskFile]) -> anyhow::Result<DiskInfo> {
    let DiskFile { device, disk } = file;
    let metadata = disk.file.metadata();
    let size = metadata.with_context(|| format!("cannot read {}", disk.file.display()))?.len();
    let transport = match disk.attachment {
        Attachment::Virtio | Attachment::Scsi => Transport::Virtio,
        Attachment::Sata => Transport::Sata,
        Attachment::Usb => Transport::Usb,
        Attachment::Nvme | Attachment::NamespaceOf(_) => Transport::Nvme,
    };
    let disk_type = match disk.rotation {
        _ if transport == Transport::Nvme => DiskType::Nvme,
        Some(Rotation::SolidState) => DiskType::Ssd,
        _ => DiskType::Hdd,
    };
    let serial = match disk.attachment {
        Attachment::NamespaceOf(owner) => &files[owner].disk.serial,
        _ => &disk.serial,
    };
    Ok(DiskInfo {
        name: device.clone(),
        description: format!("{device} ({} serial={serial})", units::bytes(size)),
        size,
        disk_type,
        transport: Some(transport),
        serial: Some(serial.clone()),
        // A file has no slot, but its name settles a tie between namespaces.
        slot: Some(device.clone()),
        exclusion: (transport == Transport::Usb).then_some(Exclusion::Usb),
        ..DiskInfo::default()
    })
}
