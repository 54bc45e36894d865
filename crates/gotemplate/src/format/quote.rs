//! Go's quoted strings.

/// Go's `unicode.IsPrint`, except for code points that are not assigned.
pub fn is_printable(character: char) -> bool {
    let is_format_mark = matches!(
        character,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}'
    );
    let is_private_use = matches!(character, '\u{e000}'..='\u{f8ff}');
    let is_other_space = character.is_whitespace() && character != ' ';
    !(character.is_control() || is_other_space || is_format_mark || is_private_use)
}

/// As `strconv.Quote`, with `mark` as the quotation mark.
pub fn quote(text: &str, mark: char) -> String {
    let mut quoted = String::from(mark);
    for character in text.chars() {
        match character {
            _ if character == mark || character == '\\' => quoted.extend(['\\', character]),
            '\x07' => quoted += r"\a",
            '\x08' => quoted += r"\b",
            '\t' => quoted += r"\t",
            '\n' => quoted += r"\n",
            '\x0b' => quoted += r"\v",
            '\x0c' => quoted += r"\f",
            '\r' => quoted += r"\r",
            _ if is_printable(character) => quoted.push(character),
            _ if character.is_ascii() => quoted += &format!(r"\x{:02x}", u32::from(character)),
            _ => quoted += &format!(r"\u{:04x}", u32::from(character)),
        }
    }
    quoted.push(mark);
    quoted
}
