//! GRUB's commands that ask about volumes: `search` and `probe`.

use std::cmp::Reverse;

use super::options::{OptionSpec, Options};
use super::shell::Shell;
use crate::disk::{BootFile, VolumeId};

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
        let Some(volume) = self.find_volume(&query) else { return false };
        if let Some(variable) = query.variable {
            self.set(variable, self.device_name(volume));
        }
        true
    }

    fn find_volume(&self, query: &Query) -> Option<VolumeId> {
        let hinted = query.hints.iter().filter_map(|hint| self.volume_named(hint));
        hinted.chain(self.search_order()).find(|id| {
            let volume = self.disk.volume(*id);
            match query.by {
                SearchBy::Label => !query.key.is_empty() && volume.label() == query.key,
                SearchBy::Uuid => volume.uuid().eq_ignore_ascii_case(query.key),
                SearchBy::File => self.disk.is_file(&BootFile::new(*id, query.key)),
            }
        })
    }

    /// GRUB goes through a disk's partitions from the last to the first. One that the operator has
    /// selected by itself comes before them all.
    fn search_order(&self) -> Vec<VolumeId> {
        let selected = self.disk.selected_volumes();
        let mut volumes = self.disk.filesystem_volumes();
        volumes.sort_by_key(|id| {
            let is_only_selected = selected == [*id];
            let number = self.disk.volume(*id).partition.as_ref().map(|entry| entry.number);
            Reverse((is_only_selected, number))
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
