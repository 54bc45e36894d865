//! The patterns of `default` in loader.conf.

/// Whether `name` matches `pattern`, which may have `*`, `?` and classes such as `[0-9]`.
///
/// All the ways to match are followed at once, so many stars cannot make this slow.
pub fn matches(mut pattern: &[u8], name: &[u8]) -> bool {
    // For each length, whether the pattern so far matches that much of the name.
    let mut matches_prefix = vec![false; name.len() + 1];
    matches_prefix[0] = true;
    while let [first, rest @ ..] = pattern {
        pattern = rest;
        match first {
            b'*' => {
                if let Some(shortest) = matches_prefix.iter().position(|matches| *matches) {
                    matches_prefix[shortest..].fill(true);
                }
            }
            b'?' => match_one_byte(&mut matches_prefix, name, |_| true),
            b'[' => {
                let Some(len) = class_len(rest) else { return false };
                match_one_byte(&mut matches_prefix, name, |byte| is_in_class(&rest[..len], byte));
                pattern = &rest[len + 1..];
            }
            literal => match_one_byte(&mut matches_prefix, name, |byte| byte == *literal),
        }
    }
    matches_prefix[name.len()]
}

/// Lengthens each match so far by the name's next byte, or ends it if `accepts` refuses that byte.
fn match_one_byte(matches_prefix: &mut [bool], name: &[u8], accepts: impl Fn(u8) -> bool) {
    // Backwards, so that each old value is read before it is overwritten.
    for (index, byte) in name.iter().enumerate().rev() {
        matches_prefix[index + 1] = matches_prefix[index] && accepts(*byte);
    }
    matches_prefix[0] = false;
}

/// The index of the `]` that closes a class, in the text after its `[`.
fn class_len(text: &[u8]) -> Option<usize> {
    // A `]` that comes first is a member.
    (1..text.len()).find(|index| text[*index] == b']')
}

/// Whether `wanted` is among the single bytes and the ranges in `class`.
fn is_in_class(mut class: &[u8], wanted: u8) -> bool {
    loop {
        class = match class {
            [] => return false,
            [low, b'-', high, ..] if (*low..=*high).contains(&wanted) => return true,
            [_, b'-', _, rest @ ..] => rest,
            [member, ..] if *member == wanted => return true,
            [_, rest @ ..] => rest,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_and_classes_match_whole_names() {
        for pattern in ["os-9.conf", "os-?.*", "*9*", "os-[0-9].conf", "os-[]9].conf"] {
            assert!(matches(pattern.as_bytes(), b"os-9.conf"), "{pattern}");
        }
        for pattern in ["os-9", "?os*", "os-[0-8].conf", "os-[9.conf"] {
            assert!(!matches(pattern.as_bytes(), b"os-9.conf"), "{pattern}");
        }
    }
}
