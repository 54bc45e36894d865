//! What can be told of a Jinja template before the machine has rendered it.

use anyhow::{Context, bail, ensure};
use serde_json::Value;

/// The statements of Jinja and of the one extension that cloud-init loads, without their `end`s.
const STATEMENTS: [&str; 18] = [
    "autoescape",
    "block",
    "call",
    "do",
    "elif",
    "else",
    "extends",
    "filter",
    "for",
    "from",
    "if",
    "import",
    "include",
    "macro",
    "print",
    "raw",
    "set",
    "with",
];
const ADVICE: &str = "mend it, or put such text between {% raw %} and {% endraw %}";

/// What follows the Jinja header, if `text` has one.
pub fn body(text: &str) -> Option<&str> {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let first = first.to_lowercase();
    let engine = first.strip_prefix("##")?.trim_start().strip_prefix("template:")?;
    (engine.trim() == "jinja").then_some(rest)
}

/// A template's body, as far as its result is known.
pub struct Outline<'a> {
    /// The result with a word in place of each expression. Lines keep their numbers, with the header
    /// as a blank one.
    pub text: String,
    /// Whether it has only plain variables, so that `text` has the shape of the real result.
    pub is_complete: bool,
    has_statements: bool,
    /// Those outside comment lines.
    expressions: Vec<&'a str>,
}

impl<'a> Outline<'a> {
    /// Fails on the syntax errors that other languages' braces cause, such as a shell's `${#a}` or
    /// Go's `{{ .Name }}`. cloud-init drops the whole template for them.
    pub fn of(body: &'a str) -> anyhow::Result<Self> {
        let mut outline = Self {
            text: "\n".into(),
            is_complete: true,
            has_statements: false,
            expressions: Vec::new(),
        };
        let mut rest = body;
        while let Some(start) = next_tag(rest) {
            outline.text += &rest[..start];
            let tag = &rest[start..];
            rest = outline.read_tag(tag).map_err(|problem| {
                let line = 2 + body[..body.len() - tag.len()].matches('\n').count();
                anyhow::anyhow!("cloud-init would ignore it: line {line}: {problem}; {ADVICE}")
            })?;
        }
        outline.text += rest;
        Ok(outline)
    }

