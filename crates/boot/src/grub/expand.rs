//! From the words of a command to its arguments.

use super::budget::STEP_COST;
use super::lexer::{Part, Word};
use super::shell::Shell;

impl Shell<'_> {
    /// Fills in the variables of `words`. A word can give several arguments, or none.
    pub fn expand(&mut self, words: &[Word]) -> anyhow::Result<Vec<String>> {
        let mut arguments = Vec::new();
        for word in words {
            // This stays `None` for a word that is only an unquoted, empty variable.
            let mut current: Option<String> = None;
            for part in &word.parts {
                self.budget.spend(STEP_COST)?;
                // The first piece joins what comes before it, and the last what follows.
                for (index, piece) in self.expand_part(part)?.into_iter().enumerate() {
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

    /// The text of `part`, in pieces that belong to different arguments.
    fn expand_part(&mut self, part: &Part) -> anyhow::Result<Vec<String>> {
        let pieces = match part {
            Part::Text(text) => vec![text.clone()],
            Part::HexBackslash => vec![self.dialect.hex_backslash().to_owned()],
            Part::Reserved(character) => {
                self.record_unescaped(*character);
                vec![character.to_string()]
            }
            // As in a Unix shell, `"$@"` gives each argument by itself.
            Part::Variable { name, quoted: true } if name == "@" => self.arguments.clone(),
            Part::Variable { name, quoted: true } => vec![self.value_of(name)],
            Part::Variable { name, quoted: false } => return self.split_value_of(name),
        };
        self.budget.spend(pieces.iter().map(|piece| 1 + piece.len()).sum())?;
        Ok(pieces)
    }

    /// The words of a variable's value. Unlike in a Unix shell, white space at the ends of the
    /// value does not part it from the text around the variable.
    fn split_value_of(&self, name: &str) -> anyhow::Result<Vec<String>> {
        let value = self.value_of(name);
        let word_count = value.split_ascii_whitespace().count();
        // This is paid first, since the words take much more memory than the value does.
        self.budget.spend(value.len() + STEP_COST * word_count)?;
        Ok(value.split_ascii_whitespace().map(str::to_owned).collect())
    }

    /// What `$name` stands for.
    fn value_of(&self, name: &str) -> String {
        if let Ok(position @ 1..) = name.parse::<usize>() {
            return self.arguments.get(position - 1).cloned().unwrap_or_default();
        }
        match name {
            "?" if self.last_succeeded => "0".to_owned(),
            "?" => "1".to_owned(),
            "#" => self.arguments.len().to_string(),
            "@" | "*" => self.arguments.join(" "),
            _ => self.get(name).to_owned(),
        }
    }
}
