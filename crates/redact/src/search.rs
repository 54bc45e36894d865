//! Finding secrets in free text, which may quote kernel arguments and URLs with typing errors.
//!
//! In doubt, too much is hidden. Every rule reads each byte a bounded number of times.

use std::net::Ipv4Addr;
use std::ops::Range;

use crate::names;

/// Kernel arguments whose ordinary values look like `user:password@host`.
const NO_CREDENTIALS: [&str; 7] =
    ["blkdevparts=", "crashkernel=", "memmap=", "mtdparts=", "netconsole=", "pci=", "video="];

/// How many words a password may run on for, if the quotes around it were forgotten.
const MAX_STRAY_WORDS: usize = 4;

/// What a message puts directly after something that it quotes.
const CLOSERS: [char; 7] = ['"', '\'', '`', ')', ',', ';', ':'];

/// Text, split where the kernel would split it: at white space that is outside double quotes.
struct Arguments<'a> {
    text: &'a str,
    ranges: Vec<Range<usize>>,
}

/// The places of the secrets in `text`. They may overlap, and are in no order.
pub fn secrets(text: &str) -> Vec<Range<usize>> {
    let arguments = Arguments::new(text);
    let mut found = Vec::new();
    for index in 0..arguments.ranges.len() {
        found.extend(arguments.named_value(index));
        found.extend(arguments.iscsi_credentials(index));
        found.extend(arguments.url_credentials(index));
    }
    found.extend(split(text, char::is_whitespace).filter_map(|word| bare_credentials(text, word)));
    found.extend(passwords_after_space(text));
    found.retain(|secret| !secret.is_empty());
    found
}

/// The places of the queries of URLs in `text`, which often hold a signature under any name.
pub fn queries(text: &str) -> impl Iterator<Item = Range<usize>> {
    split(text, char::is_whitespace).filter_map(|word| {
        let url = word.start + text[word.clone()].find("://")?;
        let query = url + text[url..word.end].find('?')? + 1;
        Some(without_closers(text, query..word.end)).filter(|query| !query.is_empty())
    })
}

impl<'a> Arguments<'a> {
    fn new(text: &'a str) -> Self {
        let mut is_quoted = false;
        let mut previous = ' ';
        let is_gap = |c: char| {
            // An error that quotes a setting escapes the quotes inside it.
            is_quoted ^= c == '"' && previous != '\\';
            previous = c;
            c.is_whitespace() && !is_quoted
        };
        Self { text, ranges: split(text, is_gap).collect() }
    }

