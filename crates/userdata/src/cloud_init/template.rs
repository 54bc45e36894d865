//! What can be told of a Jinja template before the machine has rendered it.

use anyhow::{Context, bail, ensure};
use tinplate_action::Advise;

use crate::nocloud::MetaData;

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
const SYNTAX_ADVICE: &str = "mend it, or put such text between {% raw %} and {% endraw %}";

/// The length of `{{`, `{%` and `{#`.
const TAG_OPENING_LEN: usize = 2;
/// Just inside a tag's braces, these control the white space around the tag.
const WHITE_SPACE_CONTROLS: [char; 2] = ['-', '+'];
/// How far back the start of a line is looked for. Without a limit, one long line of tags would
/// take quadratic time.
const MAX_LINE_LOOKBACK: usize = 1024;

/// What follows the line `## template: jinja`, if `text` starts with that.
pub fn body(text: &str) -> Option<&str> {
    let (header, body) = text.split_once('\n').unwrap_or((text, ""));
    let header = header.to_lowercase();
    let engine = header.strip_prefix("##")?.trim_start().strip_prefix("template:")?;
    (engine.trim() == "jinja").then_some(body)
}

/// A template's result, as far as it is known without evaluating anything.
pub struct Preview<'a> {
    /// The template without its tags, and with the word `value` for each expression.
    pub text: String,
    /// Whether the template only looks variables up, so that `text` has the lines and structure of
    /// the real result.
    pub has_final_shape: bool,
    has_statements: bool,
    /// The expressions outside comment lines.
    expressions: Vec<&'a str>,
}

impl<'a> Preview<'a> {
    /// Fails on the syntax errors that other languages' braces cause, such as a shell's `${#a}` or
    /// Go's `{{ .Name }}`. cloud-init drops the whole template for them.
    pub fn render(body: &'a str) -> anyhow::Result<Self> {
        let mut preview = Self {
            // A blank line stands for the header, so that the other lines keep their numbers.
            text: "\n".into(),
            has_final_shape: true,
            has_statements: false,
            expressions: Vec::new(),
        };
        let mut rest = body;
        while let Some(tag_start) = find_tag(rest) {
            let (literal, from_tag) = rest.split_at(tag_start);
            preview.text += literal;
            match preview.read_tag(from_tag) {
                Ok(after_tag) => rest = after_tag,
                Err(problem) => {
                    // The body starts on line 2, below the header.
                    let before_tag = &body[..body.len() - from_tag.len()];
                    let line = 2 + before_tag.matches('\n').count();
                    let context = format!("cloud-init would ignore it: line {line}");
                    return Err(problem.context(context)).advise(SYNTAX_ADVICE);
                }
            }
        }
        preview.text += rest;
        Ok(preview)
    }

