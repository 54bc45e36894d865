//! Reading a worker's JoinConfiguration out of Cluster API's cloud-config.

use anyhow::{Context, bail, ensure};

use super::discovery::{Discovery, Token};
use super::jinja;
use crate::node::Node;
use crate::yaml::{self, items, pairs, text_at};

const JOIN_FILE: &str = "/run/kubeadm/kubeadm-join-config.yaml";
const INIT_FILE: &str = "/run/kubeadm/kubeadm.yaml";
const OWN_FILES: [&str; 2] = [JOIN_FILE, "/run/cluster-api/placeholder"];
const CONTROL_PLANE: &str = "it is for a control-plane node, which needs kubeadm on the node \
                             itself; use Bottlerocket for workers only";

pub struct Join {
    pub discovery: Discovery,
    /// The token that the kubelet starts with.
    pub bootstrap_token: String,
    pub name: Option<String>,
    pub kubelet_arguments: Vec<Argument>,
    /// Each is a key, a value and an effect.
    pub taints: Vec<[String; 3]>,
    /// What else the data asks for, by name and never by content.
    pub dropped: Vec<String>,
}

pub struct Argument {
    pub name: String,
    value: String,
}

impl Argument {
    /// Resolved only now, so that an argument that is dropped may hold anything.
    pub fn value(&self, node: &Node) -> anyhow::Result<String> {
        jinja::resolve(&self.value, node, &format!("the kubelet argument {}", self.name))
    }
}

impl Join {
    pub fn parse(text: &str, node: &Node) -> anyhow::Result<Self> {
        const NO_JOIN: &str = "it is cloud-init data without kubeadm's join configuration; give \
                               Bottlerocket's TOML, or a worker's data from Cluster API";
        ensure!(text.lines().take(2).any(|line| line.trim() == "#cloud-config"), NO_JOIN);
        // It is written for cloud-init. That never reads it here, so it may also have what only
        // other YAML readers take, such as a tab after a value.
        let cloud = match tinplate_yaml::python::parse(text) {
            Ok(document) => document.root,
            Err(_) => yaml::parse_first(text)?,
        };
        let cloud = cloud.context(NO_JOIN)?;
        let files = items(cloud.at(&["write_files"]));
        // Of two files with one path, the later replaces the earlier.
        let file = |path| files.iter().rfind(|file| text_at(file, "path") == Some(path));
        ensure!(file(INIT_FILE).is_none(), CONTROL_PLANE);
        let content = file(JOIN_FILE).and_then(|file| text_at(file, "content")).context(NO_JOIN)?;
        let documents = yaml::parse(content).context(JOIN_FILE)?;
        let is_join = |it: &&yaml::Node| text_at(it, "kind") == Some("JoinConfiguration");
        let config = documents.iter().find(is_join).context(NO_JOIN)?;
        ensure!(config.at(&["controlPlane"]).is_none(), CONTROL_PLANE);

        let mut join = Self::from_config(config, node)?;
        let others =
            documents.iter().filter(|it| !is_join(it)).filter_map(|it| text_at(it, "kind"));
        join.dropped.extend(others.map(|kind| format!("the {kind} document")));
        join.dropped.extend(dropped_from(&cloud));
        Ok(join)
    }

    fn from_config(config: &yaml::Node, node: &Node) -> anyhow::Result<Self> {
        if config.at(&["discovery", "file"]).is_some() {
            bail!(
                "it joins by discovery.file, which is not supported; use discovery.bootstrapToken"
            );
        }
        let field = |path: &[&str]| {
            let text = config.at(path).and_then(yaml::Node::text).filter(|text| !text.is_empty());
            text.map(|text| jinja::resolve(text, node, &path.join("."))).transpose()
        };
        let needed = |key| {
            let path = ["discovery", "bootstrapToken", key];
            field(&path)?.with_context(|| format!("it has no {}; add that", path.join(".")))
        };
        let by_token = |key| config.at(&["discovery", "bootstrapToken", key]);
        let token = needed("token")?;
        let discovery = Discovery::new(
            &needed("apiServerEndpoint")?,
            Token::new(&token)?,
            items(by_token("caCertHashes")).iter().filter_map(yaml::Node::text),
            by_token("unsafeSkipCAVerification").is_some_and(|it| it.to_json() == true),
        )?;
        let bootstrap_token = field(&["discovery", "tlsBootstrapToken"])?.unwrap_or(token);
        Token::new(&bootstrap_token).context("discovery.tlsBootstrapToken")?;

        // v1beta3 has a map of arguments, and v1beta4 a list of names with values.
        let arguments = config.at(&["nodeRegistration", "kubeletExtraArgs"]);
        let as_map = pairs(arguments).iter().map(|(name, value)| (Some(&**name), value.text()));
        let as_list = items(arguments).iter().map(|it| (text_at(it, "name"), text_at(it, "value")));
        let argument = |(name, value): (Option<&str>, Option<&str>)| Argument {
            name: name.unwrap_or_default().into(),
            value: value.unwrap_or_default().into(),
        };
        let taint = |taint: &yaml::Node| {
            let part =
                |key| jinja::resolve(text_at(taint, key).unwrap_or_default(), node, "a taint");
            let parts = [part("key")?, part("value")?, part("effect")?];
            ensure!(
                !parts[0].is_empty() && !parts[2].is_empty(),
                "a taint lacks its key or effect"
            );
            Ok(parts)
        };
        let taints = items(config.at(&["nodeRegistration", "taints"])).iter().map(taint);

        let unread = |prefix: &str, map, known: &[&str]| -> Vec<_> {
            keys_beside(map, known).map(|key| format!("kubeadm's {prefix}{key}")).collect()
        };
        let dropped = [
            unread("", Some(config), &["apiVersion", "kind", "discovery", "nodeRegistration"]),
            unread(
                "discovery.",
                config.at(&["discovery"]),
                &["bootstrapToken", "tlsBootstrapToken"],
            ),
            unread(
                "nodeRegistration.",
                config.at(&["nodeRegistration"]),
                &["name", "kubeletExtraArgs", "taints"],
            ),
        ];
        Ok(Self {
            discovery,
            bootstrap_token,
            name: field(&["nodeRegistration", "name"])?,
            kubelet_arguments: as_map.chain(as_list).map(argument).collect(),
            taints: taints.collect::<anyhow::Result<_>>()?,
            dropped: dropped.concat(),
        })
    }
}

