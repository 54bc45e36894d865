//! grubenv, the block in which GRUB saves variables between boots.

/// Its variables, in order. A backslash escapes a backslash or a line end.
pub fn parse(text: &str) -> Vec<(String, String)> {
    let mut lines = vec![String::new()];
    let mut chars = text.chars();
    while let (Some(c), Some(line)) = (chars.next(), lines.last_mut()) {
        match c {
            '\n' => lines.push(String::new()),
            '\\' => line.extend(chars.next()),
            _ => line.push(c),
        }
    }
    let assignments = lines.iter().filter(|line| !line.starts_with('#'));
    let pairs = assignments.filter_map(|line| line.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
