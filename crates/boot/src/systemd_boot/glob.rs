//! The patterns of `default` in loader.conf.

/// Whether `name` matches `pattern`, which may have `*`, `?` and classes such as `[0-9]`.
pub fn matches(mut pattern: &[u8], name: &[u8]) -> bool {
    // For each length, whether the pattern so far matches that much of the name.
    let mut reached: Vec<bool> = (0..=name.len()).map(|len| len == 0).collect();
    while let [first, rest @ ..] = pattern {
        pattern = rest;
        if *first == b'*' {
            let shortest = reached.iter().position(|is_reached| *is_reached);
            reached[shortest.unwrap_or(name.len() + 1)..].fill(true);
            continue;
        }
        let mut class = std::slice::from_ref(first);
        if *first == b'[' {
            // A `]` that comes first is a member.
            let Some(last) = rest.iter().skip(1).position(|c| *c == b']') else { return false };
            class = &rest[..=last];
            pattern = &rest[last + 2..];
        }
        for (index, c) in name.iter().enumerate().rev() {
            reached[index + 1] = reached[index] && (*first == b'?' || is_in(class, *c));
        }
        reached[0] = false;
    }
    reached[name.len()]
}

fn is_in(mut class: &[u8], wanted: u8) -> bool {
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
