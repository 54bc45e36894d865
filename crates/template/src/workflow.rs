//! A rendered template, read and validated by Tinkerbell's rules.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, bail, ensure};
use serde::Serialize;

use tinplate_yaml::{self as yaml, Node, Value};

/// A rendered template. Keys that Tinkerbell ignores are left out.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Workflow {
    /// Not used by Tinkerbell.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// The template's name.
    pub name: String,
    /// In seconds.
    pub global_timeout: i64,
    /// Run one after another.
    pub tasks: Vec<Task>,
}

/// The actions of one worker.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Task {
    /// Unique in the workflow.
    pub name: String,
    /// The ID of the agent that runs it.
    pub worker: String,
    /// Mounted in every action, before the action's own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<String>,
    /// Given to every action, unless the action sets the same name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub environment: BTreeMap<String, String>,
    /// Run one after another.
    pub actions: Vec<Action>,
}

/// One container.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Action {
    /// Unique in its task.
    pub name: String,
    /// The container image.
    pub image: String,
    /// In seconds. 0 times out at once.
    pub timeout: i64,
    /// Replaces the image's arguments, never its entrypoint.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The older spelling of `namespaces.pid`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pid: String,
    /// The namespaces that it shares.
    #[serde(skip_serializing_if = "Namespaces::is_empty")]
    pub namespaces: Namespaces,
    /// As `source:target[:options]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<String>,
    /// Its variables.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub environment: BTreeMap<String, String>,
}

/// Docker's names for the namespaces of an action, such as `host`. Empty means private.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Namespaces {
    /// The PID namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pid: String,
    /// The network namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub network: String,
}

impl Namespaces {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Workflow {
    pub(crate) fn parse(text: &str) -> anyhow::Result<Self> {
        let top = yaml::parse_first(text)?.filter(|top| !top.is_null());
        let top = Fields::of(top.as_ref().context("the template is empty")?, "a template")?;
        let workflow = Self {
            version: top.text("version")?,
            name: top.name(&mut HashSet::new())?,
            global_timeout: top.seconds("global_timeout")?,
            tasks: top.named_items("tasks", Task::read)?,
        };
        ensure!(!workflow.tasks.is_empty(), "the template has no tasks");
        Ok(workflow)
    }

    /// The workflow as a template that renders to itself.
    pub fn to_yaml(&self) -> anyhow::Result<String> {
        yaml::to_string(self)
    }
}

impl Task {
    fn read(name: String, fields: &Fields) -> anyhow::Result<Self> {
        let worker = fields.text("worker")?;
        ensure!(!worker.is_empty(), fields.0.error(format!("the task {name:?} has no worker")));
        Ok(Self {
            name,
            worker,
            volumes: fields.texts("volumes")?,
            environment: fields.environment()?,
            actions: fields.named_items("actions", Action::read)?,
        })
    }

    /// The actions as the agent gets them: with the task's volumes and variables, and with the PID
    /// namespace in `namespaces`.
    pub fn resolved_actions(&self) -> impl Iterator<Item = Action> {
        self.actions.iter().cloned().map(|mut action| {
            action.volumes = [&self.volumes[..], &action.volumes].concat();
            action.environment =
                self.environment.clone().into_iter().chain(action.environment).collect();
            if action.namespaces.pid.is_empty() {
                action.namespaces.pid = action.pid.clone();
            }
            action
        })
    }
}

impl Action {
    fn read(name: String, fields: &Fields) -> anyhow::Result<Self> {
        let image = fields.text("image")?;
        let problem = format!("the image {image:?} of the action {name:?} is no valid reference");
        ensure!(
            split_image(&image).is_some(),
            fields.0.at(&["image"]).unwrap_or(fields.0).error(problem)
        );
        let namespaces = match fields.0.at(&["namespaces"]) {
            Some(node) => {
                let given = Fields::of(node, "namespaces")?;
                Namespaces { pid: given.text("pid")?, network: given.text("network")? }
            }
            None => Namespaces::default(),
        };
        Ok(Self {
            name,
            image,
            timeout: fields.seconds("timeout")?,
            command: fields.texts("command")?,
            pid: fields.text("pid")?,
            namespaces,
            volumes: fields.texts("volumes")?,
            environment: fields.environment()?,
        })
    }

    /// The parts of the image's name, without its registry, tag and digest.
    pub fn repository(&self) -> Vec<&str> {
        split_image(&self.image).unwrap_or_default()
    }
}

/// The repository's parts, if `image` is a Docker reference.
fn split_image(image: &str) -> Option<Vec<&str>> {
    let made_of = |text: &str, marks: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    let (named, digest) = image.split_once('@').unwrap_or((image, "sha256:0"));
    let (path, tag) =
        named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((named, "latest"));
    let mut parts: Vec<_> = path.split('/').collect();
    if parts.len() > 1 && (parts[0].contains(['.', ':']) || parts[0] == "localhost") {
        made_of(parts.remove(0), ".-:[]").then_some(())?;
    }
    let is_part = |part: &&str| {
        let bare = part.trim_matches(['.', '_', '-']);
        bare == *part && made_of(part, "._-") && *part == part.to_ascii_lowercase()
    };
    let is_tag = made_of(tag, "._-") && !tag.starts_with(['.', '-']) && tag.len() <= 128;
    (parts.iter().all(is_part) && is_tag && made_of(digest, ":") && digest.contains(':'))
        .then_some(parts)
}

/// A map that is being read into one of the types above.
struct Fields<'a>(&'a Node);

