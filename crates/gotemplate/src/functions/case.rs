//! Sprig's functions on the case of letters and words.

use super::arguments::Arguments;
use super::arguments::Parameter::Text;
use super::function::Function;
use crate::error::{ErrorKind, Result};
use crate::limits::check_parse_length;
use crate::value::Value;

/// The ASCII characters that Rust counts as punctuation, and Go as symbols.
const SYMBOLS: &str = "$+<=>^`|~";

pub const FUNCTIONS: &[Function] = &[
    Function::new(&["upper"], &[Text], |args| Ok(map_characters(args.text(0), to_upper))),
    Function::new(&["lower"], &[Text], |args| Ok(map_characters(args.text(0), to_lower))),
    Function::new(&["swapcase"], &[Text], |args| Ok(map_characters(args.text(0), swap_case))),
    Function::new(&["title"], &[Text], |args| {
        Ok(map_word_starts(args.text(0), is_title_separator, to_upper))
    }),
    Function::new(&["untitle"], &[Text], |args| {
        Ok(map_word_starts(args.text(0), char::is_whitespace, to_lower))
    }),
    Function::new(&["nospace"], &[Text], no_space),
    Function::new(&["initials"], &[Text], initials),
    Function::new(&["snakecase"], &[Text], |args| Ok(join_lower_words(args.text(0), '_')?.into())),
    Function::new(&["kebabcase"], &[Text], |args| Ok(join_lower_words(args.text(0), '-')?.into())),
    // Despite its name, Sprig's function starts the first word with a capital too.
    Function::new(&["camelcase"], &[Text], |args| Ok(pascal_case(args.text(0))?.into())),
];

/// Go maps one character to one, so `ß` stays and does not become `SS`.
fn to_upper(character: char) -> char {
    let mut upper = character.to_uppercase();
    if upper.len() == 1 { upper.next().unwrap_or(character) } else { character }
}

fn to_lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn swap_case(character: char) -> char {
    if character.is_uppercase() { to_lower(character) } else { to_upper(character) }
}

fn map_characters(text: &str, map: fn(char) -> char) -> Value {
    text.chars().map(map).collect::<String>().into()
}

/// Maps the first character, and each that follows a separator.
fn map_word_starts(text: &str, is_separator: fn(char) -> bool, map: fn(char) -> char) -> Value {
    let mut mapped = String::new();
    let mut starts_word = true;
    for character in text.chars() {
        mapped.push(if starts_word { map(character) } else { character });
        starts_word = is_separator(character);
    }
    mapped.into()
}

/// What separates words for Go's `strings.Title`.
fn is_title_separator(character: char) -> bool {
    if character.is_ascii() {
        !character.is_alphanumeric() && character != '_'
    } else {
        character.is_whitespace()
    }
}

/// For the functions whose handling of other text is not imitated.
fn require_ascii(text: &str) -> Result<()> {
    if !text.is_ascii() {
        return Err(ErrorKind::Limit.error("only ASCII text is handled"));
    }
    Ok(())
}

fn no_space(args: &Arguments) -> Result<Value> {
    let text = args.text(0);
    require_ascii(text)?;
    Ok(text.replace(char::is_whitespace, "").into())
}

fn initials(args: &Arguments) -> Result<Value> {
    let text = args.text(0);
    require_ascii(text)?;
    let initials: String = text.split_whitespace().filter_map(|word| word.chars().next()).collect();
    Ok(initials.into())
}

/// How `snakecase`, `kebabcase` and `camelcase` see a character. They come from Go's xstrings.
#[derive(Clone, Copy, PartialEq)]
enum CharacterClass {
    /// A dash, an underscore or white space.
    Connector,
    Punctuation,
    Digit,
    Upper,
    Lower,
    Other,
}

