//! Strategic-merge patches, by Talos's rules.
//!
//! Talos merges typed structures. The tables here stand in for what its types say.

use anyhow::{Context, bail, ensure};

use super::{Tree, document};

const DIRECTIVE: &str = "$patch";

/// Replaced whole. A path starts with its document's kind, and skips positions in lists.
const REPLACED: [&str; 15] = [
    ".cluster.aggregatorCA",
    ".cluster.apiServer.auditPolicy",
    ".cluster.ca",
    ".cluster.etcd.ca",
    ".cluster.network.podSubnets",
    ".cluster.network.serviceSubnets",
    ".cluster.serviceAccount",
    ".machine.ca",
    "KubeAuditPolicyConfig.configuration",
    "KubeAuthenticationConfig.configuration",
    "KubeNetworkConfig.podSubnets",
    "KubeNetworkConfig.serviceSubnets",
    "NetworkRuleConfig.ingress",
    "NetworkRuleConfig.portSelector.ports",
    "RegistryTLSConfig.clientIdentity",
];

/// Lists whose items are paired by the first of these keys that the patch's item has.
const KEYED: [(&str, &[&str]); 4] = [
    (".machine.network.interfaces", &["interface", "deviceSelector"]),
    (".machine.network.interfaces.vlans", &["vlanId"]),
    (".cluster.apiServer.admissionControl", &["name"]),
    ("ExtensionServiceConfig.configFiles", &["mountPath"]),
];

/// Maps of text with keys of the user's choice.
const FREE_MAPS: [&str; 7] =
    ["env", "extraArgs", "nodeAnnotations", "nodeLabels", "nodeTaints", "sysctls", "sysfs"];

/// Applies each of `patches` to its document, or adds it.
pub fn apply(documents: &mut Vec<Tree>, patches: &[Tree]) -> anyhow::Result<()> {
    for patch in patches {
        let name = document::title(patch);
        ensure!(
            patch.get("op").is_none() || patch.get("path").is_none(),
            "a JSON 6902 operation must be in a list; put [ and ] around it"
        );
        let index = documents.iter().position(|it| document::key(it) == document::key(patch));
        if is_deletion(patch)? {
            documents
                .remove(index.with_context(|| format!("cannot delete {name}: there is none"))?);
            continue;
        }
        let mut patch = patch.clone();
        let kind = patch.text_at("kind").unwrap_or_default().to_owned();
        delete(index.map(|index| &mut documents[index]), &mut patch, &kind)?;
        match index {
            Some(index) => merge(&mut documents[index], patch, &kind)?,
            None if kind.is_empty() => documents.insert(0, patch),
            None => documents.push(patch),
        }
    }
    Ok(())
}

fn shown(path: &str) -> &str {
    path.trim_start_matches('.')
}

fn is_free_map(path: &str) -> bool {
    FREE_MAPS.contains(&path.rsplit('.').next().unwrap_or_default())
}

fn is_deletion(tree: &Tree) -> anyhow::Result<bool> {
    match tree.get(DIRECTIVE) {
        Some(word) if word.text() != Some("delete") => bail!("Talos knows only `$patch: delete`"),
        word => Ok(word.is_some()),
    }
}

fn is_empty(tree: &Tree) -> bool {
    matches!(tree, Tree::List(items) if items.is_empty()) || *tree == Tree::Map(Vec::new())
}

