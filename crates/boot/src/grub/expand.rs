//! From the words of a command to its arguments.

use super::lexer::{Part, Word};
use super::shell::{COMMAND_COST, Shell};

impl Shell<'_> {
    pub fn expand(&mut self, words: &[Word]) -> anyhow::Result<Vec<String>> {
        let mut arguments = Vec::new();
        for word in words {
            let mut current: Option<String> = None;
            for part in &word.parts {
                self.spend(COMMAND_COST)?;
                // The first piece joins what comes before it, and the last what follows.
                for (index, piece) in self.pieces(part)?.into_iter().enumerate() {
                    if index > 0 {
                        arguments.extend(current.take());
                    }
                    current.get_or_insert_default().push_str(&piece);
                }
            }
            arguments.extend(current);
        }
        Ok(arguments)
    }

    fn pieces(&mut self, part: &Part) -> anyhow::Result<Vec<String>> {
        let pieces = match part {
            Part::Text(text) => vec![text.clone()],
            Part::HexBackslash => vec![self.dialect.hex_backslash().to_owned()],
            Part::Reserved(c) => {
                self.reject(*c);
                vec![c.to_string()]
            }
            Part::Variable { name, quoted: true } if name == "@" => self.arguments.clone(),
            Part::Variable { name, quoted: true } => vec![self.value(name)],
            Part::Variable { name, quoted: false } => {
                // Unlike a Unix shell, GRUB does not split at the white space around a value.
                let value = self.value(name);
                self.spend(value.len() + COMMAND_COST * value.split_ascii_whitespace().count())?;
                return Ok(value.split_ascii_whitespace().map(str::to_owned).collect());
            }
        };
        self.spend(pieces.iter().map(|piece| 1 + piece.len()).sum())?;
        Ok(pieces)
    }

    /// Notes that GRUB would stop at `character` with a syntax error.
    pub fn reject(&mut self, character: char) {
        if self.defect.is_none() {
            let file = self.disk.describe(&self.script);
            self.defect = Some(format!("GRUB rejects the unescaped {character} in {file}"));
        }
    }

    fn value(&self, name: &str) -> String {
        match (name, name.parse::<usize>()) {
            ("?", _) => u8::from(!self.status).to_string(),
            ("#", _) => self.arguments.len().to_string(),
            ("@" | "*", _) => self.arguments.join(" "),
            (_, Ok(number @ 1..)) => self.arguments.get(number - 1).cloned().unwrap_or_default(),
            _ => self.get(name).to_owned(),
        }
    }
}