    fn get(&self, index: usize) -> Option<&'a str> {
        self.ranges.get(index).map(|range| &self.text[range.clone()])
    }

    /// From the value of the first secret name in an argument, such as `rootflags=pass=…`, to the
    /// argument's end: a password may hold any separator.
    fn named_value(&self, index: usize) -> Option<Range<usize>> {
        let Range { start, end } = self.ranges[index];
        let argument = &self.text[start..end];
        let is_gap = |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c);
        let value_start = split(argument, is_gap).find_map(|place| {
            let name = &argument[place.clone()];
            let rest = &argument[place.end..];
            let after_name = start + place.end;
            match rest.trim_start_matches(' ').strip_prefix('=') {
                Some(value) if names::is_secret(name) => Some(end - value.len()),
                // A whole config, as Ignition takes it.
                Some(value) if value.starts_with("data:") => Some(end - value.len()),
                // mount.cifs takes `user=name%password`.
                Some(value) if name.ends_with("user") || name.ends_with("username") => {
                    let mut separators = value.match_indices(['%', ',', '=']);
                    let (at, _) = separators.next().filter(|(_, found)| *found == "%")?;
                    Some(end - value.len() + at + 1)
                }
                Some(_) => None,
                None => self.lacks_equals_sign(index, name, rest).then(|| end.min(after_name + 1)),
            }
        })?;
        Some(self.value_from(index, value_start))
    }

    /// Whether `name`, with `rest` after it in its argument, is a secret's with a mistyped `=`.
    fn lacks_equals_sign(&self, index: usize, name: &str, rest: &str) -> bool {
        if rest.is_empty() && self.get(index + 1).is_some_and(|next| next.starts_with('=')) {
            return names::is_secret(name);
        }
        // The word also stands in sentences, and settings in capitals stand before a colon.
        let is_kernel_argument = name.contains("iscsi") || name.starts_with("cifs");
        match rest.as_bytes() {
            [] | [b' ' | b':' | b';', ..] if is_kernel_argument => names::is_password(name),
            [b':', next, ..] if *next != b' ' => names::is_password(name),
            _ => false,
        }
    }

    /// The value that starts at `start`, in argument `index` or after a stray space.
    fn value_from(&self, mut index: usize, mut start: usize) -> Range<usize> {
        // Twice, for `name = value`.
        for _ in 0..2 {
            let Some(next) = self.ranges.get(index + 1) else { break };
            if start == self.ranges[index].end {
                index += 1;
                start = next.start + usize::from(self.text[next.start..].starts_with('='));
            }
        }
        // Single quotes protect no space from the kernel, but people expect them to. And a double
        // quote that was left open earlier turns this value's quotes inside out.
        let mut end = self.ranges[index].end;
        let value = &self.text[start..];
        if let Some(quote) = value.chars().next().filter(|c| matches!(c, '\'' | '"')) {
            let closing = value[1..].find(quote).map_or(0, |at| start + at + 2);
            end = end.max(closing);
            return start..end;
        }
        without_closers(self.text, start..end)
    }

    /// dracut's `iscsi:user:password:reverse:password@server:protocol:port:lun:target`.
    fn iscsi_credentials(&self, index: usize) -> Option<Range<usize>> {
        let range = self.ranges[index].clone();
        let lower = self.text[range.clone()].to_ascii_lowercase();
        let start = lower.match_indices("iscsi").find_map(|(at, word)| {
            let is_start = at == 0 || lower[..at].ends_with(['=', '"', '\'', '`', ':', ' ']);
            let rest = lower[at + word.len()..].strip_prefix([':', ';', '/'])?;
            is_start.then(|| range.end - rest.len())
        })?;
        let rest = &self.text[start..range.end];
        let server = rest.rsplit('@').next().unwrap_or_default();
        if is_iscsi_server(server) && server.len() < rest.len() {
            return Some(start..range.end - server.len() - 1);
        }
        if is_iscsi_server(rest) {
            return None;
        }
        // Without a colon or an `@` it is a sentence, unless a space has cut an argument in two.
        if !rest.contains([':', '@', '<']) {
            let end = self.stray_at_sign(index).filter(|_| lower.contains('='))?;
            return Some(start..end);
        }
        // The `@` is missing or misplaced, so only the target's name is certainly no password.
        let target = lower.rfind(":iqn.").map(|at| range.start + at).filter(|at| *at > start);
        let end = target.or_else(|| self.stray_at_sign(index));
        Some(end.map_or_else(|| without_closers(self.text, start..range.end), |end| start..end))
    }

    /// The `user:password` or token before a URL's host, also if slashes or the `@` are missing.
    fn url_credentials(&self, index: usize) -> Option<Range<usize>> {
        let range = self.ranges[index].clone();
        let argument = &self.text[range.clone()];
        let last_at_sign = argument.rfind('@');
        argument.match_indices("//").find_map(|(slashes, _)| {
            let start = slashes + 2;
            let rest = &argument[start..];
            if let Some(end) = last_at_sign.filter(|at| *at > start) {
                let before = &argument[start..end];
                // A CIFS server has no port in its URL, so a colon there starts a password.
                let is_cifs = argument[..slashes].ends_with("cifs:") && before.contains(':');
                let is_doubtful =
                    is_cifs || may_be_user(before) && !is_digest(&argument[end + 1..]);
                if has_credentials(before) || is_doubtful {
                    return Some(range.start + start..range.start + end);
                }
            }
            let authority = rest.split(['/', ' ']).next().unwrap_or_default();
            let (host, port) = authority.trim_end_matches(CLOSERS).split_once(':')?;
            // A port that is too large must show in the error about it.
            let is_address = host.parse::<Ipv4Addr>().is_ok() && last_at_sign.is_none();
            if host.starts_with('[') || is_address || is_port(port) {
                return None;
            }
            let port_start = range.start + start + host.len() + 1;
            let end = without_closers(self.text, port_start..range.end).end;
            Some(port_start..self.stray_at_sign(index).unwrap_or(end))
        })
    }

    /// An `@` in the words after argument `index`, where a password with spaces would end.
    fn stray_at_sign(&self, index: usize) -> Option<usize> {
        let following = self.ranges.iter().skip(index + 1).take(MAX_STRAY_WORDS);
        following.rev().find_map(|word| Some(word.start + self.text[word.clone()].rfind('@')?))
    }
}

