//! Telling the documents of a config or a patch apart.

use anyhow::ensure;

use super::Tree;

/// What pairs a patch's document with a config's: `kind` and `name`. The main one has neither.
pub fn key(document: &Tree) -> [Option<&str>; 2] {
    let kind = document.text_at("kind");
    [kind, document.text_at("name").filter(|_| kind.is_some())]
}

/// How errors name it.
pub fn title(document: &Tree) -> String {
    match key(document) {
        [None, _] => "the main document".to_owned(),
        [Some(kind), name] => {
            format!("the document {kind} {}", name.unwrap_or_default()).trim().into()
        }
    }
}

/// Checks what Talos asks of the documents of a config and of a patch alike.
pub fn check(documents: &[Tree]) -> anyhow::Result<()> {
    let mut seen = std::collections::HashSet::new();
    for document in documents {
        ensure!(matches!(document, Tree::Map(_)), "it is not YAML with keys and values");
        let name = title(document);
        ensure!(
            document.get("kind").is_some() == document.get("apiVersion").is_some(),
            "{name} needs both apiVersion and kind, or neither"
        );
        ensure!(seen.insert(key(document)), "it has {name} twice");
    }
    Ok(())
}
