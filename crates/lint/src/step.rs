//! A rendered template as the rules see it.

use std::collections::BTreeMap;

use tinplate_yaml::Node;

use crate::Options;
use crate::catalog::{self, Setting};
use crate::pattern::{Pattern, pattern};
use tinplate_gotemplate::UNKNOWN;
use tinplate_tinkerbell::ImageReference;
use tinplate_tinkerbell::Rendering;
use tinplate_tinkerbell::entries;
use tinplate_tinkerbell::{Action, ImageOrigin, Task, TemplateFile, Workflow};

pub struct Subject<'a> {
    pub rendering: &'a Rendering<'a>,
    pub top: &'a Node,
    pub workflow: &'a Workflow,
    pub source: &'a TemplateFile,
    pub options: &'a Options,
    /// All actions, in the order in which they run.
    pub steps: Vec<Step<'a>>,
}

impl<'a> Subject<'a> {
    pub fn new(
        rendering: &'a Rendering,
        top: &'a Node,
        workflow: &'a Workflow,
        source: &'a TemplateFile,
        options: &'a Options,
    ) -> Self {
        let mut subject = Self { rendering, top, workflow, source, options, steps: Vec::new() };
        for (task, task_node) in subject.tasks() {
            for (action, node) in task.resolved_actions().zip(entries(task_node, "actions")) {
                let flags = flags(&action);
                subject.steps.push(Step { rendering, task, task_node, action, node, flags });
            }
        }
        subject
    }

    pub fn tasks(&self) -> impl Iterator<Item = (&'a Task, &'a Node)> + use<'a> {
        self.workflow.tasks.iter().zip(entries(self.top, "tasks"))
    }

    /// The file's line of `key` in `owner`, or else of `owner`.
    pub fn line(&self, owner: &Node, key: &str) -> usize {
        self.rendering.file_line(entry(owner, key).unwrap_or(owner).key_line)
    }

    /// Each step, with those before it and those after it.
    pub fn in_order(&self) -> impl Iterator<Item = (&[Step<'a>], &Step<'a>, &[Step<'a>])> {
        (0..self.steps.len()).map(|at| (&self.steps[..at], &self.steps[at], &self.steps[at + 1..]))
    }
}

/// Some rules read every earlier action for each action, and aliases can make very many.
pub fn is_too_large(workflow: &Workflow) -> bool {
    let size = |environment: &BTreeMap<String, String>, words: &[String]| {
        let texts = environment.keys().chain(environment.values()).chain(words);
        texts.map(|text| 16 + text.len()).sum::<usize>()
    };
    let (mut count, mut bytes) = (0, 0usize);
    for task in &workflow.tasks {
        let shared = size(&task.environment, &task.volumes);
        for action in &task.actions {
            count += 1;
            bytes = bytes.saturating_add(shared + size(&action.environment, &action.command));
        }
    }
    count > 500 || bytes.saturating_mul(count) > 64 << 20
}

/// The value of `key`, even if it is null.
pub fn entry<'a>(owner: &'a Node, key: &str) -> Option<&'a Node> {
    owner.pairs().iter().find(|(name, _)| name == key).map(|(_, value)| value)
}

/// Whether a value is wholly known at the desk.
pub fn is_known(value: &str) -> bool {
    !value.contains(UNKNOWN)
}

/// An action as the agent gets it, and its place.
pub struct Step<'a> {
    rendering: &'a Rendering<'a>,
    pub task: &'a Task,
    pub task_node: &'a Node,
    pub action: Action,
    pub node: &'a Node,
    /// The settings that `command` gives, by their variables.
    pub flags: BTreeMap<String, String>,
}

