//! From template text to a workflow.

use std::collections::BTreeMap;

use anyhow::{anyhow, bail};
use tinplate_yaml::{self as yaml, LineError, Node};

use crate::engine::ENGINE;
use crate::schema::RootSchema;
use crate::{Hardware, Template, Workflow, workflow};
use tinplate_gotemplate::{ErrorKind, MapType, Output, TemplateError, Value};

impl Template {
    /// The workflow for `hardware`. `hardware_map` is the Workflow's `spec.hardwareMap`; where it
    /// has no `device_1`, that is the machine's ID. An error names the line of the file.
    pub fn render(
        &self,
        hardware: &Hardware,
        hardware_map: &[(String, String)],
    ) -> anyhow::Result<Workflow> {
        let rendering = Rendering::strict(self, hardware, hardware_map)?;
        let top = rendering.parse().map_err(|LineError(line, problem)| {
            LineError(rendering.file_line(line), format!("in the rendered YAML: {problem}"))
        })?;
        let (workflow, problems) = workflow::read_workflow(&top);
        match problems.first() {
            Some(it) => bail!(LineError(
                rendering.file_line(it.line),
                format!("{}; {}", it.message, it.fix)
            )),
            None => Ok(workflow),
        }
    }

    /// Like [`Template::render`], but gives the text before it is read as YAML.
    pub fn render_text(
        &self,
        hardware: &Hardware,
        hardware_map: &[(String, String)],
    ) -> anyhow::Result<String> {
        Ok(Rendering::strict(self, hardware, hardware_map)?.output.text)
    }

    /// The `hardwareMap`: the default, then that of a Workflow in the file, then `given`.
    pub fn keys(
        &self,
        hardware: &Hardware,
        given: &[(String, String)],
    ) -> BTreeMap<String, String> {
        let instance = hardware.spec("/metadata/instance/id");
        let id = instance.filter(|_| self.is_for_cluster_api).or(hardware.agent_id());
        let mut keys = self.hardware_map.clone().unwrap_or_default();
        // The sample machine stands in for the one that the Workflow was written for.
        if let Some(id) = id.filter(|_| {
            self.hardware_map.is_none() || hardware.is_sample && keys.contains_key("device_1")
        }) {
            keys.insert("device_1".into(), id.into());
        }
        keys.extend(given.iter().cloned());
        keys
    }
}

/// A line of a template's output.
#[derive(Clone, Copy, Debug)]
pub struct OutputLine<'a> {
    /// With its indentation, and without trailing white space.
    pub text: &'a str,
    /// The offset in the output of its first visible character.
    pub start: usize,
}

/// A template's output, with the way back to its file.
pub struct Rendering<'a> {
    /// The template that was rendered.
    pub template: &'a Template,
    /// Its text and its errors.
    pub output: Output,
    /// The offset of each line of output, with line breaks as YAML knows them.
    starts: Vec<usize>,
    /// The offset of each line break of the template.
    breaks: Vec<usize>,
}

impl<'a> Rendering<'a> {
    /// Goes on after any fault that allows it.
    pub fn lenient(
        template: &'a Template,
        hardware: &Hardware,
        given: &[(String, String)],
    ) -> Self {
        let keys = template.keys(hardware, given);
        let pairs = keys.iter().map(|(key, value)| (&**key, Value::from(&**value)));
        let data =
            Value::map(pairs.chain(hardware.template_data()), MapType::Described(&RootSchema));
        let output = ENGINE.render(&template.text, &data);
        let breaks = output.text.match_indices(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']);
        let breaks = breaks.filter(|(at, _)| !output.text[*at..].starts_with("\r\n"));
        let starts = [0].into_iter().chain(breaks.map(|(at, it)| at + it.len())).collect();
        let breaks = template.text.match_indices('\n').map(|(at, _)| at).collect();
        Self { template, output, starts, breaks }
    }

    fn strict(
        template: &'a Template,
        hardware: &Hardware,
        given: &[(String, String)],
    ) -> anyhow::Result<Self> {
        let rendering = Self::lenient(template, hardware, given);
        let first = rendering.output.errors.iter().find(|it| it.kind != ErrorKind::DormantField);
        let Some(TemplateError { offset, kind, message }) = first else { return Ok(rendering) };
        let remark = match kind {
            ErrorKind::Limit | ErrorKind::Exhausted => {
                ". That is a limit of tinplate, not a mistake in the template"
            }
            ErrorKind::Data if hardware.is_sample => {
                ". This is the sample machine; give yours with --hardware"
            }
            _ => "",
        };
        Err(anyhow!(LineError(rendering.line_at(*offset), format!("{message}{remark}"))))
    }

    /// The first YAML document of the output, which is all that Tinkerbell reads.
    pub fn parse(&self) -> Result<Node, LineError> {
        match yaml::parse_first(&self.output.text) {
            Ok(top) => {
                top.filter(|top| !top.is_null()).ok_or(LineError(1, "the template is empty".into()))
            }
            Err(error) => {
                Err(error.downcast().unwrap_or_else(|other| LineError(1, other.to_string())))
            }
        }
    }

    /// A line of the output, counted from 1.
    pub fn line(&self, number: usize) -> OutputLine<'_> {
        let (text, index) = (&self.output.text, number.clamp(1, self.starts.len()) - 1);
        let end = self.starts.get(index + 1).copied().unwrap_or(text.len());
        let line = text[self.starts[index]..end].trim_end();
        OutputLine { text: line, start: self.starts[index] + line.len() - line.trim_start().len() }
    }

    /// Whether a line of the output is the template's own text from start to end.
    pub fn is_verbatim(&self, number: usize) -> bool {
        let OutputLine { text: line, start } = self.line(number);
        (start..start + line.trim_start().len())
            .all(|offset| self.output.source_of(offset).is_verbatim)
    }

    /// The line of the file for a byte of the template.
    pub fn line_at(&self, offset: usize) -> usize {
        self.template.file_line(self.breaks.partition_point(|at| *at < offset))
    }

    /// The line of the file that gave a line of the output.
    pub fn file_line(&self, number: usize) -> usize {
        self.line_at(self.output.source_of(self.line(number).start).offset)
    }
}
