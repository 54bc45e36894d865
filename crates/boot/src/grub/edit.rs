//! Adding kernel arguments to what GRUB reads, and changing nothing else in it.

use anyhow::{anyhow, ensure};

use super::blscfg;
use super::dialect::Dialect;
use super::lexer::{Part, SyntaxError, Token, Word, tokens};
use crate::{bls, cmdline};

/// What a script must escape, besides white space.
const SPECIAL: &str = "{}&$|;<>#";
/// Words that GRUB's grammar reserves, and rejects as arguments.
const KEYWORDS: [&str; 2] = ["[[", "]]"];

/// `script` with `extra` at the end of every `linux` command, in place of the same keys.
pub fn append(script: &str, extra: &str, dialect: Dialect) -> anyhow::Result<String> {
    let added = escape(extra, dialect)?;
    let extra = cmdline::split(extra);
    let tokens = tokens(script).map_err(|SyntaxError(_, problem)| anyhow!(problem))?;
    let (mut edited, mut copied) = (String::new(), 0);
    for command in tokens.split(|token| !matches!(token, Token::Word(_))) {
        let words = command
            .iter()
            .filter_map(|token| if let Token::Word(word) = token { Some(word) } else { None });
        let source = |word: &Word| &script[word.span.clone()];
        let leads_a_command = ["if", "elif", "then", "else", "while", "until", "do", "!"];
        let words: Vec<_> =
            words.skip_while(|word| leads_a_command.contains(&source(word))).collect();
        if words.len() < 2 || !["linux", "linux16", "linuxefi"].contains(&source(words[0])) {
            continue;
        }
        // What follows `--` is for init.
        let arguments = words[2..].iter().map(|word| literal(word, dialect));
        let arguments: Vec<_> = arguments.take_while(|argument| argument != "--").collect();
        let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
        let for_kernel = &words[1..2 + arguments.len()];
        let replaced = for_kernel.windows(2).zip(cmdline::replaced(&arguments, &extra));
        for (pair, _) in replaced.filter(|(_, goes)| *goes) {
            edited += &script[copied..pair[0].span.end];
            copied = pair[1].span.end;
        }
        let end = for_kernel[for_kernel.len() - 1].span.end;
        edited = edited + &script[copied..end] + &added;
        copied = end;
    }
    Ok(edited + &script[copied..])
}

/// The BLS entry `text` with `extra` in its options, which GRUB's `blscfg` pastes into a script.
/// `implied` is what the entry boots with if it has no options.
pub fn append_to_entry(text: &str, extra: &str, implied: &str) -> anyhow::Result<String> {
    let lines = text.lines().filter_map(blscfg::field).filter(|(key, _)| *key == "options");
    let mut old = lines.map(|(_, value)| value).collect::<Vec<_>>().join(" ");
    let has_dollar = extra.contains('$') || old.is_empty() && implied.contains('$');
    ensure!(
        !has_dollar,
        "GRUB would expand a $ in a BLS entry's options, and only some versions let it be escaped; \
         percent-encode it, or do without"
    );
    if old.is_empty() {
        old = escape(implied, Dialect::RedHat)?;
    }

    // An argument that was written as plain text, such as `ds=nocloud;s=…`, is replaced whole,
    // although GRUB sees several words or commands in it.
    let arguments = plain_arguments(&old);
    let replaced = cmdline::replaced(&arguments, &cmdline::split(extra));
    let ends_arguments = |argument: &str| argument == "--" || argument.starts_with('#');
    let for_kernel = arguments.iter().take_while(|argument| !ends_arguments(argument)).count();
    let mut kept = Vec::new();
    for (index, argument) in arguments.into_iter().enumerate() {
        // After a quote that is not closed, the rest of the line looks like one argument.
        let is_plain_text = !is_one_word(argument) && !argument.contains([' ', '\t']);
        if !(is_plain_text && replaced[index] && index < for_kernel) {
            kept.push(argument);
        }
    }
    // GRUB drops what follows a `;` or a comment, so the new arguments go before that.
    let read = kept.iter().take_while(|argument| is_one_word(argument)).count();
    let command = format!("linux kernel {}", kept[..read].join(" "));
    let command = append(&command, extra, Dialect::RedHat)?;
    let mut options = plain_arguments(&command).split_off(2);
    options.extend(&kept[read..]);

    // blscfg swallows the space after a variable, and drops a lone character that follows it.
    let mut line = String::from("options");
    let mut follows_variable = false;
    for argument in options {
        line += if follows_variable && argument.len() == 1 { "  " } else { " " };
        line += argument;
        follows_variable = argument.contains('$');
    }
    Ok(bls::with_options(text, &line, blscfg::lines(text).count()))
}

