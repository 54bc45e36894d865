//! A template before it is rendered.

use std::collections::BTreeMap;

use crate::hardware::Hardware;

/// The `hardwareMap` key that by convention names the machine.
const DEVICE_KEY: &str = "device_1";

/// A template's text, not yet rendered.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    /// The name of its resource, or for a bare template its `name:`.
    pub name: String,
    /// The Go template.
    pub text: String,
    /// The file's line for each line of the text.
    pub(crate) file_lines: Vec<usize>,
    /// Whether Cluster API's provider makes its Workflows.
    pub is_for_cluster_api: bool,
    /// That of a Workflow in the same file that refers to it.
    pub hardware_map: Option<BTreeMap<String, String>>,
}

impl Template {
    /// The file's line for a line of the text, counted from 0. Past the end it is the last line.
    pub fn file_line(&self, index: usize) -> usize {
        self.file_lines.get(index).or(self.file_lines.last()).copied().unwrap_or(1)
    }

    /// The `hardwareMap` to render with. That of a Workflow in the file wins over the default, which
    /// has only `device_1`, and the keys in `given` win over both.
    pub fn keys(
        &self,
        hardware: &Hardware,
        given: &[(String, String)],
    ) -> BTreeMap<String, String> {
        let mut keys = self.hardware_map.clone().unwrap_or_default();
        let has_no_workflow = self.hardware_map.is_none();
        // The sample machine stands in for the one that the Workflow was written for.
        let replaces_workflows_machine = hardware.is_sample && keys.contains_key(DEVICE_KEY);
        if (has_no_workflow || replaces_workflows_machine)
            && let Some(device_id) = self.device_id(hardware)
        {
            keys.insert(DEVICE_KEY.into(), device_id.into());
        }
        keys.extend(given.iter().cloned());
        keys
    }

    /// What the maker of a Workflow would give as `device_1`.
    fn device_id<'a>(&self, hardware: &'a Hardware) -> Option<&'a str> {
        if self.is_for_cluster_api
            && let Some(instance_id) = hardware.spec("/metadata/instance/id")
        {
            return Some(instance_id);
        }
        hardware.agent_id()
    }
}
