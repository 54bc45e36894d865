//! A template's output, and the way back from its lines to those of the file.

use tinplate_gotemplate::Output;
use tinplate_yaml::{self as yaml, LineError, Node};

use crate::data::template_data;
use crate::engine::ENGINE;
use crate::hardware::Hardware;
use crate::template::Template;

/// All that ends a line in YAML 1.1.
const YAML_LINE_BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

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
    /// The offset at which each line of the output starts.
    output_line_starts: Vec<usize>,
    /// The offset of each line break of the template.
    template_line_breaks: Vec<usize>,
}

impl<'a> Rendering<'a> {
    /// Renders `template`, going on after any error that allows it. `given` has keys for the
    /// `hardwareMap`, as in [`Template::keys`].
    pub fn lenient(
        template: &'a Template,
        hardware: &Hardware,
        given: &[(String, String)],
    ) -> Self {
        let data = template_data(hardware, &template.keys(hardware, given));
        let output = ENGINE.render(&template.text, &data);
        let output_line_starts = yaml_line_starts(&output.text);
        let template_line_breaks =
            template.text.match_indices('\n').map(|(offset, _)| offset).collect();
        Self { template, output, output_line_starts, template_line_breaks }
    }

    /// The first YAML document of the output, which is all that Tinkerbell reads. An error has a
    /// line of the output, not of the file.
    pub fn parse(&self) -> Result<Node, LineError> {
        match yaml::parse_first(&self.output.text) {
            Ok(Some(document)) if !document.is_null() => Ok(document),
            Ok(_) => Err(LineError::new(1, "the template is empty")),
            Err(error) => match error.downcast::<LineError>() {
                Ok(line_error) => Err(line_error),
                Err(other) => Err(LineError::new(1, other.to_string())),
            },
        }
    }

    /// A line of the output, counted from 1. A number out of range gives the nearest line.
    pub fn line(&self, number: usize) -> OutputLine<'_> {
        let index = number.clamp(1, self.output_line_starts.len()) - 1;
        let start = self.output_line_starts[index];
        let next_start = self.output_line_starts.get(index + 1).copied();
        let end = next_start.unwrap_or(self.output.text.len());
        let text = self.output.text[start..end].trim_end();
        let indentation = text.len() - text.trim_start().len();
        OutputLine { text, start: start + indentation }
    }

    /// Whether a line of the output is the template's own text from start to end.
    pub fn is_verbatim(&self, number: usize) -> bool {
        let line = self.line(number);
        let end = line.start + line.text.trim_start().len();
        (line.start..end).all(|offset| self.output.source_of(offset).is_verbatim)
    }

    /// The line of the file for a byte of the template.
    pub fn line_at(&self, offset: usize) -> usize {
        let breaks_before = self.template_line_breaks.partition_point(|end| *end < offset);
        self.template.file_line(breaks_before)
    }

    /// The line of the file that gave a line of the output.
    pub fn file_line(&self, number: usize) -> usize {
        let source = self.output.source_of(self.line(number).start);
        self.line_at(source.offset)
    }
}

/// The offset of each line of `text`, with lines counted as the YAML parser counts them.
fn yaml_line_starts(text: &str) -> Vec<usize> {
    let mut starts = vec![0];
    for (offset, line_break) in text.match_indices(YAML_LINE_BREAKS) {
        // CR LF is one break, which is counted at its LF.
        if !text[offset..].starts_with("\r\n") {
            starts.push(offset + line_break.len());
        }
    }
    starts
}
