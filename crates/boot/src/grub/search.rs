//! GRUB's commands that ask about volumes: `search` and `probe`.

use std::cmp::Reverse;

use super::options::{OptionSpec, Options};
use super::shell::Shell;
use crate::disk::VolumeId;

const SEARCH_OPTIONS: [OptionSpec; 14] = [
    OptionSpec::flag("file").short('f'),
    OptionSpec::flag("label").short('l'),
    OptionSpec::flag("fs-uuid").short('u'),
    OptionSpec::with_optional_value("set").short('s'),
    OptionSpec::flag("no-floppy").short('n'),
    OptionSpec::flag("efidisk-only"),
    OptionSpec::flag("cryptodisk-only"),
    OptionSpec::flag("root-dev-only").short('r'),
    OptionSpec::with_value("hint").short('h'),
    OptionSpec::with_value("hint-arc"),
    OptionSpec::with_value("hint-baremetal"),
    OptionSpec::with_value("hint-bios"),
    OptionSpec::with_value("hint-efi"),
    OptionSpec::with_value("hint-ieee1275"),
];

const PROBE_OPTIONS: [OptionSpec; 4] = [
    OptionSpec::with_value("set").short('s'),
    OptionSpec::flag("fs-uuid").short('u'),
    OptionSpec::flag("label").short('l'),
    OptionSpec::flag("part-uuid"),
];

/// What a search knows its volume by.
#[derive(Clone, Copy)]
enum SearchBy {
    Label,
    Uuid,
    File,
}

/// What `search` is asked for.
struct Query<'a> {
    by: SearchBy,
    /// The label, the UUID or the file's path.
    key: &'a str,
    /// The variable that gets the device's name.
    variable: Option<&'a str>,
    /// The devices to try first.
    hints: Vec<&'a str>,
}

impl<'a> Query<'a> {
    /// Reads the `KEY [VARIABLE [HINT…]]` of a command such as `search.fs_uuid`.
    fn from_positions(by: SearchBy, arguments: &'a [String]) -> Option<Self> {
        let mut arguments = arguments.iter().map(String::as_str);
        let key = arguments.next()?;
        let variable = arguments.next();
        Some(Self { by, key, variable, hints: arguments.collect() })
    }

    /// Reads the options of `search`. `platform` is the value of `$grub_platform`.
    fn from_options(arguments: &'a [String], platform: &str) -> Option<Self> {
        let options = Options::parse(arguments, &SEARCH_OPTIONS)?;
        let by = if options.has("label") {
            SearchBy::Label
        } else if options.has("fs-uuid") {
            SearchBy::Uuid
        } else if options.has("file") {
            SearchBy::File
        } else {
            return None;
        };

        // GRUB ignores hints for platforms that it does not know.
        let operand = options.operands.iter().find(|operand| !operand.starts_with("--hint-"));
        let mut variable = options.value("set");
        let key = match operand {
            Some(operand) => *operand,
            // In `--set KEY`, the option has taken the key for its value.
            None => variable.take()?,
        };
        let variable = options.has("set").then_some(variable.unwrap_or("root"));

        let platform_hint = if platform == "efi" { "hint-efi" } else { "hint-bios" };
        let mut hints = Vec::new();
        for name in ["hint", platform_hint, "hint-baremetal"] {
            hints.extend(options.values(name));
        }
        Some(Self { by, key, variable, hints })
    }
}

impl Shell<'_> {
    /// Runs `search` or one of its short forms, and says whether it found a volume.
    pub fn search(&mut self, command: &str, arguments: &[String]) -> bool {
        let query = match command {
            "search.fs_label" => Query::from_positions(SearchBy::Label, arguments),
            "search.fs_uuid" => Query::from_positions(SearchBy::Uuid, arguments),
            "search.file" => Query::from_positions(SearchBy::File, arguments),
            _ => Query::from_options(arguments, self.get("grub_platform")),
        };
        let Some(query) = query else { return false };
        let Some(device) = self.find_device(&query) else { return false };
        if let Some(variable) = query.variable {
            self.set(variable, device);
        }
        true
    }

    /// The name of the device that is found. A hint that proves right is given as it is spelt.
    fn find_device(&self, query: &Query) -> Option<String> {
        let matches = |id: &VolumeId| {
            let volume = self.disk.volume(*id);
            match query.by {
                SearchBy::Label => !query.key.is_empty() && volume.label() == query.key,
                SearchBy::Uuid => volume.uuid().eq_ignore_ascii_case(query.key),
                SearchBy::File => self.disk.is_file(&self.file_on(*id, query.key)),
            }
        };
        for hint in &query.hints {
            if self.volume_named(hint).as_ref().is_some_and(matches) {
                return Some((*hint).to_owned());
            }
        }
        self.search_order().into_iter().find(matches).map(|id| self.device_name(id))
    }

    /// GRUB goes through a disk's partitions from the last to the first, and likewise through its
    /// arrays and logical volumes. One that the operator has selected by itself comes before them all.
    fn search_order(&self) -> Vec<VolumeId> {
        let selected = self.disk.selected_volumes();
        let mut volumes = self.disk.filesystem_volumes();
        volumes.reverse();
        // GRUB looks for arrays and logical volumes last, unless it has needed one already.
        let partitions_first = self.disk.known_as(self.config_volume).is_partition;
        volumes.sort_by_key(|id| {
            let is_only_selected = selected == [*id];
            let known = self.disk.known_as(*id);
            let number = known.volume.partition.as_ref().map(|entry| entry.number);
            Reverse((is_only_selected, known.is_partition == partitions_first, number))
        });
        volumes
    }

    /// Runs `probe --set VARIABLE --fs-uuid DEVICE` or the like, and says whether it succeeded.
    pub fn probe(&mut self, arguments: &[String]) -> bool {
        let Some(options) = Options::parse(arguments, &PROBE_OPTIONS) else { return false };
        let Some(value) = self.probed_value(&options) else { return false };
        let Some(variable) = options.value("set") else { return false };
        self.set(variable, value);
        true
    }

    fn probed_value(&self, options: &Options) -> Option<String> {
        let device = options.operands.first()?.trim_matches(['(', ')']);
        let top_directory = self.file_to_read(&format!("({device})"))?;
        let volume = self.disk.volume(top_directory.volume);
        if options.has("part-uuid") {
            Some(volume.partition.as_ref()?.uuid.clone())
        } else if options.has("fs-uuid") {
            Some(volume.uuid().to_owned())
        } else if options.has("label") {
            Some(volume.label().to_owned())
        } else {
            None
        }
    }
}