    /// Reads the tag that `text` starts with, and returns what follows it.
    fn read_tag(&mut self, text: &'a str) -> anyhow::Result<&'a str> {
        let (opening, inside) = text.split_at(TAG_OPENING_LEN);
        match opening {
            "{{" => self.read_expression(inside),
            "{%" => self.read_statement(inside),
            _ => self.read_comment(inside),
        }
    }

    /// Reads from just after `{{`, and returns what follows the tag.
    fn read_expression(&mut self, text: &'a str) -> anyhow::Result<&'a str> {
        let (content, rest) = split_at_closing(text, "}}")?;
        let expression = content.trim_matches(WHITE_SPACE_CONTROLS).trim();
        ensure!(
            !expression.is_empty() && !is_go_template(expression),
            "what is between {{{{ and }}}} is not Jinja"
        );
        // The controls can remove line ends, and so does a tag that spans several lines.
        let may_move_lines = content.starts_with(WHITE_SPACE_CONTROLS)
            || content.ends_with(WHITE_SPACE_CONTROLS)
            || content.contains('\n');
        if may_move_lines || !is_variable(expression) {
            self.has_final_shape = false;
        }
        if !self.ends_in_comment_line() {
            self.expressions.push(expression);
        }
        self.text += "value";
        Ok(rest)
    }

    /// Reads from just after `{%`, and returns what follows the tag, or a whole raw block.
    fn read_statement(&mut self, text: &'a str) -> anyhow::Result<&'a str> {
        let (content, rest) = split_at_closing(text, "%}")?;
        self.has_final_shape = false;
        self.has_statements = true;

        let statement = content.trim_matches(WHITE_SPACE_CONTROLS).trim();
        let keyword = statement.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        let is_known = STATEMENTS.contains(&keyword.strip_prefix("end").unwrap_or(keyword));
        ensure!(is_known, "what is between {{% and %}} is not Jinja");
        if keyword == "raw" {
            return skip_raw_block(rest).context("a {% raw %} has no {% endraw %}");
        }
        Ok(rest)
    }

    /// Reads from just after `{#`, and returns what follows the comment.
    fn read_comment(&mut self, text: &'a str) -> anyhow::Result<&'a str> {
        let (_, rest) = text.split_once("#}").context("a Jinja comment, {#, is not closed")?;
        self.has_final_shape = false;
        Ok(rest)
    }

    /// Whether the last line so far starts with `#`.
    fn ends_in_comment_line(&self) -> bool {
        let backwards = self.text.bytes().rev().take(MAX_LINE_LOOKBACK);
        let line_backwards = backwards.take_while(|byte| *byte != b'\n');
        let first_visible = line_backwards.filter(|byte| !byte.is_ascii_whitespace()).last();
        first_visible == Some(b'#')
    }

    /// Fails if the template uses a key that the seed's `meta_data` lacks. The metadata service has
    /// many more, and for a missing one cloud-init writes `CI_MISSING_JINJA_VAR` and carries on.
    pub fn check_variables(&self, meta_data: &MetaData) -> anyhow::Result<()> {
        // A statement may test whether the key is there.
        if self.has_statements {
            return Ok(());
        }
        for expression in &self.expressions {
            let Some(name) = expression.strip_prefix("ds.meta_data.") else { continue };
            // Anything more than a name, such as a `default` filter, may allow for a missing key.
            let is_only_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_only_name || meta_data.has_key(&name.replace('_', "-")) {
                continue;
            }
            let advice = match name {
                "hostname" | "local_hostname" => "set NODE_HOSTNAME",
                "provider_id" => "set PROVIDER_ID",
                _ => "write the value out, or set CLOUD_INIT_DATASOURCE=ec2",
            };
            bail!("it uses {expression}, which the seed lacks; {advice}");
        }
        Ok(())
    }
}

/// Whether `expression` is of a Go template, such as `.Name`, `json .State` or `if ready`.
fn is_go_template(expression: &str) -> bool {
    let mut words = expression.split_whitespace();
    let first = words.next().unwrap_or_default();
    if first.starts_with('.') {
        return true;
    }
    let Some(second) = words.next() else { return false };
    let is_function_call = first.chars().all(char::is_alphanumeric) && second.starts_with('.');
    first == "if" || is_function_call
}

/// Whether `expression` only looks a value up, and at most changes its case or trims it.
fn is_variable(expression: &str) -> bool {
    let mut pipeline = expression.split('|').map(str::trim);
    let lookup = pipeline.next().unwrap_or_default();
    lookup.starts_with(char::is_alphabetic)
        && lookup.chars().all(|c| c.is_alphanumeric() || "_.-[]'\"".contains(c))
        && pipeline.all(|filter| matches!(filter, "lower" | "upper" | "trim"))
}

/// The offset of the first tag in `text`.
fn find_tag(text: &str) -> Option<usize> {
    let mut pairs = text.as_bytes().windows(TAG_OPENING_LEN);
    pairs.position(|pair| matches!(pair, b"{{" | b"{%" | b"{#"))
}

/// Splits `text` at the first `closing` mark that is outside strings and brackets.
fn split_at_closing<'a>(text: &'a str, closing: &str) -> anyhow::Result<(&'a str, &'a str)> {
    let mut open_quote = None;
    let mut bracket_depth = 0usize;
    let mut characters = text.char_indices();
    while let Some((offset, c)) = characters.next() {
        if let Some(quote) = open_quote {
            if c == '\\' {
                // The escaped character cannot end the string.
                characters.next();
            } else if c == quote {
                open_quote = None;
            }
            continue;
        }
        if bracket_depth == 0
            && let Some(rest) = text[offset..].strip_prefix(closing)
        {
            return Ok((&text[..offset], rest));
        }
        match c {
            '"' | '\'' => open_quote = Some(c),
            '(' | '[' | '{' => bracket_depth += 1,
            ')' | ']' | '}' if bracket_depth > 0 => bracket_depth -= 1,
            ')' | ']' | '}' | '$' | '?' | '#' | '@' | '`' | '&' | '\\' | '^' => {
                bail!("a Jinja tag has a character that Jinja does not take")
            }
            _ => {}
        }
    }
    bail!("a Jinja tag has no {closing}")
}

/// What follows the first `{% endraw %}` in `text`.
fn skip_raw_block(text: &str) -> Option<&str> {
    text.match_indices("{%").find_map(|(offset, opening)| {
        let inside = &text[offset + opening.len()..];
        let statement = inside.trim_start_matches(WHITE_SPACE_CONTROLS).trim_start();
        let after_keyword = statement.strip_prefix("endraw")?.trim_start();
        after_keyword.trim_start_matches(WHITE_SPACE_CONTROLS).strip_prefix("%}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::{NodeConfig, sample};

    fn check(body: &str, node: &NodeConfig) -> Result<(), String> {
        let preview = Preview::render(body).unwrap();
        preview.check_variables(&MetaData::new(node)).map_err(|error| error.to_string())
    }

    #[test]
    fn a_template_may_use_only_the_keys_in_the_seed() {
        let body = "a: {{ ds.meta_data.instance_id }} {{ds.meta_data.local_hostname}}";
        assert_eq!(check(body, &sample()), Ok(()));
        assert_eq!(
            check(body, &NodeConfig::default()).unwrap_err(),
            "it uses ds.meta_data.local_hostname, which the seed lacks; set NODE_HOSTNAME"
        );
        let error = check("a: {{ ds.meta_data.local_ipv4 }}", &sample()).unwrap_err();
        assert!(error.ends_with("=ec2"));
    }

    #[test]
    fn a_missing_key_passes_in_a_comment_or_where_the_template_allows_for_it() {
        for body in [
            "a: {{ ds.meta_data.plan | default('b') }}",
            "# {{ ds.meta_data.plan }}",
            "{% if ds.meta_data.plan %}a: {{ ds.meta_data.plan }}{% endif %}",
        ] {
            assert_eq!(check(body, &sample()), Ok(()), "{body}");
        }
    }
}