/// Carries out the deletions in `patch` and takes them out of it. Says whether there were any.
fn delete(mut base: Option<&mut Tree>, patch: &mut Tree, path: &str) -> anyhow::Result<bool> {
    let mut any = false;
    match patch {
        Tree::Map(pairs) => {
            for (key, mut value) in std::mem::take(pairs) {
                let inner = format!("{path}.{key}");
                if is_deletion(&value)? {
                    // A field that is merely unset counts as being there.
                    let is_there = |it: &&mut Tree| !is_free_map(path) || it.get(&key).is_some();
                    let Some(Tree::Map(known)) = base.as_deref_mut().filter(is_there) else {
                        bail!("cannot delete {}: there is none", shown(&inner));
                    };
                    known.retain(|(other, _)| *other != key);
                    any = true;
                    continue;
                }
                let deleted =
                    delete(base.as_mut().and_then(|it| it.get_mut(&key)), &mut value, &inner)?;
                any |= deleted;
                if !deleted || !is_empty(&value) {
                    pairs.push((key, value));
                }
            }
        }
        Tree::List(items) => {
            for item in std::mem::take(items) {
                if is_deletion(&item)? {
                    delete_item(base.as_deref_mut(), &item).with_context(|| {
                        format!("cannot delete from {}: no item matches", shown(path))
                    })?;
                    any = true;
                } else {
                    ensure!(
                        !has_directive(&item),
                        "Talos cannot delete inside an item of {}; delete the item and add it anew",
                        shown(path)
                    );
                    items.push(item);
                }
            }
        }
        _ => {}
    }
    Ok(any)
}

fn delete_item(list: Option<&mut Tree>, wanted: &Tree) -> Option<()> {
    let Tree::List(items) = list? else { return None };
    let keys: Vec<_> = wanted.pairs().iter().filter(|(key, _)| key != DIRECTIVE).collect();
    let matches = |item: &Tree| {
        keys.iter().all(|(key, value)| item.get(key).is_some_and(|own| own.is_like(value)))
    };
    items.remove(items.iter().position(matches).filter(|_| !keys.is_empty())?);
    Some(())
}

fn has_directive(tree: &Tree) -> bool {
    match tree {
        Tree::List(items) => items.iter().any(has_directive),
        _ => tree.pairs().iter().any(|(key, value)| key == DIRECTIVE || has_directive(value)),
    }
}

/// Go's zero values change nothing. `0` is none where the field is text.
fn is_zero(patch: &Tree, base: &Tree, path: &str) -> bool {
    let is_numeric = matches!(base, Tree::Plain(text) if text.starts_with(|c: char| c.is_ascii_digit() || c == '-'));
    match patch {
        Tree::Text(text) => text.is_empty(),
        Tree::Plain(text) if text == "0" || text == "0s" => {
            is_numeric && !path.split('.').any(|key| FREE_MAPS.contains(&key))
        }
        _ => patch.is_null() || is_empty(patch) && path.ends_with(".auditPolicy"),
    }
}

fn merge(base: &mut Tree, patch: Tree, path: &str) -> anyhow::Result<()> {
    if is_zero(&patch, base, path) {
        return Ok(());
    }
    if base.is_null() || REPLACED.contains(&path) || path.ends_with(".tls.clientIdentity") {
        *base = patch;
        return Ok(());
    }
    match (base, patch) {
        (Tree::Map(known), Tree::Map(pairs)) => {
            for (key, value) in pairs {
                match known.iter_mut().find(|(other, _)| *other == key) {
                    Some((_, own)) => merge(own, value, &format!("{path}.{key}"))?,
                    None => known.push((key, value)),
                }
            }
        }
        (Tree::List(known), Tree::List(items)) => {
            let keys =
                KEYED.iter().find(|(list, _)| *list == path).map_or(&[][..], |(_, keys)| keys);
            for item in items {
                let key = keys.iter().find_map(|key| Some((key, item.get(key)?)));
                let is_twin = |own: &&mut Tree| {
                    key.is_some_and(|(key, value)| own.get(key).is_some_and(|it| it.is_like(value)))
                };
                match known.iter_mut().find(is_twin) {
                    Some(own) => merge(own, item, path)?,
                    None => known.push(item),
                }
            }
        }
        (base @ (Tree::Plain(_) | Tree::Text(_)), patch @ (Tree::Plain(_) | Tree::Text(_))) => {
            *base = patch;
        }
        _ => bail!("{} is of another type in the patch than in the config", shown(path)),
    }
    Ok(())
}
