//! Adding kernel arguments to a grub.cfg, and changing nothing else in it.

use anyhow::{anyhow, ensure};

use super::lexer::{Part, SyntaxError, Token, Word, tokens};
use crate::cmdline;

/// `script` with `extra` at the end of every `linux` command, in place of the same keys.
pub fn append(script: &str, extra: &str) -> anyhow::Result<String> {
    ensure!(
        !extra.contains(['\'', '\\']),
        "GRUB cannot pass ' or \\ to the kernel unchanged; percent-encode them, or do without"
    );
    let extra = cmdline::split(extra);
    let added: String = extra.iter().map(|argument| format!(" {}", escape(argument))).collect();
    let tokens = tokens(script).map_err(|SyntaxError(_, problem)| anyhow!(problem))?;
    let (mut edited, mut copied) = (String::new(), 0);
    for command in tokens.split(|token| !matches!(token, Token::Word(_))) {
        let words = command
            .iter()
            .filter_map(|token| if let Token::Word(word) = token { Some(word) } else { None });
        let source = |word: &Word| &script[word.span.clone()];
        let words: Vec<_> =
            words.skip_while(|word| ["then", "else", "do"].contains(&source(word))).collect();
        if words.len() < 2 || !["linux", "linux16", "linuxefi"].contains(&source(words[0])) {
            continue;
        }
        // What follows `--` is for init.
        let arguments = words[2..].iter().map(|word| literal(word));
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

/// The word as the kernel would get it, with `$` for each variable.
fn literal(word: &Word) -> String {
    let parts = word.parts.iter().map(|part| if let Part::Text(text) = part { text } else { "$" });
    cmdline::quote(&parts.collect::<String>())
}

/// By backslashes, which Talos also undoes when it reads its grub.cfg. GRUB adds the double quotes
/// around a space by itself.
fn escape(argument: &str) -> String {
    let escaped =
        |c: char| [(c.is_ascii_whitespace() || "{}&$|;<>#".contains(c)).then_some('\\'), Some(c)];
    argument.chars().filter(|c| *c != '"').flat_map(escaped).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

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
