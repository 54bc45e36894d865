//! The real lvm on a test's own loop devices, and what it says of them beside what we read.

use std::fs::File;

use serde_json::Value;
use tinplate_disk::lvm::{self, Label, VolumeKind};

use crate::fixture::Fixture;

/// lvm, kept to some devices and away from the kernel's device-mapper.
pub struct Lvm<'a> {
    fixture: &'a Fixture,
    devices: Vec<String>,
}

impl<'a> Lvm<'a> {
    pub fn on(fixture: &'a Fixture, devices: &[&str]) -> Self {
        let accepted: String = devices.iter().map(|path| format!("\"a|^{path}$|\", ")).collect();
        let locks = fixture.path("locks");
        fixture.put(
            "lvm.conf",
            format!(
                "devices {{ global_filter = [{accepted}\"r|.*|\"] }}
                 backup {{ backup = 0 archive = 0 }}
                 global {{ activation = 0 locking_dir = {locks:?} }}"
            ),
        );
        Self { fixture, devices: devices.iter().map(ToString::to_string).collect() }
    }

    fn script(&self, command: &str) -> String {
        let devices = self.devices.join(",");
        format!("LVM_SYSTEM_DIR=$PWD lvm {command} --yes --driverloaded n --devices {devices}")
    }

    #[track_caller]
    pub fn run(&self, command: &str) -> String {
        self.fixture.sh(&self.script(command))
    }

    /// Runs a command that lvm may refuse, and tells whether it succeeded.
    pub fn attempt(&self, command: &str) -> bool {
        self.fixture.run(&self.script(command)).is_ok()
    }

    /// The rows that `command`, such as `pvs`, gives for `columns`. Sizes are in bytes.
    fn report(&self, command: &str, columns: &str) -> Vec<Value> {
        let options = format!("--reportformat json --units b --nosuffix -o {columns}");
        let json: Value = serde_json::from_str(&self.run(&format!("{command} {options}"))).unwrap();
        let table = json["report"][0].as_object().unwrap().values().next().unwrap();
        table.as_array().unwrap().clone()
    }

    /// Asserts that we read the labels, and the one group on the devices, as lvm does. Gives that.
    pub fn assert_read_alike(&self, case: &str) -> lvm::VolumeGroup {
        let columns = "pv_name,pv_uuid,pv_mda_count,pv_mda_size,pe_start,\
                       vg_name,vg_uuid,vg_seqno,vg_extent_size";
        let physical = self.report("pvs", columns);
        let mut copies = Vec::new();
        for row in &physical {
            let mut file = File::open(text(row, "pv_name")).unwrap();
            let label = Label::read(&mut file).unwrap().unwrap();
            let sizes = label.metadata_areas.iter().map(|area| area.end - area.start);
            assert_eq!(label.id.to_string(), text(row, "pv_uuid"), "{case}");
            assert_eq!(sizes.len() as u64, number(row, "pv_mda_count"), "{case}");
            assert_eq!(sizes.min().unwrap_or(0), number(row, "pv_mda_size"), "{case}");
            copies.extend(label.read_group(&mut file).unwrap());
        }
        let [group] = lvm::newest(copies).try_into().unwrap();
        assert_eq!(group.name, text(&physical[0], "vg_name"), "{case}");
        assert_eq!(group.id.to_string(), text(&physical[0], "vg_uuid"), "{case}");
        assert_eq!(group.seqno, number(&physical[0], "vg_seqno"), "{case}");

        let mut expected = self.segments(&physical);
        let mut actual = segments_of(&group);
        expected.sort();
        actual.sort();
        assert_eq!(actual, expected, "{case}");
        group
    }

    /// Every segment of every volume, as lvs has it.
    fn segments(&self, physical: &[Value]) -> Vec<Segment> {
        let columns = "lv_name,lv_uuid,lv_dm_path,lv_layout,lv_role,\
                       seg_start,seg_size,seg_pe_ranges";
        let mut segments = Vec::new();
        for row in self.report("lvs --all --segments", columns) {
            let name = text(&row, "lv_name");
            let role = text(&row, "lv_role");
            let start = number(&row, "seg_start");
            let areas = text(&row, "seg_pe_ranges").split_whitespace();
            let is_snapshot = role.contains("snapshot") || role.contains("origin");
            segments.push(Segment {
                mapper_path: text(&row, "lv_dm_path").to_owned(),
                id: text(&row, "lv_uuid").to_owned(),
                is_visible: !name.starts_with('['),
                is_linear: text(&row, "lv_layout") == "linear" && !is_snapshot,
                start,
                end: start + number(&row, "seg_size"),
                extents: areas.filter_map(|area| describe_area(area, physical)).collect(),
            });
        }
        segments
    }
}

/// What is compared of one segment.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Segment {
    mapper_path: String,
    id: String,
    is_visible: bool,
    is_linear: bool,
    start: u64,
    end: u64,
    /// Each is a physical volume's ID and a range of its bytes.
    extents: Vec<String>,
}

fn segments_of(group: &lvm::VolumeGroup) -> Vec<Segment> {
    let describe = |extent: &lvm::Extent| format!("{} {:?}", extent.physical_volume, extent.range);
    let mut segments = Vec::new();
    for volume in &group.volumes {
        let name = lvm::Name { group: group.name.clone(), volume: volume.name.clone() };
        // lvs never lists the volume that ties a snapshot to its origin.
        for segment in volume.segments.iter().filter(|segment| segment.kind != "snapshot") {
            segments.push(Segment {
                mapper_path: format!("/dev/mapper/{}", name.mapper_name()),
                id: volume.id.to_string(),
                is_visible: volume.is_visible,
                is_linear: volume.kind == VolumeKind::Linear,
                start: segment.range.start,
                end: segment.range.end,
                extents: segment.extents.iter().map(describe).collect(),
            });
        }
    }
    segments
}

/// Turns `/dev/loop0:2-3` into an ID and bytes. `None` for an area of a hidden volume.
fn describe_area(area: &str, physical: &[Value]) -> Option<String> {
    let (device, extents) = area.split_once(':').unwrap();
    let row = physical.iter().find(|row| text(row, "pv_name") == device)?;
    let (first, last) = extents.split_once('-').unwrap();
    let offset = |extent: u64| number(row, "pe_start") + extent * number(row, "vg_extent_size");
    let range = offset(first.parse().unwrap())..offset(last.parse::<u64>().unwrap() + 1);
    Some(format!("{} {range:?}", text(row, "pv_uuid")))
}

fn text<'a>(row: &'a Value, column: &str) -> &'a str {
    row[column].as_str().unwrap()
}

fn number(row: &Value, column: &str) -> u64 {
    text(row, column).parse().unwrap()
}