    /// Reads the tag that `text` starts with, and gives what follows it.
    fn read_tag(&mut self, text: &'a str) -> anyhow::Result<&'a str> {
        let (opening, inside) = text.split_at(2);
        let (content, rest) = match opening {
            "{#" => inside.split_once("#}").context("a Jinja comment, {#, is not closed")?,
            "{{" => code(inside, "}}")?,
            _ => code(inside, "%}")?,
        };
        // These marks remove white space, and a tag of several lines would shift the numbers.
        let is_plain = !content.starts_with(['-', '+'])
            && !content.ends_with(['-', '+'])
            && !content.contains('\n');
        let content = content.trim_matches(['-', '+']).trim();
        if opening == "{{" {
            ensure!(
                !content.is_empty() && !is_go(content),
                "what is between {{{{ and }}}} is not Jinja"
            );
            self.is_complete &= is_plain && is_variable(content);
            if !self.is_in_comment_line() {
                self.expressions.push(content);
            }
            self.text += "value";
            return Ok(rest);
        }
        self.is_complete = false;
        if opening == "{#" {
            return Ok(rest);
        }
        self.has_statements = true;
        let name = content.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        let is_known = STATEMENTS.contains(&name.strip_prefix("end").unwrap_or(name));
        ensure!(is_known, "what is between {{% and %}} is not Jinja");
        if name == "raw" { after_raw(rest) } else { Ok(rest) }
    }

    /// Only the end of a long line is looked at, which keeps the time linear.
    fn is_in_comment_line(&self) -> bool {
        let backwards = self.text.bytes().rev().take(1024).take_while(|byte| *byte != b'\n');
        backwards.filter(|byte| !byte.is_ascii_whitespace()).last() == Some(b'#')
    }

    /// The seed has fewer `facts` than the metadata service, and for one that it lacks cloud-init
    /// writes `CI_MISSING_JINJA_VAR` and carries on. A template with statements may allow for that.
    pub fn check_facts(&self, facts: &Value) -> anyhow::Result<()> {
        if self.has_statements {
            return Ok(());
        }
        for expression in &self.expressions {
            let Some(name) = expression.strip_prefix("ds.meta_data.") else { continue };
            let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let advice = match name {
                "hostname" | "local_hostname" => "set NODE_HOSTNAME",
                "provider_id" => "set PROVIDER_ID",
                _ => "write the value out, or set CLOUD_INIT_DATASOURCE=ec2",
            };
            ensure!(
                !is_bare || facts.get(name.replace('_', "-")).is_some(),
                "it uses {expression}, which the seed lacks; {advice}"
            );
        }
        Ok(())
    }
}

/// Whether `expression` is of a Go template, such as `.Name`, `json .State` or `if ready`.
fn is_go(expression: &str) -> bool {
    let mut words = expression.split_whitespace();
    let first = words.next().unwrap_or_default();
    let is_function = first.chars().all(char::is_alphanumeric);
    first.starts_with('.')
        || words
            .next()
            .is_some_and(|second| first == "if" || is_function && second.starts_with('.'))
}

/// Whether `expression` only looks a value up, and at most changes its case or trims it.
fn is_variable(expression: &str) -> bool {
    let mut stages = expression.split('|').map(str::trim);
    let lookup = stages.next().unwrap_or_default();
    lookup.starts_with(char::is_alphabetic)
        && lookup.chars().all(|c| c.is_alphanumeric() || "_.-[]'\"".contains(c))
        && stages.all(|filter| ["lower", "upper", "trim"].contains(&filter))
}

fn next_tag(text: &str) -> Option<usize> {
    text.as_bytes().windows(2).position(|pair| matches!(pair, b"{{" | b"{%" | b"{#"))
}

/// Splits `text` at the `closing` mark that is outside strings and brackets.
fn code<'a>(text: &'a str, closing: &str) -> anyhow::Result<(&'a str, &'a str)> {
    let mut quote = None;
    let mut depth = 0usize;
    let mut characters = text.char_indices();
    while let Some((offset, c)) = characters.next() {
        match (quote, c) {
            (Some(_), '\\') => drop(characters.next()),
            (Some(opened), _) if c == opened => quote = None,
            (Some(_), _) => {}
            _ if depth == 0 && text[offset..].starts_with(closing) => {
                return Ok((&text[..offset], &text[offset + closing.len()..]));
            }
            (None, '"' | '\'') => quote = Some(c),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') if depth > 0 => depth -= 1,
            (None, ')' | ']' | '}' | '$' | '?' | '#' | '@' | '`' | '&' | '\\' | '^') => {
                bail!("a Jinja tag has a character that Jinja does not take")
            }
            _ => {}
        }
    }
    bail!("a Jinja tag has no {closing}")
}

fn after_raw(text: &str) -> anyhow::Result<&str> {
    let ends = text.match_indices("{%").filter_map(|(offset, _)| {
        let name = text[offset + 2..].trim_start_matches(['-', '+']).trim_start();
        let closing = name.strip_prefix("endraw")?.trim_start().trim_start_matches(['-', '+']);
        closing.strip_prefix("%}")
    });
    ends.into_iter().next().context("a {% raw %} has no {% endraw %}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nocloud;
    use crate::node::Node;

    #[test]
    fn a_template_may_use_only_the_facts_in_the_seed() {
        let verdict = |body: &str, node: &Node| {
            let outline = Outline::of(body).unwrap();
            outline.check_facts(&nocloud::meta_data(node)).map_err(|error| error.to_string())
        };
        let (known, unknown) = (crate::node::sample(), Node::default());
        let name = "a: {{ ds.meta_data.instance_id }} {{ds.meta_data.local_hostname}}";
        assert_eq!(verdict(name, &known), Ok(()));
        assert_eq!(
            verdict(name, &unknown).unwrap_err(),
            "it uses ds.meta_data.local_hostname, which the seed lacks; set NODE_HOSTNAME"
        );
        assert!(verdict("a: {{ ds.meta_data.local_ipv4 }}", &known).unwrap_err().ends_with("=ec2"));
        for body in [
            "a: {{ ds.meta_data.plan | default('b') }}",
            "# {{ ds.meta_data.plan }}",
            "{% if ds.meta_data.plan %}a: {{ ds.meta_data.plan }}{% endif %}",
        ] {
            assert_eq!(verdict(body, &known), Ok(()), "{body}");
        }
    }
}
