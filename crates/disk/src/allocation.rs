//! A linear logical volume on the devices that hold it, and getting a device for it.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;

use anyhow::ensure;

use crate::access::{Access, HeldDevice};
use crate::inventory::{self, BlockDevice};
use crate::loop_device;
use crate::lvm::{Id, Label};
use crate::mapper::{self, LinearTarget};
use crate::storage::Storage;
use crate::volume::Volume;
use crate::window::Window;

/// A partition, disk or array that LVM uses.
pub struct PhysicalVolume {
    pub volume: Volume,
    /// The volume's `device`, open for reading.
    pub file: File,
    pub label: Label,
}

impl PhysicalVolume {
    /// `range` of this, as bytes of its `file`.
    pub fn in_file(&self, range: &Range<u64>) -> Range<u64> {
        let start = self.volume.range.start;
        start + range.start..start + range.end
    }

    /// A loop device over `range` of this.
    fn attach(&self, range: &Range<u64>, access: Access) -> anyhow::Result<HeldDevice> {
        let _guard = self.volume.keep_nodes();
        match self.volume.node() {
            // While a partition is open, the kernel refuses to take it away.
            Some(node) => loop_device::share_or_attach(&node, range.clone(), access),
            None => loop_device::share_or_attach(&self.volume.device, self.in_file(range), access),
        }
    }

    /// A device that is exactly this. Device-mapper claims what it maps, and a claim on the whole
    /// disk would keep the other partitions from being mounted.
    fn device(&self, access: Access) -> anyhow::Result<HeldDevice> {
        let _guard = self.volume.keep_nodes();
        match self.volume.node() {
            Some(node) => Ok(HeldDevice::kept_by(File::open(&node)?, node)),
            None => self.attach(&(0..self.volume.size()), access),
        }
    }
}

/// Adjacent bytes of one physical volume.
pub struct Run {
    pub physical_volume: Rc<PhysicalVolume>,
    pub range: Range<u64>,
}

/// Where a logical volume lies.
pub struct Allocation {
    pub group_id: Id,
    pub id: Id,
    pub is_writable: bool,
    /// In the volume's order.
    pub runs: Vec<Run>,
}

impl Allocation {
    /// The volume's bytes, read without any help from the kernel.
    pub fn window(&self) -> Window<'_> {
        let mut window = Window::empty();
        for Run { physical_volume, range } in &self.runs {
            window.push(&physical_volume.file, physical_volume.in_file(range));
        }
        window
    }

    /// The storage of its first run, which tells it from its clones.
    pub fn storage(&self) -> Option<Storage> {
        let Run { physical_volume, range } = self.runs.first()?;
        let range = physical_volume.in_file(range);
        let device = Storage::of(&physical_volume.volume.device)?;
        Some(device.part(range.start, range.end - range.start))
    }

    /// The device that lvm has made for it. The IDs alone could be those of a clone.
    pub fn active_device(&self) -> Option<BlockDevice> {
        let uuid = format!("LVM-{}{}", self.group_id.compact(), self.id.compact());
        let mut devices = inventory::disks().into_iter();
        let device = devices.find(|device| device.attribute("dm/uuid").as_ref() == Some(&uuid))?;
        Storage::of_device(&device).overlaps(&self.storage()?).then_some(device)
    }

    /// A device that is exactly this volume.
    pub fn device(&self, access: Access) -> anyhow::Result<HeldDevice> {
        if let Some(active) = self.active_device() {
            let size: u64 = self.runs.iter().map(|run| run.range.end - run.range.start).sum();
            ensure!(
                active.size() == size,
                "it is active as {active}, which is not the size in its metadata; refresh or \
                 deactivate it with lvchange"
            );
            return Ok(HeldDevice::permanent(active.node()?));
        }
        let access = if self.is_writable { access } else { Access::ReadOnly };
        match &self.runs[..] {
            [only] => only.physical_volume.attach(&only.range, access),
            _ => self.map(access),
        }
    }

    fn map(&self, access: Access) -> anyhow::Result<HeldDevice> {
        /// A physical volume's device, which is held until the mapping holds it.
        struct Underlying<'a> {
            id: &'a Id,
            number: u64,
            _device: HeldDevice,
        }

        let mut underlying: Vec<Underlying> = Vec::new();
        let mut table = Vec::new();
        for Run { physical_volume, range } in &self.runs {
            let id = &physical_volume.label.id;
            let number = match underlying.iter().find(|known| known.id == id) {
                Some(known) => known.number,
                None => {
                    let device = physical_volume.device(access)?;
                    let number = device.node.metadata()?.rdev();
                    underlying.push(Underlying { id, number, _device: device });
                    number
                }
            };
            let len = range.end - range.start;
            table.push(LinearTarget { device: number, offset: range.start, len });
        }
        // udev and lvm want a name without `!`.
        mapper::map(&self.id.compact().replace('!', "_"), &table, access)
    }
}
