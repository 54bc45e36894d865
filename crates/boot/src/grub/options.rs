//! The options of a GRUB command.

/// Whether an option is followed by a value.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    Value,
    OptionalValue,
}

/// An option that a command accepts.
pub struct OptionSpec {
    /// Its long name, without the dashes.
    name: &'static str,
    letter: Option<char>,
    takes: Takes,
}

impl OptionSpec {
    pub const fn flag(name: &'static str) -> Self {
        Self { name, letter: None, takes: Takes::Nothing }
    }

    pub const fn with_value(name: &'static str) -> Self {
        Self { name, letter: None, takes: Takes::Value }
    }

    pub const fn with_optional_value(name: &'static str) -> Self {
        Self { name, letter: None, takes: Takes::OptionalValue }
    }

    /// Lets it also be written as `-<letter>`.
    pub const fn short(self, letter: char) -> Self {
        Self { letter: Some(letter), ..self }
    }
}

/// One use of an option.
struct GivenOption<'a> {
    /// Its long name, however it was written.
    name: &'static str,
    value: Option<&'a str>,
}

impl<'a> GivenOption<'a> {
    /// `None` if the option needs a value and has none, or is a flag and has one.
    fn new(spec: &OptionSpec, value: Option<&'a str>) -> Option<Self> {
        match (spec.takes, value) {
            (Takes::Value, None) | (Takes::Nothing, Some(_)) => None,
            _ => Some(Self { name: spec.name, value }),
        }
    }
}

/// A command's arguments, with its options set apart.
pub struct Options<'a> {
    given: Vec<GivenOption<'a>>,
    /// The other arguments. Options that are not known are among them.
    pub operands: Vec<&'a str>,
}

impl<'a> Options<'a> {
    /// Gives `None` where GRUB fails: for a value that is missing, or is given to a flag.
    pub fn parse(arguments: &'a [String], specs: &[OptionSpec]) -> Option<Self> {
        let mut given = Vec::new();
        let mut operands = Vec::new();
        let mut arguments = arguments.iter().map(String::as_str).peekable();
        while let Some(argument) = arguments.next() {
            if argument == "--" {
                operands.extend(arguments);
                break;
            }
            let (word, mut value) = match argument.split_once('=') {
                Some((word, value)) if word.starts_with("--") => (word, Some(value)),
                _ => (argument, None),
            };
            let named = specs_named_by(word, specs);
            let Some((last, earlier)) = named.split_last() else {
                operands.push(argument);
                continue;
            };
            // In a group of letters, only the last can have a value.
            for spec in earlier {
                given.push(GivenOption::new(spec, None)?);
            }
            // The next argument is the value even of an option that could do without one.
            if value.is_none() && last.takes != Takes::Nothing {
                value = arguments.next_if(|next| !next.starts_with('-'));
            }
            given.push(GivenOption::new(last, value)?);
        }
        Some(Self { given, operands })
    }

    /// Whether the option with this long name was given.
    pub fn has(&self, name: &str) -> bool {
        self.given.iter().any(|option| option.name == name)
    }

    /// The value that `name` was last given with.
    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.given.iter().rfind(|option| option.name == name)?.value
    }

    /// All the values that `name` was given with, in order.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &'a str> {
        let uses = self.given.iter().filter(move |option| option.name == name);
        uses.filter_map(|option| option.value)
    }
}

/// The options that `--name`, or a group of letters such as `-ls`, stands for. There are none if
/// `word` is no option, or if any of its letters is not known.
fn specs_named_by<'s>(word: &str, specs: &'s [OptionSpec]) -> Vec<&'s OptionSpec> {
    if let Some(name) = word.strip_prefix("--") {
        return specs.iter().filter(|spec| spec.name == name).collect();
    }
    let mut named = Vec::new();
    for letter in word.strip_prefix('-').unwrap_or_default().chars() {
        match specs.iter().find(|spec| spec.letter == Some(letter)) {
            Some(spec) => named.push(spec),
            None => return Vec::new(),
        }
    }
    named
}