/// What a cloud-config asks for beside the join. Commands go by number, since they may hold secrets.
fn dropped_from(cloud: &yaml::Node) -> Vec<String> {
    let listed = |key| items(cloud.at(&[key])).iter();
    let paths = listed("write_files").filter_map(|file| text_at(file, "path"));
    let files =
        paths.filter(|path| !OWN_FILES.contains(path)).map(|path| format!("the file {path}"));
    let users = listed("users").map(|user| text_at(user, "name").or(user.text()).unwrap_or("?"));
    let is_join =
        |command: &yaml::Node| command.text().is_some_and(|it| it.starts_with("kubeadm join "));
    let commands = listed("runcmd").zip(1..).filter(|(command, _)| !is_join(command));
    let sections = keys_beside(Some(cloud), &["write_files", "users", "runcmd"]);
    files
        .chain(users.map(|name| format!("the user {name}")))
        .chain(commands.map(|(_, number)| format!("command {number} of runcmd")))
        .chain(sections.map(|key| format!("the section {key}")))
        .collect()
}

fn keys_beside<'a>(
    map: Option<&'a yaml::Node>,
    known: &[&str],
) -> impl Iterator<Item = &'a String> {
    let is_empty = |it: &yaml::Node| {
        it.text().map_or(items(Some(it)).len() + pairs(Some(it)).len() == 0, str::is_empty)
    };
    pairs(map)
        .iter()
        .filter(move |(key, value)| !known.contains(&&**key) && !is_empty(value))
        .map(|(key, _)| key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kubeadm::sample;

    fn parse(text: &str) -> Result<Join, String> {
        Join::parse(text, &crate::node::sample()).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn all_that_is_dropped_is_listed_by_name() {
        let more = "nodeRegistration: {criSocket: a}\n      patches: {}\n      skipPhases: [a]\n      ---\n      kind: KubeletConfiguration";
        let text = sample(more)
            .replace("write_files:\n", "write_files:\n- {path: /etc/a, content: hunter2}\n")
            + "  - echo hunter2\nusers: [{name: ops, passwd: hunter2}]\nntp: {enabled: true}\nmounts: []";
        let expected = [
            "kubeadm's skipPhases",
            "kubeadm's nodeRegistration.criSocket",
            "the KubeletConfiguration document",
            "the file /etc/a",
            "the user ops",
            "command 2 of runcmd",
            "the section ntp",
        ];
        assert_eq!(parse(&text).unwrap().dropped, expected);
    }

    #[test]
    fn the_cloud_config_is_read_as_cloud_init_reads_it() {
        let earlier = format!(
            "runcmd: []\nwrite_files:\n- {{path: /a, content: !!binary H4sIAAAA}}\n- {{path: {JOIN_FILE}, content: ''}}\n"
        );
        let join = parse(&sample("").replace("write_files:\n", &earlier)).unwrap();
        assert_eq!(join.bootstrap_token, "abcdef.0123456789abcdef");
        assert_eq!(join.dropped, ["the file /a"]);
    }

    #[test]
    fn only_a_workers_token_join_is_taken() {
        let edited = |from, to| sample("").replace(from, to);
        for (text, cause) in [
            (sample("controlPlane: {}"), "control-plane node"),
            (edited("kubeadm-join-config", "kubeadm"), "control-plane node"),
            (sample("  file: {kubeConfigPath: /a}"), "discovery.file"),
            (sample("  tlsBootstrapToken: 0123456789abcdef"), "tlsBootstrapToken"),
            (edited("abcdef.", "abcde."), "not a bootstrap token"),
            (edited("caCertHashes", "hashes"), "no caCertHashes"),
            (edited("sha256:ab", "sha256:"), "64 hex digits"),
            (edited("192.0.2.10:6443", "a/b"), "apiServerEndpoint"),
            ("#cloud-config\nruncmd: []".into(), "without kubeadm's join"),
            ("#!/bin/sh\n[ a".into(), "without kubeadm's join"),
        ] {
            let error = parse(&text).err().unwrap();
            assert!(error.contains(cause) && !error.contains("0123456789abcdef"), "{error}");
        }
    }

    #[test]
    fn mutated_data_never_panics() {
        let good = sample(
            "nodeRegistration: {name: '{{ v1.local_hostname }}', taints: [{key: a, effect: b}]}",
        );
        let marks: Vec<char> = "{}[]:-'\"\né. ".chars().collect();
        let mut random = fastrand::Rng::with_seed(9);
        let mut taken = 0;
        for _ in 0..2000 {
            let mut text: Vec<char> = good.chars().collect();
            let at = random.usize(..text.len());
            text[at] = marks[random.usize(..marks.len())];
            taken += usize::from(parse(&String::from_iter(text)).is_ok());
        }
        assert!((100..1900).contains(&taken), "{taken}");
    }
}
