//! The rendered text, and the way back from each of its bytes to the template.

use std::collections::BTreeSet;

use crate::error::TemplateError;

/// What a template rendered to, and what went wrong on the way.
#[derive(Default)]
pub struct Output {
    /// The rendered text.
    pub text: String,
    /// In the order in which they arose. Go stops at the first that is not dormant.
    pub errors: Vec<TemplateError>,
    /// Whether an error decided which parts of the template were rendered.
    pub is_partial: bool,
    /// Whether rendering stopped before the end of the template.
    pub is_aborted: bool,
    /// The offsets in the template of the expressions that printed nothing, or `<no value>`.
    pub blanks: BTreeSet<usize>,
    /// In the order of the text.
    segments: Vec<Segment>,
}

/// Where a byte of output came from.
#[derive(Clone, Copy, Debug)]
pub struct Provenance {
    /// The offset in the template of the same byte, or of the expression that printed it.
    pub offset: usize,
    /// Whether it was copied from the template's text.
    pub is_verbatim: bool,
}

/// A stretch of output that one piece of text or one expression gave. It ends where the next starts.
struct Segment {
    /// Its offset in the output.
    start: usize,
    /// That of its first byte.
    provenance: Provenance,
}

impl Output {
    /// The output of a template that could not be parsed.
    pub(crate) fn aborted(error: TemplateError) -> Self {
        Self { errors: vec![error], is_aborted: true, ..Self::default() }
    }

    pub(crate) fn append(&mut self, text: &str, provenance: Provenance) {
        self.segments.push(Segment { start: self.text.len(), provenance });
        self.text += text;
    }

    /// Where the byte at `offset` of the output came from.
    pub fn source_of(&self, offset: usize) -> Provenance {
        let started = self.segments.partition_point(|segment| segment.start <= offset);
        let Some(segment) = self.segments[..started].last() else {
            return Provenance { offset: 0, is_verbatim: false };
        };
        let mut provenance = segment.provenance;
        if provenance.is_verbatim {
            provenance.offset += offset - segment.start;
        }
        provenance
    }
}
