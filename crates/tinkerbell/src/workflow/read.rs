//! Reading a rendered template, and noting all that Tinkerbell would refuse.

use std::collections::{BTreeMap, HashSet};

use tinplate_yaml::{Node, Value};

use super::{Action, Namespaces, Task, Workflow};
use crate::is_image_reference;

/// Something that Tinkerbell refuses, at a line of the rendered text.
#[derive(Debug)]
pub struct Violation {
    /// Counted from 1.
    pub line: usize,
    /// What is wrong.
    pub message: String,
    /// What to write instead.
    pub fix: &'static str,
}

/// The workflow, with zero values wherever there was a problem.
pub fn read_workflow(top: &Node) -> (Workflow, Vec<Violation>) {
    let mut reader = Reader::default();
    reader.expect_map(top, "a template");
    let workflow = Workflow {
        version: reader.text(top, "version"),
        name: reader.name(top, &mut HashSet::new()),
        global_timeout: reader.seconds(top, "global_timeout"),
        tasks: reader.named(top, "tasks", Reader::task),
    };
    if workflow.tasks.is_empty() {
        reader.refuse(top, "the template has no tasks", "list at least one under tasks:");
    }
    (workflow, reader.problems)
}

/// The nodes of the tasks or actions that [`read_workflow`] gives, in the same order.
pub fn entries<'a>(owner: &'a Node, key: &str) -> impl Iterator<Item = &'a Node> + use<'a> {
    owner.at(&[key]).map_or(&[][..], Node::items).iter().filter(|item| is_map(item))
}

fn is_map(node: &Node) -> bool {
    matches!(*node.value, Value::Map(_))
}

#[derive(Default)]
struct Reader {
    problems: Vec<Violation>,
}

impl Reader {
    fn refuse(&mut self, node: &Node, message: impl Into<String>, fix: &'static str) {
        self.problems.push(Violation { line: node.key_line, message: message.into(), fix });
    }

    fn task(&mut self, node: &Node, name: String) -> Task {
        let worker = self.text(node, "worker");
        if worker.is_empty() {
            let place = node.at(&["worker"]).unwrap_or(node);
            self.refuse(
                place,
                format!("the task {name:?} has no worker"),
                "write worker: \"{{ .device_1 }}\"",
            );
        }
        Task {
            name,
            worker,
            volumes: self.texts(node, "volumes"),
            environment: self.environment(node),
            actions: self.named(node, "actions", Self::action),
        }
    }

    fn action(&mut self, node: &Node, name: String) -> Action {
        let image = self.text(node, "image");
        if !is_image_reference(&image) {
            self.refuse(
                node.at(&["image"]).unwrap_or(node),
                format!("the image {image:?} of the action {name:?} is no valid reference"),
                "write registry/name:tag, in lower case and without https://",
            );
        }
        let namespaces = node.at(&["namespaces"]).map_or_else(Namespaces::default, |given| {
            self.expect_map(given, "namespaces");
            Namespaces { pid: self.text(given, "pid"), network: self.text(given, "network") }
        });
        Action {
            name,
            image,
            timeout: self.seconds(node, "timeout"),
            command: self.texts(node, "command"),
            pid: self.text(node, "pid"),
            namespaces,
            volumes: self.texts(node, "volumes"),
            environment: self.environment(node),
        }
    }

    fn expect_map(&mut self, node: &Node, what: &str) {
        if !is_map(node) {
            let is_pasted = node.text().is_some_and(|text| text.contains(":\u{a0}"));
            let fix = if is_pasted {
                "replace the no-break space with a plain one"
            } else {
                "write it as key: value lines"
            };
            self.refuse(node, format!("{what} must be a map"), fix);
        }
    }

    fn scalar(&mut self, node: &Node, what: &str) -> String {
        if node.text().is_none() {
            self.refuse(node, format!("{what} must be text"), "put it in quotes");
        }
        node.text().unwrap_or_default().to_owned()
    }

    fn text(&mut self, owner: &Node, key: &str) -> String {
        owner.at(&[key]).map(|node| self.scalar(node, key)).unwrap_or_default()
    }

    fn name(&mut self, owner: &Node, taken: &mut HashSet<String>) -> String {
        let (name, place) = (self.text(owner, "name"), owner.at(&["name"]).unwrap_or(owner));
        if !(1..200).contains(&name.len()) {
            self.refuse(place, "the name is missing or too long", "give a name of 1 to 199 bytes");
        } else if !taken.insert(name.clone()) {
            self.refuse(place, format!("the name {name:?} is used twice"), "rename one of them");
        }
        name
    }

    fn seconds(&mut self, owner: &Node, key: &str) -> i64 {
        let Some(node) = owner.at(&[key]) else { return 0 };
        let float = node.float().filter(|number| number.abs() < 9.2e18);
        node.integer().or(float.map(|number| number as i64)).unwrap_or_else(|| {
            self.refuse(
                node,
                format!("{key} must be a bare number of seconds"),
                "write it without quotes or unit, as in 90",
            );
            0
        })
    }

    /// Null items are dropped.
    fn items<'a>(&mut self, owner: &'a Node, key: &str) -> Vec<&'a Node> {
        let Some(node) = owner.at(&[key]) else { return Vec::new() };
        if !matches!(*node.value, Value::List(_)) {
            self.refuse(
                node,
                format!("{key} must be a list"),
                "write [a, b], or a line with a dash for each item",
            );
        }
        node.items().iter().filter(|item| !item.is_null()).collect()
    }

    fn texts(&mut self, owner: &Node, key: &str) -> Vec<String> {
        let items = self.items(owner, key).into_iter();
        items.map(|item| self.scalar(item, &format!("an item of {key}"))).collect()
    }

    fn named<T>(
        &mut self,
        owner: &Node,
        key: &str,
        read: fn(&mut Self, &Node, String) -> T,
    ) -> Vec<T> {
        for item in self.items(owner, key) {
            self.expect_map(item, &format!("an item of {key}"));
        }
        let mut taken = HashSet::new();
        let entry = |node| {
            let name = self.name(node, &mut taken);
            read(self, node, name)
        };
        entries(owner, key).map(entry).collect()
    }

    fn environment(&mut self, owner: &Node) -> BTreeMap<String, String> {
        let Some(node) = owner.at(&["environment"]) else { return BTreeMap::new() };
        self.expect_map(node, "environment");
        node.pairs().iter().map(|(name, value)| (name.clone(), self.scalar(value, name))).collect()
    }
}