/// The passwords in `name=…user: password@host`, where a space has slipped in after the colon.
/// This goes by words and not by arguments, since an error may have put both words in quotes.
fn passwords_after_space(text: &str) -> impl Iterator<Item = Range<usize>> {
    let words = split(text, char::is_whitespace);
    let next_words = split(text, char::is_whitespace).skip(1);
    words.zip(next_words).filter_map(|(word, next)| {
        let ends_with_user = text[word.clone()].contains('=') && text[word].ends_with(':');
        let at_sign = text[next.clone()].rfind('@').filter(|_| ends_with_user)?;
        Some(next.start..next.start + at_sign)
    })
}

/// `user:password@host` with no scheme, or with one that is mistyped beyond recognition.
fn bare_credentials(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let (before, after) = text[word.clone()].rsplit_once('@')?;
    let bare = before.trim_start_matches(['"', '\'', '`', '(']);
    // btrfs subvolumes are often called `@` or `@home`.
    let is_subvolume = before.ends_with("subvol=") || before.ends_with("subvol=/");
    if is_digest(after) || is_subvolume || NO_CREDENTIALS.iter().any(|name| bare.starts_with(name))
    {
        return None;
    }
    let (head, tail) = bare.split_once(':')?;
    let user = head.rsplit('=').next().unwrap_or_default();
    // Whole URLs and iSCSI have their own rules, and `disk:/@/boot` names a subvolume.
    let has_own_rule = tail.starts_with("//") || user.eq_ignore_ascii_case("iscsi");
    if has_own_rule || tail.starts_with('/') && !tail.contains(':') && after.starts_with('/') {
        return None;
    }
    let end = word.start + before.len();
    Some(end - tail.len()..end)
}

/// Whether `text`, all of a URL between `//` and an `@`, is a user and a password. Otherwise it is
/// a host and a path that happens to hold the `@`.
pub fn has_credentials(text: &str) -> bool {
    let Some(path_start) = text.find(['/', '?', '#']) else { return true };
    let authority = &text[..path_start];
    // The colons of an IPv6 address, which is in brackets, start neither a port nor a password.
    let is_ipv6 = authority.starts_with('[');
    let after_colon = authority.split_once(':').map(|(_, rest)| rest);
    let has_password = !is_ipv6 && after_colon.is_some_and(|rest| rest.parse::<u16>().is_err());
    has_password || authority.contains('@')
}

/// Whether `text` starts with a server, a protocol and a port. The last two are numbers or empty.
fn is_iscsi_server(text: &str) -> bool {
    let after_address = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let fields: Vec<_> = after_address.map_or(text, |(_, rest)| rest).splitn(4, ':').collect();
    let [server, protocol, port, _] = fields[..] else { return false };
    let is_number = |field: &str| field.is_empty() || field.parse::<u16>().is_ok();
    !server.contains(['<', '@']) && is_number(protocol) && is_number(port)
}

/// Whether `text`, which lies between a URL's `//` and its last `@`, may be a user and a password
/// that starts with digits, although it reads as a host and a port too.
fn may_be_user(text: &str) -> bool {
    let authority = text.split('/').next().unwrap_or_default();
    let is_host = |name: &str| name.contains(['.', '[']) || name == "localhost";
    authority.split_once(':').is_some_and(|(name, _)| !is_host(name))
}

fn is_digest(after_at_sign: &str) -> bool {
    ["sha256:", "sha384:", "sha512:"].iter().any(|label| after_at_sign.starts_with(label))
}

/// Also true for what stands in for a port in help texts and in GRUB's variables.
fn is_port(text: &str) -> bool {
    let number = text.split(['?', '#', ',', ';']).next().unwrap_or_default();
    let number = number.trim_end_matches(['.', ']', '\\']);
    text.is_empty() || text == "port" || text.starts_with("${") || number.parse::<u16>().is_ok()
}

fn without_closers(text: &str, range: Range<usize>) -> Range<usize> {
    range.start..range.start + text[range].trim_end_matches(CLOSERS).len()
}

/// The places of the non-empty parts of `text` between gaps.
pub fn split(text: &str, is_gap: impl FnMut(char) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    let gaps = text.match_indices(is_gap).chain([(text.len(), "")]);
    gaps.filter_map(move |(end, gap)| {
        let part = std::mem::replace(&mut start, end + gap.len())..end;
        (!part.is_empty()).then_some(part)
    })
}
