//! Adding kernel arguments to a BLS entry that GRUB reads.
//!
//! `blscfg` pastes an entry's options into a script, so they need a script's escapes. Images often
//! have them as plain text all the same, and such an entry must not get worse by the edit.

use anyhow::ensure;

use super::blscfg;
use super::dialect::Dialect;
use super::edit::{append_to_script, escape_arguments};
use super::lexer::{self, Part, Token};
use crate::{bls, cmdline};

/// The BLS entry `text` with `extra` in its options. `default_options` is what the entry boots
/// with if it has none of its own.
pub fn append_to_bls_entry(
    text: &str,
    extra: &str,
    default_options: &str,
) -> anyhow::Result<String> {
    let mut old_options = all_options(text);
    // An entry that gets options of its own loses the default ones, so those are copied into it.
    let copies_defaults = old_options.is_empty();
    let adds_dollar = extra.contains('$') || (copies_defaults && default_options.contains('$'));
    ensure!(
        !adds_dollar,
        "GRUB would expand a $ in a BLS entry's options, and only some versions let it be escaped; \
         percent-encode it, or do without"
    );
    if copies_defaults {
        old_options = escape_arguments(default_options, Dialect::RedHat)?;
    }
    let kept = without_replaced_plain_text(split_arguments(&old_options), extra);

    // GRUB drops what follows a `;` or a comment, so the new arguments go before that.
    let valid_count = kept.iter().take_while(|argument| is_one_word(argument)).count();
    let (valid, dropped_by_grub) = kept.split_at(valid_count);
    // The valid ones are edited as those of a command, whose two first words are then left out.
    let command = format!("linux kernel {}", valid.join(" "));
    let edited_command = append_to_script(&command, extra, Dialect::RedHat)?;
    let mut arguments = split_arguments(&edited_command).split_off(2);
    arguments.extend(dropped_by_grub);

    let max_lines_before = blscfg::lines_read(text).count();
    Ok(bls::replace_options(text, &options_line(&arguments), max_lines_before))
}

/// The values of all the `options` lines, also of those that `blscfg` does not come to.
fn all_options(text: &str) -> String {
    let fields = text.lines().filter_map(blscfg::parse_line);
    let values: Vec<_> =
        fields.filter(|field| field.key == "options").map(|field| field.value).collect();
    values.join(" ")
}

/// Drops the arguments that `extra` replaces and that were written as plain text, such as
/// `ds=nocloud;s=…`. GRUB sees several words or commands in one of those, so an edit of the script
/// would replace only a part of it.
fn without_replaced_plain_text<'a>(arguments: Vec<&'a str>, extra: &str) -> Vec<&'a str> {
    let replaced = cmdline::which_are_replaced(&arguments, &cmdline::split(extra));
    let mut kept = Vec::new();
    let mut is_for_kernel = true;
    for (argument, is_replaced) in arguments.into_iter().zip(replaced) {
        if argument == cmdline::INIT_SEPARATOR || argument.starts_with('#') {
            is_for_kernel = false;
        }
        // After a quote that is not closed, the rest of the line looks like one argument.
        let is_plain_text = !is_one_word(argument) && !argument.contains([' ', '\t']);
        if !(is_for_kernel && is_plain_text && is_replaced) {
            kept.push(argument);
        }
    }
    kept
}

/// The line from which `blscfg` makes exactly `arguments`.
fn options_line(arguments: &[&str]) -> String {
    let mut line = String::from("options");
    let mut follows_variable = false;
    for argument in arguments {
        // blscfg swallows the space after a variable, and drops a lone character that follows it.
        if follows_variable && argument.len() == 1 {
            line.push(' ');
        }
        line.push(' ');
        line += argument;
        follows_variable = argument.contains('$');
    }
    line
}

/// `options`, split at the blanks that are neither escaped nor quoted. Unlike GRUB's lexer, this
/// gives no meaning to `;`, `#` or braces, and it accepts any text.
fn split_arguments(options: &str) -> Vec<&str> {
    let mut open_quote = None;
    let mut is_escaped = false;
    let is_separator = move |c: char| {
        if is_escaped {
            is_escaped = false;
        } else if c == '\\' && open_quote != Some('\'') {
            is_escaped = true;
        } else if open_quote == Some(c) {
            open_quote = None;
        } else if open_quote.is_none() && matches!(c, '"' | '\'') {
            open_quote = Some(c);
        } else if open_quote.is_none() {
            return matches!(c, ' ' | '\t');
        }
        false
    };
    options.split(is_separator).filter(|argument| !argument.is_empty()).collect()
}

/// Whether GRUB takes `text` as one word, without complaint.
fn is_one_word(text: &str) -> bool {
    let Ok(tokens) = lexer::tokenize(text) else { return false };
    let [Token::Word(word)] = tokens.as_slice() else { return false };
    !word.parts.iter().any(|part| matches!(part, Part::Reserved(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_appends(old: &str, extra: &str, new: &str) {
        let entry = |options| format!("linux /k\noptions {options}\n");
        assert_eq!(append_to_bls_entry(&entry(old), extra, "").unwrap(), entry(new));
        assert_eq!(append_to_bls_entry(&entry(new), extra, "").unwrap(), entry(new), "again");
    }

    #[test]
    fn new_arguments_are_escaped_as_in_a_script() {
        assert_appends("ro", "ds=nocloud;s=http://h/?a&b", r"ro ds=nocloud\;s=http://h/?a\&b");
        assert_appends("'a=b c' -- a=d", r"a=e\x20f", r"a=e\x20f -- a=d");
    }

    #[test]
    fn an_argument_in_plain_text_is_replaced_whole() {
        assert_appends("ds=nocloud;s=http://old/ ro", "ds=nocloud;s=new", r"ro ds=nocloud\;s=new");
        assert_appends("u=a&b ro", "u=a&b", r"ro u=a\&b");
    }

    #[test]
    fn new_arguments_go_before_what_grub_drops() {
        assert_appends("ro ds=x;s=y quiet", "a=1", "ro a=1 ds=x;s=y quiet");
        assert_appends("ro # why", "a=\"1 2\"", r"ro a=1\ 2 # why");
    }

    #[test]
    fn a_lone_character_after_a_variable_gets_a_second_space() {
        assert_appends("$kernelopts", "3", "$kernelopts  3");
    }

    #[test]
    fn the_options_move_before_the_empty_line_at_which_blscfg_stops() {
        let edited = append_to_bls_entry("linux /k\n\noptions ro\n", "a", "").unwrap();
        assert_eq!(edited, "linux /k\noptions ro a\n\n");
    }
}