impl<'a> Fields<'a> {
    fn of(node: &'a Node, what: &str) -> anyhow::Result<Self> {
        ensure!(matches!(*node.value, Value::Map(_)), node.error(format!("{what} must be a map")));
        Ok(Self(node))
    }

    fn text(&self, key: &str) -> anyhow::Result<String> {
        self.0.at(&[key]).map_or(Ok(String::new()), |node| scalar(node, key))
    }

    fn name(&self, taken: &mut HashSet<String>) -> anyhow::Result<String> {
        let name = self.text("name")?;
        ensure!((1..200).contains(&name.len()), self.0.error("a name of 1 to 199 bytes is needed"));
        ensure!(
            taken.insert(name.clone()),
            self.0.error(format!("the name {name:?} is used twice"))
        );
        Ok(name)
    }

    fn seconds(&self, key: &str) -> anyhow::Result<i64> {
        let Some(node) = self.0.at(&[key]) else { return Ok(0) };
        let number = node.integer().or(node.float().map(|number| number as i64));
        Ok(number.ok_or_else(|| node.error(format!("{key} must be a bare number of seconds")))?)
    }

    /// Null items are dropped.
    fn items(&self, key: &str) -> anyhow::Result<Vec<&'a Node>> {
        let Some(node) = self.0.at(&[key]) else { return Ok(Vec::new()) };
        let Value::List(items) = &*node.value else {
            bail!(node.error(format!("{key} must be a list")))
        };
        Ok(items.iter().filter(|item| !item.is_null()).collect())
    }

    fn texts(&self, key: &str) -> anyhow::Result<Vec<String>> {
        self.items(key)?
            .into_iter()
            .map(|item| scalar(item, &format!("an item of {key}")))
            .collect()
    }

    fn named_items<T>(
        &self,
        key: &str,
        read: fn(String, &Fields) -> anyhow::Result<T>,
    ) -> anyhow::Result<Vec<T>> {
        let mut taken = HashSet::new();
        let item = |node| {
            let fields = Fields::of(node, &format!("an item of {key}"))?;
            read(fields.name(&mut taken)?, &fields)
        };
        self.items(key)?.into_iter().map(item).collect()
    }

    fn environment(&self) -> anyhow::Result<BTreeMap<String, String>> {
        let Some(node) = self.0.at(&["environment"]) else { return Ok(BTreeMap::new()) };
        let Value::Map(pairs) = &*node.value else {
            bail!(node.error("environment must be a map"))
        };
        pairs.iter().map(|(name, value)| Ok((name.clone(), scalar(value, name)?))).collect()
    }
}

fn scalar(node: &Node, what: &str) -> anyhow::Result<String> {
    let text =
        node.text().ok_or_else(|| node.error(format!("{what} must be text; put it in quotes")))?;
    Ok(text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "name: t
tasks:
  - name: a
    worker: 52:54:00:12:34:56
    volumes: [/dev:/dev]
    environment: {MODE: 0600, UID: task}
    actions:
      - name: b
        image: registry.example.com:5000/os/tinplate/kexec:v1
        timeout: 90
        pid: host
        unknown: ignored
        volumes: [/a:/a, ~]
        environment: {UID: 1.10, CHROOT: y, EMPTY: ~, TEXT: \"a: b\\n\"}
";

    #[test]
    fn the_agent_gets_merged_settings_in_their_source_spelling() {
        let workflow = Workflow::parse(TEXT).unwrap();
        let action = workflow.tasks[0].resolved_actions().next().unwrap();
        let variables: Vec<_> =
            action.environment.iter().map(|(k, v)| format!("{k}={v}")).collect();
        assert_eq!(variables, ["CHROOT=y", "EMPTY=", "MODE=0600", "TEXT=a: b\n", "UID=1.10"]);
        assert_eq!(action.volumes, ["/dev:/dev", "/a:/a"]);
        assert_eq!(action.namespaces.pid, "host");
        assert_eq!(action.repository(), ["os", "tinplate", "kexec"]);
        assert_eq!(Workflow::parse(&workflow.to_yaml().unwrap()).unwrap(), workflow);
    }

    #[test]
    fn what_tinkerbell_refuses_is_refused_with_its_line() {
        for (old, new, problem) in [
            ("timeout: 90", "timeout: 90s", "line 10: timeout must be a bare number"),
            ("timeout: 90", "timeout: '90'", "line 10: timeout must be a bare number"),
            ("timeout: 90", "command: reboot", "line 10: command must be a list"),
            ("image: registry", "image: https://registry", "line 9: the image"),
            ("/kexec", "/Kexec", "line 9: the image"),
            ("CHROOT: y", "CHROOT: [y]", "line 14: CHROOT must be text"),
            ("worker:", "agent:", "line 3: the task \"a\" has no worker"),
            ("tasks:", "steps:", "the template has no tasks"),
        ] {
            let error = Workflow::parse(&TEXT.replace(old, new)).unwrap_err().to_string();
            assert!(error.starts_with(problem), "{error}");
        }
    }
}