impl Step<'_> {
    /// The image that does the work, which for waitdaemon is the one that it starts.
    pub fn image(&self) -> &str {
        working_image(&self.action)
    }

    pub fn origin(&self) -> ImageOrigin<'_> {
        ImageOrigin::of(self.image())
    }

    pub fn is_waitdaemon(&self) -> bool {
        self.action.origin() == ImageOrigin::Upstream("waitdaemon")
    }

    pub fn is_ours(&self) -> bool {
        matches!(self.origin(), ImageOrigin::Tinplate(_))
    }

    /// Whether it is our or upstream's action of one of these names.
    pub fn is(&self, names: &[&str]) -> bool {
        self.origin().name().is_some_and(|name| names.contains(&name))
    }

    pub fn writes_image(&self) -> bool {
        self.is(&["image2disk", "oci2disk", "qemuimg2disk"])
    }

    /// The action's name, for a message.
    pub fn program(&self) -> &str {
        let last = || ImageReference::parse(self.image())?.path.last().copied();
        self.origin().name().or_else(last).unwrap_or("the action")
    }

    /// A setting that is given and not empty.
    pub fn setting(&self, name: &str) -> Option<&str> {
        let value = self.flags.get(name).or(self.action.environment.get(name))?;
        Some(if self.is_ours() { value.trim() } else { value }).filter(|value| !value.is_empty())
    }

    /// Whether a boolean setting is true, in any spelling.
    pub fn is_on(&self, name: &str) -> bool {
        self.setting(name).is_some_and(|it| pattern!("(?i)^(?:true|yes|on|[ty1])$").is_in(it))
    }

    /// `command` as one line.
    pub fn command(&self) -> String {
        self.action.command.join(" ")
    }

    /// Each variable's value and the command, with their lines.
    pub fn texts(&self) -> impl Iterator<Item = (usize, String)> {
        let values =
            self.action.environment.iter().map(|(name, it)| (self.setting_line(name), it.clone()));
        values.chain([(self.line("command"), self.command())])
    }

    pub fn mentions(&self, pattern: &Pattern) -> bool {
        self.action.environment.values().any(|it| pattern.is_in(it))
            || pattern.is_in(&self.command())
    }

    pub fn mounts(&self, target: &str) -> bool {
        let targets = self.action.volumes.iter().filter_map(|volume| volume.split(':').nth(1));
        targets.map(|it| it.trim_end_matches('/')).any(|it| it == target)
    }

    /// The file's line of a key of the action, or else of the action.
    pub fn line(&self, key: &str) -> usize {
        self.rendering.file_line(entry(self.node, key).unwrap_or(self.node).key_line)
    }

    /// The file's line of a setting, or else of the image.
    pub fn setting_line(&self, name: &str) -> usize {
        let found = [self.node, self.task_node]
            .into_iter()
            .find_map(|it| entry(it.at(&["environment"])?, name));
        match found {
            _ if self.flags.contains_key(name) => self.line("command"),
            Some(node) => self.rendering.file_line(node.key_line),
            None => self.line("image"),
        }
    }
}

fn working_image(action: &Action) -> &str {
    let wrapped = action
        .environment
        .get("IMAGE")
        .filter(|_| action.origin() == ImageOrigin::Upstream("waitdaemon"));
    wrapped.unwrap_or(&action.image)
}

/// Our actions and upstream's cexec take each setting as a flag too, with one dash or two.
fn flags(action: &Action) -> BTreeMap<String, String> {
    let settings = catalog::settings(working_image(action)).unwrap_or_default();
    let mut flags = BTreeMap::new();
    let mut words = action.command.iter().peekable();
    while let Some(word) = words.next() {
        let Some(flag) = word.strip_prefix('-').map(|it| it.trim_start_matches('-')) else {
            continue;
        };
        let (flag, value) =
            flag.split_once('=').map_or((flag, None), |(flag, it)| (flag, Some(it)));
        let is_meant = |setting: &&Setting| setting.flag.as_deref() == Some(flag);
        if let Some(setting) = settings.iter().find(is_meant) {
            let value =
                value.or_else(|| words.next_if(|it| !it.starts_with("--")).map(String::as_str));
            flags.insert(setting.variable.clone(), value.unwrap_or("true").to_owned());
        }
    }
    flags
}