/// `options`, split at the blanks that are neither escaped nor quoted.
fn plain_arguments(options: &str) -> Vec<&str> {
    let mut quote = None;
    let mut is_escaped = false;
    let is_gap = move |c: char| {
        match c {
            _ if is_escaped => is_escaped = false,
            '\\' if quote != Some('\'') => is_escaped = true,
            '"' | '\'' if quote.is_none() => quote = Some(c),
            _ if quote.is_some() => quote = quote.filter(|open| *open != c),
            _ => return c == ' ' || c == '\t',
        }
        false
    };
    options.split(is_gap).filter(|argument| !argument.is_empty()).collect()
}

/// Whether GRUB takes `text` as one word, without complaint.
fn is_one_word(text: &str) -> bool {
    let is_reserved = |part: &Part| matches!(part, Part::Reserved(_));
    matches!(tokens(text).as_deref(), Ok([Token::Word(word)]) if !word.parts.iter().any(is_reserved))
}

/// The word as the kernel would get it, with `$` for each variable.
fn literal(word: &Word, dialect: Dialect) -> String {
    let mut text = String::new();
    for part in &word.parts {
        match part {
            Part::Text(piece) => text += piece,
            Part::Variable { .. } => text.push('$'),
            Part::HexBackslash => text += dialect.hex_backslash(),
            Part::Reserved(c) => text.push(*c),
        }
    }
    dialect.kernel_argument(&text)
}

/// Each of `arguments` as script text, after a space. It escapes with backslashes, which Talos also
/// undoes when it reads its grub.cfg. GRUB adds the double quotes around a space by itself.
fn escape(arguments: &str, dialect: Dialect) -> anyhow::Result<String> {
    let mut script = String::new();
    for argument in cmdline::split(arguments) {
        let argument = argument.replace('"', "");
        ensure!(
            dialect.with_backslashes(&argument) == argument,
            "GRUB cannot pass ' or \\ to the kernel unchanged; percent-encode them, or do without"
        );
        script.push(' ');
        if KEYWORDS.contains(&&*argument) {
            script.push('\\');
        }
        for c in argument.chars() {
            if c.is_ascii_whitespace() || SPECIAL.contains(c) {
                script.push('\\');
            }
            script.push(c);
        }
    }
    Ok(script)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn append(script: &str, extra: &str) -> anyhow::Result<String> {
        super::append(script, extra, Dialect::Upstream)
    }

    #[test]
    fn an_entrys_options_are_script_text() {
        for (old, extra, new) in [
            ("ro", "ds=nocloud;s=http://h/?a&b", r"ro ds=nocloud\;s=http://h/?a\&b"),
            ("ds=nocloud;s=http://old/ ro", "ds=nocloud;s=new", r"ro ds=nocloud\;s=new"),
            ("u=a&b ro", "u=a&b", r"ro u=a\&b"),
            ("ro ds=x;s=y quiet", "a=1", "ro a=1 ds=x;s=y quiet"),
            ("ro # why", "a=\"1 2\"", r"ro a=1\ 2 # why"),
            ("$kernelopts", "3", "$kernelopts  3"),
            ("'a=b c' -- a=d", r"a=e\x20f", r"a=e\x20f -- a=d"),
        ] {
            let entry = |options| format!("linux /k\noptions {options}\n");
            assert_eq!(append_to_entry(&entry(old), extra, "").unwrap(), entry(new));
            assert_eq!(append_to_entry(&entry(new), extra, "").unwrap(), entry(new));
        }
        let edited = append_to_entry("linux /k\n\noptions ro\n", "a", "").unwrap();
        assert_eq!(edited, "linux /k\noptions ro a\n\n", "blscfg stops at an empty line");
    }

    #[test]
    fn only_the_linux_commands_change() {
        let script = "# linux /a x=0\nmenuentry linux {\n\tif a; then linux\t/k x=1 'x=2'  $y x=$z -- x=3; fi\n}\n";
        let edited = append(script, "x=http://h/?a=${mac}&b q=\"r s\"").unwrap();
        let arguments = r"$y x=http://h/?a=\$\{mac\}\&b q=r\ s -- x=3";
        assert_eq!(
            edited,
            format!(
                "# linux /a x=0\nmenuentry linux {{\n\tif a; then linux\t/k  {arguments}; fi\n}}\n"
            )
        );
        assert_eq!(append(&edited, "x=http://h/?a=${mac}&b q=\"r s\"").unwrap(), edited);
    }

    #[test]
    fn a_size_of_huge_pages_takes_its_count_along() {
        let script = "linux /k hugepagesz=1G hugepages=2 hugepagesz=2M hugepages=4";
        assert_eq!(
            append(script, "hugepagesz=1G hugepages=4").unwrap(),
            "linux /k hugepagesz=2M hugepages=4 hugepagesz=1G hugepages=4"
        );
    }
}
