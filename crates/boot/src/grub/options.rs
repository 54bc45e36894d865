//! The options of a GRUB command.

/// Whether an option is followed by a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Nothing,
    Value,
    OptionalValue,
}

/// An option's long name, its letter if it has one, and what it takes.
pub struct Known(pub &'static str, pub Option<char>, pub Takes);

/// A command's arguments, with its options set apart.
#[derive(Default)]
pub struct Options<'a> {
    /// By their long names, in order.
    named: Vec<(&'static str, Option<&'a str>)>,
    /// The other arguments. Options that are not known are among them.
    pub operands: Vec<&'a str>,
}

impl<'a> Options<'a> {
    /// Gives `None` where GRUB fails: for a value that is missing, or is given to a switch.
    pub fn parse(arguments: &'a [String], known: &[Known]) -> Option<Self> {
        let mut options = Self::default();
        let mut arguments = arguments.iter().map(String::as_str).peekable();
        while let Some(argument) = arguments.next() {
            if argument == "--" {
                options.operands.extend(arguments);
                break;
            }
            let (name, attached) = match argument.split_once('=') {
                Some((name, value)) if name.starts_with("--") => (name, Some(value)),
                _ => (argument, None),
            };
            let meant = meant_by(name, known);
            let Some((last, earlier)) = meant.split_last() else {
                options.operands.push(argument);
                continue;
            };
            for option in earlier {
                options.add(option, None)?;
            }
            // The next argument is the value even of an option that could do without one.
            let is_value = |next: &&str| last.2 != Takes::Nothing && !next.starts_with('-');
            options.add(last, attached.or_else(|| arguments.next_if(is_value)))?;
        }
        Some(options)
    }

    fn add(&mut self, Known(name, _, takes): &Known, value: Option<&'a str>) -> Option<()> {
        let wrong = if value.is_some() { Takes::Nothing } else { Takes::Value };
        (*takes != wrong).then(|| self.named.push((name, value)))
    }

    pub fn has(&self, name: &str) -> bool {
        self.named.iter().any(|(given, _)| *given == name)
    }

    /// The value that `name` was last given with.
    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.named.iter().rfind(|(given, _)| *given == name)?.1
    }

    pub fn values(&self, name: &'static str) -> impl Iterator<Item = &'a str> {
        self.named.iter().filter(move |(given, _)| *given == name).filter_map(|(_, value)| *value)
    }
}

/// The options that `--name` or a group of letters such as `-ls` stands for.
fn meant_by<'k>(word: &str, known: &'k [Known]) -> Vec<&'k Known> {
    if let Some(name) = word.strip_prefix("--") {
        return known.iter().filter(|option| option.0 == name).collect();
    }
    let letters = word.strip_prefix('-').unwrap_or_default().chars();
    let found = letters.map(|letter| known.iter().find(|option| option.1 == Some(letter)));
    found.collect::<Option<_>>().unwrap_or_default()
}
