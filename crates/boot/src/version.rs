//! The two orders of versions that boot loaders use. In both, `Greater` means newer.

use std::cmp::Ordering;

/// A piece of a version. Pieces are in this order from old to new.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Piece<'a> {
    Tilde,
    End,
    Plus,
    Letters(&'a [u8]),
    /// Without leading zeros, so that the longer number is the greater.
    Number {
        len: usize,
        digits: &'a [u8],
    },
}

/// Takes the digits, or else the letters, from the start of `text`. There may be none.
fn take_run<'a>(text: &mut &'a [u8]) -> Piece<'a> {
    let is_number = text.first().is_some_and(u8::is_ascii_digit);
    let belongs = if is_number { u8::is_ascii_digit } else { u8::is_ascii_alphabetic };
    let (run, rest) = text.split_at(text.iter().take_while(|c| belongs(c)).count());
    *text = rest;
    if !is_number {
        return Piece::Letters(run);
    }
    let digits = &run[run.iter().take_while(|c| **c == b'0').count()..];
    Piece::Number { len: digits.len(), digits }
}

fn rpm_pieces(text: &str) -> Vec<Piece<'_>> {
    let mut rest = text.as_bytes();
    let mut pieces = Vec::new();
    while let [first, after @ ..] = rest {
        if first.is_ascii_alphanumeric() {
            pieces.push(take_run(&mut rest));
            continue;
        }
        match first {
            b'~' => pieces.push(Piece::Tilde),
            b'+' => pieces.push(Piece::Plus),
            _ => {}
        }
        rest = after;
    }
    pieces.push(Piece::End);
    pieces
}

/// As `blscfg` compares: by name, version and release, which the last two hyphens part, and each of
/// those as RPM does.
pub fn compare_packages(a: &str, b: &str) -> Ordering {
    let [a, b] = [a, b].map(|text| {
        let mut parts: Vec<_> = text.rsplitn(3, '-').map(rpm_pieces).collect();
        parts.reverse();
        parts
    });
    a.cmp(&b)
}

/// As systemd-boot compares, by the UAPI Group's version format.
pub fn compare_uapi(a: &str, b: &str) -> Ordering {
    let mut texts = [a.as_bytes(), b.as_bytes()];
    loop {
        for text in &mut texts {
            let is_ignored = |c: &&u8| !c.is_ascii_alphanumeric() && !b"~-^.".contains(c);
            *text = &text[text.iter().take_while(is_ignored).count()..];
        }
        // Of two texts, the one that has a separator here is older. Only a tilde is older than the
        // end of a text.
        for separator in *b"~-^." {
            match texts.map(|text| text.strip_prefix(&[separator])) {
                [Some(a), Some(b)] => texts = [a, b],
                [Some(_), None] => return Ordering::Less,
                [None, Some(_)] => return Ordering::Greater,
                [None, None] => {}
            }
            if separator == b'~' && texts.iter().any(|text| text.is_empty()) {
                return texts[0].len().cmp(&texts[1].len());
            }
        }
        let [a, b] = texts.each_mut().map(take_run);
        if a != b {
            return a.cmp(&b);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packages_sort_by_name_version_and_release() {
        let sorted = [
            "m-0-rescue",
            "m-5.14-99",
            "m-5.14.0-9.el9",
            "m-5.14.0-10~rc1",
            "m-5.14.0-10",
            "m-5.14.0-10.el9",
            "m-5.14.0-10.el9+debug",
            "m-5.14.0-10.1.el9",
        ];
        assert!(sorted.is_sorted_by(|a, b| compare_packages(a, b).is_lt()));
    }

    #[test]
    fn separators_have_an_order_of_their_own_for_systemd() {
        let sorted = ["6.9", "7~rc2", "7", "7-b", "7-2", "7^p", "7.b", "7.02", "7.10", "7b", "8"];
        assert!(sorted.is_sorted_by(|a, b| compare_uapi(a, b).is_lt()));
    }
}