impl CharacterClass {
    fn of(character: char) -> Self {
        match character {
            '-' | '_' => Self::Connector,
            '0'..='9' => Self::Digit,
            'A'..='Z' => Self::Upper,
            'a'..='z' => Self::Lower,
            _ if character.is_whitespace() => Self::Connector,
            _ if character.is_ascii_punctuation() && !SYMBOLS.contains(character) => {
                Self::Punctuation
            }
            _ => Self::Other,
        }
    }

    /// The length of the run of this class at the start of `text`.
    fn run_length(self, text: &str) -> usize {
        // Dashes and underscores are punctuation too, so they continue a run of that.
        let belongs = |character| {
            Self::of(character) == self
                || (self == Self::Punctuation && matches!(character, '-' | '_'))
        };
        text.len() - text.trim_start_matches(belongs).len()
    }

    /// Whether it sets the words beside it apart, so that they need no connector.
    fn separates(self) -> bool {
        matches!(self, Self::Connector | Self::Punctuation)
    }
}

struct Word<'a> {
    /// That of its first character.
    class: CharacterClass,
    text: &'a str,
}

/// Splits ASCII text into runs of one class, except that a capital belongs to the small letters
/// after it. So `HTTPServer` is `HTTP` and `Server`.
fn split_words(mut rest: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    while let Some(first) = rest.chars().next() {
        let class = CharacterClass::of(first);
        let mut length = class.run_length(rest);
        if class == CharacterClass::Upper {
            let small_letters = CharacterClass::Lower.run_length(&rest[length..]);
            if length == 1 {
                length += small_letters;
            } else if small_letters > 0 {
                length -= 1;
            }
        }
        let (text, after) = rest.split_at(length);
        words.push(Word { class, text });
        rest = after;
    }
    words
}

/// Lower-case words with `connector` between them. Digits join the word before them, unless small
/// letters follow: `http2_server`, but `http_2xx`.
fn join_lower_words(text: &str, connector: char) -> Result<String> {
    use CharacterClass::{Connector, Digit, Lower};

    check_parse_length(text)?;
    require_ascii(text)?;
    let words = split_words(text);
    let mut joined = String::new();
    // The first word gets no connector, just as one that already has one.
    let mut previous_class = Connector;
    // Whether the last words were digits, and any small letters and digits after them.
    let mut is_in_number = false;
    for (index, word) in words.iter().enumerate() {
        let is_separated = previous_class.separates() || word.class.separates();
        let continues_number = is_in_number && matches!(word.class, Lower | Digit);
        let precedes_small_letters = words.get(index + 1).is_some_and(|next| next.class == Lower);
        let is_numeric_suffix = word.class == Digit && !precedes_small_letters;
        if !(is_separated || continues_number || is_numeric_suffix) {
            joined.push(connector);
        }
        for character in word.text.chars() {
            joined.push(if word.class == Connector { connector } else { to_lower(character) });
        }
        is_in_number = continues_number || word.class == Digit;
        previous_class = word.class;
    }
    Ok(joined)
}

/// Starts each word with a capital, and drops one connector before it. Connectors at either end of
/// the text stay. A word's leading run of capitals is lowered, so `foo_BAR` is `FooBar`.
fn pascal_case(text: &str) -> Result<String> {
    require_ascii(text)?;
    let is_connector = |character| CharacterClass::of(character) == CharacterClass::Connector;
    let body = text.trim_start_matches(is_connector);
    let leading_connectors = &text[..text.len() - body.len()];

    let mut converted = String::new();
    let mut starts_word = true;
    let mut is_all_capitals = false;
    for character in body.chars() {
        if starts_word && !is_connector(character) {
            // This is the connector, or nothing before the first word.
            converted.pop();
            is_all_capitals = character.is_uppercase();
            converted.push(to_upper(character));
        } else {
            is_all_capitals &= character.is_uppercase();
            converted.push(if is_all_capitals { to_lower(character) } else { character });
        }
        starts_word = is_connector(character);
    }
    Ok(format!("{leading_connectors}{converted}"))
}
