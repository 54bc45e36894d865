//! From a template to a workflow, stopping at the first mistake as Tinkerbell does.

use anyhow::bail;
use tinplate_gotemplate::ErrorKind;
use tinplate_yaml::LineError;

use crate::hardware::Hardware;
use crate::rendering::Rendering;
use crate::template::Template;
use crate::workflow::{Workflow, read_workflow};

impl Template {
    /// The workflow for `hardware`. `hardware_map` is the Workflow's `spec.hardwareMap`; where it
    /// has no `device_1`, that is the machine's ID. An error names the line of the file.
    pub fn render(
        &self,
        hardware: &Hardware,
        hardware_map: &[(String, String)],
    ) -> anyhow::Result<Workflow> {
        let rendering = self.render_strictly(hardware, hardware_map)?;
        let document = rendering.parse().map_err(|error| {
            let problem = format!("in the rendered YAML: {}", error.problem());
            LineError::new(rendering.file_line(error.line()), problem)
        })?;
        let (workflow, violations) = read_workflow(&document);
        if let Some(violation) = violations.first() {
            let problem = format!("{}; {}", violation.message, violation.fix);
            bail!(LineError::new(rendering.file_line(violation.line), problem));
        }
        Ok(workflow)
    }

    /// Like [`Template::render`], but gives the text before it is read as YAML.
    pub fn render_text(
        &self,
        hardware: &Hardware,
        hardware_map: &[(String, String)],
    ) -> anyhow::Result<String> {
        Ok(self.render_strictly(hardware, hardware_map)?.output.text)
    }

    /// Fails with the first error that Go would notice.
    fn render_strictly(
        &self,
        hardware: &Hardware,
        hardware_map: &[(String, String)],
    ) -> Result<Rendering<'_>, LineError> {
        let rendering = Rendering::lenient(self, hardware, hardware_map);
        let errors = &rendering.output.errors;
        let Some(error) = errors.iter().find(|error| error.kind != ErrorKind::DormantField) else {
            return Ok(rendering);
        };
        let remark = match error.kind {
            ErrorKind::Limit | ErrorKind::Exhausted => {
                ". That is a limit of tinplate, not a mistake in the template"
            }
            ErrorKind::Data if hardware.is_sample => {
                ". This is the sample machine; give yours with --hardware"
            }
            _ => "",
        };
        Err(LineError::new(rendering.line_at(error.offset), format!("{}{remark}", error.message)))
    }
}
