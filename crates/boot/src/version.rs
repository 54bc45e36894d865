//! The two orders of versions that boot loaders use. In both, `Greater` means newer.

use std::cmp::Ordering;

/// The separators of the UAPI Group's version format, from the oldest to the newest.
const UAPI_SEPARATORS: [u8; 4] = *b"~-^.";

/// A segment of a version. The variants are in order from old to new.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    /// Marks a pre-release, which is older than the version without it.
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

/// Takes the bytes that `belongs` accepts off the start of `text`.
fn take_while<'a>(text: &mut &'a [u8], belongs: impl Fn(&u8) -> bool) -> &'a [u8] {
    let len = text.iter().take_while(|byte| belongs(byte)).count();
    let (taken, rest) = text.split_at(len);
    *text = rest;
    taken
}

/// Takes the digits, or else the letters, off the start of `text`. There may be none.
fn take_segment<'a>(text: &mut &'a [u8]) -> Segment<'a> {
    if !text.first().is_some_and(u8::is_ascii_digit) {
        return Segment::Letters(take_while(text, u8::is_ascii_alphabetic));
    }
    take_while(text, |digit| *digit == b'0');
    let digits = take_while(text, u8::is_ascii_digit);
    Segment::Number { len: digits.len(), digits }
}

/// Compares as `blscfg` does: by name, version and release, which the last two hyphens separate,
/// and each of those as RPM does.
pub fn compare_packages(a: &str, b: &str) -> Ordering {
    package_sort_key(a).cmp(&package_sort_key(b))
}

fn package_sort_key(package: &str) -> Vec<Vec<Segment<'_>>> {
    let mut parts: Vec<_> = package.rsplitn(3, '-').map(rpm_segments).collect();
    parts.reverse();
    parts
}

fn rpm_segments(text: &str) -> Vec<Segment<'_>> {
    let mut rest = text.as_bytes();
    let mut segments = Vec::new();
    while let [first, after @ ..] = rest {
        if first.is_ascii_alphanumeric() {
            segments.push(take_segment(&mut rest));
            continue;
        }
        match first {
            b'~' => segments.push(Segment::Tilde),
            b'+' => segments.push(Segment::Plus),
            // Any other character only separates segments.
            _ => {}
        }
        rest = after;
    }
    segments.push(Segment::End);
    segments
}

/// Compares as systemd-boot does, by the UAPI Group's version format.
pub fn compare_uapi(a: &str, b: &str) -> Ordering {
    let is_ignored = |byte: &u8| !byte.is_ascii_alphanumeric() && !UAPI_SEPARATORS.contains(byte);
    let mut a = a.as_bytes();
    let mut b = b.as_bytes();
    loop {
        take_while(&mut a, is_ignored);
        take_while(&mut b, is_ignored);
        for separator in UAPI_SEPARATORS {
            // If only one of the two has this separator here, that one is older.
            match (a.strip_prefix(&[separator]), b.strip_prefix(&[separator])) {
                (Some(rest_of_a), Some(rest_of_b)) => {
                    a = rest_of_a;
                    b = rest_of_b;
                }
                (Some(_), None) => return Ordering::Less,
                (None, Some(_)) => return Ordering::Greater,
                (None, None) => {}
            }
            // The end of a version is newer than a tilde, and older than anything else.
            if separator == b'~' && (a.is_empty() || b.is_empty()) {
                return a.len().cmp(&b.len());
            }
        }
        let order = take_segment(&mut a).cmp(&take_segment(&mut b));
        if order.is_ne() {
            return order;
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
