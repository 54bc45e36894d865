//! Keeping secrets out of what Talos says about a config.

use super::{MachineConfig, Tree};

impl MachineConfig {
    /// One of Talos's messages, on one line and without the secrets that some of them quote.
    pub(crate) fn scrub(&self, message: &str) -> String {
        // A diff also holds the secrets of the config that the node had before.
        let message = message.split("diff:").next().unwrap_or_default();
        let message = match message.split_once("unknown keys") {
            Some((before, keys)) => {
                let names = keys.lines().filter_map(|line| line.split_inclusive(':').next());
                format!(
                    "{before}unknown keys{}",
                    names.filter(|it| it.ends_with(':')).collect::<String>()
                )
            }
            None => message.to_owned(),
        };
        let mut secrets = Vec::new();
        self.documents.iter().for_each(|document| gather_secrets(document, false, &mut secrets));
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let hidden = secrets.iter().fold(message, |text, secret| text.replace(secret, "<hidden>"));
        hidden.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// Each line of a value under a telling key, and any long word under a misspelt one.
fn gather_secrets<'a>(tree: &'a Tree, is_private: bool, secrets: &mut Vec<&'a str>) {
    const TELLING: [&str; 7] = ["key", "token", "secret", "pass", "auth", "content", "env"];
    match tree {
        Tree::List(items) => items.iter().for_each(|it| gather_secrets(it, is_private, secrets)),
        Tree::Map(pairs) => {
            for (key, value) in pairs {
                let key = key.to_ascii_lowercase();
                let telling = TELLING.iter().any(|word| key.contains(word));
                gather_secrets(value, is_private || telling, secrets);
            }
        }
        Tree::Plain(text) | Tree::Text(text) => {
            let is_blob = |line: &str| line.len() >= 40 && !line.contains([' ', '.']);
            let lines = text.lines().map(str::trim);
            secrets.extend(lines.filter(|line| is_private && line.len() >= 6 || is_blob(line)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_leave_a_message_and_other_values_stay() {
        let blob = "QUJD".repeat(12);
        let text = format!("machine: {{token: abcdef.012345, kye: {blob}, disk: /dev/nvme0n1}}");
        let scrubbed = MachineConfig::parse(&text).unwrap().scrub(&text);
        assert_eq!(scrubbed, "machine: {token: <hidden>, kye: <hidden>, disk: /dev/nvme0n1}");
    }
}
