//! A rendered template as the checks see it: its steps, each tied to its lines in the file.

use std::collections::BTreeMap;
use std::ops::Deref;

use tinplate_catalog::contract::{Purpose, Role};
use tinplate_catalog::{Catalog, Step};
use tinplate_gotemplate::UNKNOWN;
use tinplate_tinkerbell::{Rendering, Task, TemplateFile, Workflow, entries};
use tinplate_yaml::Node;

use crate::Options;
use crate::pattern::Pattern;

/// The limits of [`is_too_large`].
const MAX_ACTIONS: usize = 500;
const MAX_BYTES_READ: usize = 64 << 20;
/// What one variable or word costs to look at, beyond its length.
const BYTES_PER_TEXT: usize = 16;

/// A workflow, with the template that it was rendered from and what it is checked against.
pub struct RenderedWorkflow<'a> {
    pub rendering: &'a Rendering<'a>,
    /// The rendered text, as YAML.
    pub root: &'a Node,
    pub workflow: &'a Workflow,
    pub source: &'a TemplateFile,
    pub options: &'a Options,
    pub catalog: &'a Catalog,
    /// All actions, in the order in which they run.
    pub steps: Vec<LocatedStep<'a>>,
}

impl<'a> RenderedWorkflow<'a> {
    pub fn new(
        rendering: &'a Rendering,
        root: &'a Node,
        workflow: &'a Workflow,
        source: &'a TemplateFile,
        options: &'a Options,
        catalog: &'a Catalog,
    ) -> Self {
        let steps = Vec::new();
        let mut rendered = Self { rendering, root, workflow, source, options, catalog, steps };
        for (task, task_node) in rendered.tasks() {
            for (action, node) in task.resolved_actions().zip(entries(task_node, "actions")) {
                let step = Step::new(action, catalog);
                rendered.steps.push(LocatedStep { step, rendering, task, task_node, node });
            }
        }
        rendered
    }

    /// Each task, with its YAML.
    pub fn tasks(&self) -> impl Iterator<Item = (&'a Task, &'a Node)> + use<'a> {
        self.workflow.tasks.iter().zip(entries(self.root, "tasks"))
    }

    /// The file's line of `key` in `owner`, or else of `owner`.
    pub fn line(&self, owner: &Node, key: &str) -> usize {
        line_of(self.rendering, owner, key)
    }

    /// Each step, with those before it and those after it.
    pub fn in_order(&self) -> impl Iterator<Item = Position<'_, 'a>> {
        self.steps.iter().enumerate().map(|(index, step)| Position {
            before: &self.steps[..index],
            step,
            after: &self.steps[index + 1..],
        })
    }
}

/// A step among the others of its workflow.
pub struct Position<'w, 'a> {
    pub before: &'w [LocatedStep<'a>],
    pub step: &'w LocatedStep<'a>,
    pub after: &'w [LocatedStep<'a>],
}

/// Whether checking would take too long. Some checks read every earlier action for each action,
/// and YAML aliases can make very many actions from a small file.
pub fn is_too_large(workflow: &Workflow) -> bool {
    let size = |environment: &BTreeMap<String, String>, words: &[String]| {
        let texts = environment.keys().chain(environment.values()).chain(words);
        texts.map(|text| BYTES_PER_TEXT + text.len()).sum::<usize>()
    };
    let mut action_count = 0;
    let mut bytes: usize = 0;
    for task in &workflow.tasks {
        let inherited = size(&task.environment, &task.volumes);
        for action in &task.actions {
            action_count += 1;
            bytes = bytes.saturating_add(inherited + size(&action.environment, &action.command));
        }
    }
    action_count > MAX_ACTIONS || bytes.saturating_mul(action_count) > MAX_BYTES_READ
}

/// The value of `key`, even if it is null.
pub fn entry<'a>(owner: &'a Node, key: &str) -> Option<&'a Node> {
    owner.pairs().iter().find(|(name, _)| name == key).map(|(_, value)| value)
}

/// The variables that a task or an action sets itself, each with its YAML.
pub fn own_variables(owner: &Node) -> &[(String, Node)] {
    owner.at(&["environment"]).map_or(&[], Node::pairs)
}

fn line_of(rendering: &Rendering, owner: &Node, key: &str) -> usize {
    rendering.file_line(entry(owner, key).unwrap_or(owner).key_line)
}

/// Whether all of `value` could be rendered. What only a cluster knows leaves a placeholder.
pub fn is_known(value: &str) -> bool {
    !value.contains(UNKNOWN)
}

/// A [`Step`], with its place in the workflow and in the file.
pub struct LocatedStep<'a> {
    step: Step,
    rendering: &'a Rendering<'a>,
    pub task: &'a Task,
    pub task_node: &'a Node,
    /// The action's YAML.
    pub node: &'a Node,
}

impl Deref for LocatedStep<'_> {
    type Target = Step;

    fn deref(&self) -> &Step {
        &self.step
    }
}

/// A variable's value or a whole command.
pub struct LocatedText {
    pub line: usize,
    pub text: String,
}

impl LocatedStep<'_> {
    /// Whether it writes an image over a disk.
    pub fn writes_image(&self) -> bool {
        self.has_role(Role::ErasesDisk) && self.setting_for(Purpose::Image).is_some()
    }

    /// `command` as one line.
    pub fn command(&self) -> String {
        self.action().command.join(" ")
    }

    /// Each variable's value, and then the command.
    pub fn texts(&self) -> impl Iterator<Item = LocatedText> {
        let values = self.action().environment.iter().map(|(variable, value)| LocatedText {
            line: self.setting_line(variable),
            text: value.clone(),
        });
        values.chain([LocatedText { line: self.line("command"), text: self.command() }])
    }

    /// Whether `pattern` is in a variable's value or in the command.
    pub fn mentions(&self, pattern: &Pattern) -> bool {
        self.action().environment.values().any(|value| pattern.is_in(value))
            || pattern.is_in(&self.command())
    }

    /// Whether a volume is mounted at `target`.
    pub fn has_volume_at(&self, target: &str) -> bool {
        let mut targets =
            self.action().volumes.iter().filter_map(|volume| volume.split(':').nth(1));
        targets.any(|path| path.trim_end_matches('/') == target)
    }

    /// The file's line of a key of the action, or else of the action.
    pub fn line(&self, key: &str) -> usize {
        line_of(self.rendering, self.node, key)
    }

    /// The file's line of a setting, or else of the image.
    pub fn setting_line(&self, variable: &str) -> usize {
        if self.is_flag(variable) {
            return self.line("command");
        }
        let mut owners = [self.node, self.task_node].into_iter();
        match owners.find_map(|owner| entry(owner.at(&["environment"])?, variable)) {
            Some(node) => self.rendering.file_line(node.key_line),
            None => self.line("image"),
        }
    }
}
