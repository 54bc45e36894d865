//! Making nodes within limits on their size and depth.
//!
//! An alias shares its anchor's node, so a few lines can stand for gigabytes. Whatever walks the
//! tree sees every copy, so the limits count a document with its aliases written out.

use crate::error::LineError;
use crate::events::Event;
use crate::node::{Node, Value};

/// How many lists and maps may be nested. It keeps any recursion over a tree within the stack.
pub const MAX_DEPTH: usize = 128;
/// The most that a whole file may come to, roughly in bytes.
const MAX_EXPANDED_SIZE: usize = 64 << 20;
/// What a node counts for in bytes, besides its text.
const NODE_OVERHEAD: usize = 64;
/// No file with more nodes can be within the limit on size.
pub const MAX_NODES: usize = MAX_EXPANDED_SIZE / NODE_OVERHEAD;

/// It leaves out the alias's name, which may be a password that lacks its quotes.
pub const NO_ANCHOR: &str = "an alias has no anchor; put text that starts with * in quotes";
pub const TOO_DEEP: &str = "the document is nested more than 128 levels deep";
pub const TOO_LARGE: &str = "the file has too many keys and values (near a million), or its \
                             aliases expand to more than 64 MiB";

/// What is known of a node before its children are read.
pub struct NodeStart {
    line: usize,
    is_literal: bool,
    is_anchored: bool,
    /// The size of all that came before it in the file.
    size_before: usize,
}

/// Makes the nodes of one file. It counts as it goes, and so bounds the memory that reading takes.
#[derive(Default)]
pub struct NodeBuilder {
    total_size: usize,
}

impl NodeBuilder {
    /// Begins the node that `event` starts.
    pub fn start(&self, event: &Event) -> NodeStart {
        NodeStart {
            line: event.line,
            is_literal: event.is_literal,
            is_anchored: event.anchor.is_some(),
            size_before: self.total_size,
        }
    }

    /// Completes a node, whose children must have been made since `start`.
    pub fn finish(&mut self, start: NodeStart, value: Value) -> Result<Node, LineError> {
        let NodeStart { line, is_literal, is_anchored, size_before } = start;
        let text_length = if let Value::Scalar { text, .. } = &value { text.len() } else { 0 };
        self.count(NODE_OVERHEAD + text_length, line)?;

        // The nesting in the text is not enough to go by, since aliases add to it.
        let tallest_child = tallest_child(&value);
        if tallest_child > MAX_DEPTH {
            return Err(LineError::new(line, TOO_DEEP));
        }
        Ok(Node {
            line,
            key_line: line,
            is_literal,
            is_anchored,
            value: value.into(),
            expanded_size: self.total_size - size_before,
            height: 1 + tallest_child,
        })
    }

    /// The node for an alias of `target` at `line`. It counts as a whole copy.
    pub fn alias(&mut self, target: &Node, line: usize) -> Result<Node, LineError> {
        self.count(target.expanded_size, line)?;
        Ok(target.clone())
    }

    fn count(&mut self, size: usize, line: usize) -> Result<(), LineError> {
        self.total_size += size;
        if self.total_size > MAX_EXPANDED_SIZE {
            return Err(LineError::new(line, TOO_LARGE));
        }
        Ok(())
    }
}

/// The greatest height among the children of `value`, or 0 if it has none.
fn tallest_child(value: &Value) -> usize {
    let tallest = match value {
        Value::Scalar { .. } => None,
        Value::List(items) => items.iter().map(|item| item.height).max(),
        Value::Map(pairs) => pairs.iter().map(|(_, value)| value.height).max(),
    };
    tallest.unwrap_or(0)
}
