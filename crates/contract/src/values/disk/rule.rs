//! Rules that choose disks, such as `type=ssd&size>=200G&pick=smallest`.

use std::fmt;
use std::str::FromStr;

use super::condition::{Comparison, DiskCondition, Keyword, TextProperty};

const KEYS: &str =
    "serial=…, wwn=…, model=…, vendor=…, path=…, size>=…, type=…, transport=…, pick=… and index=…";
const OPERATOR_STARTS: [char; 3] = ['=', '<', '>'];
const UDEV_PATHS: &str = "/dev/disk/by-path/";

/// Conditions joined by `&`, and perhaps which of the matching disks to take.
#[derive(Clone, Debug, PartialEq)]
pub struct DiskRule {
    text: String,
    conditions: Vec<DiskCondition>,
    pick: Option<Pick>,
}

/// Which one of several matching disks to take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pick {
    /// Which comes first.
    pub order: PickOrder,
    /// The place in that order, from 0.
    pub index: usize,
}

/// The value of `pick`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PickOrder {
    /// The smallest disk comes first.
    Smallest,
    /// The largest disk comes first.
    Largest,
}

impl Keyword for PickOrder {
    const ALL: &[Self] = &[Self::Smallest, Self::Largest];

    fn word(self) -> &'static str {
        match self {
            Self::Smallest => "smallest",
            Self::Largest => "largest",
        }
    }
}

impl DiskRule {
    /// The rule that `all` stands for in a list: it has no conditions.
    pub fn all() -> Self {
        Self { text: "all".to_owned(), conditions: Vec::new(), pick: None }
    }

    /// The rule that only `property` must match `pattern`.
    pub fn by_text(property: TextProperty, pattern: &str) -> Self {
        let condition = DiskCondition::Text(property, pattern.to_owned());
        Self { text: condition.to_string(), conditions: vec![condition], pick: None }
    }

    /// What a disk must meet: all of these.
    pub fn conditions(&self) -> &[DiskCondition] {
        &self.conditions
    }

    /// Which of the matching disks to take, if the rule says.
    pub fn pick(&self) -> Option<Pick> {
        self.pick
    }

    /// Its one condition, if that is a `serial`, `wwn` or `model` and there is no `pick`.
    pub fn as_name(&self) -> Option<(TextProperty, &str)> {
        use TextProperty::{Model, Serial, Wwn};
        match (&self.conditions[..], self.pick) {
            ([DiskCondition::Text(property @ (Serial | Wwn | Model), text)], None) => {
                Some((*property, text))
            }
            _ => None,
        }
    }

    /// Whether it has a serial or WWN without a wildcard, and no `pick`, so that the machine's other disks have no
    /// bearing on what it matches.
    pub fn names_one_disk(&self) -> bool {
        self.pick.is_none()
            && self.conditions.iter().any(|condition| match condition {
                DiskCondition::Text(TextProperty::Serial | TextProperty::Wwn, text) => {
                    !text.contains('*')
                }
                _ => false,
            })
    }

    /// Whether `text` is meant as a rule, well formed or not, and not as a path.
    pub(super) fn is_meant_by(text: &str) -> bool {
        // An `=` after a slash is part of a path.
        let has_key = text.split_once('=').is_some_and(|(key, _)| !key.contains('/'));
        let first_word = text.split_once(OPERATOR_STARTS).map(|(word, _)| word.trim());
        has_key || first_word.is_some_and(|word| word.eq_ignore_ascii_case("size"))
    }
}

impl fmt::Display for DiskRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for DiskRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut builder = Builder::default();
        let mut remaining = Some(text);
        while let Some(rest) = remaining {
            let term = Term::read(rest)?;
            builder.add(&term)?;
            remaining = term.rest;
        }
        let pick = match (builder.order, builder.index) {
            (Some(order), index) => Some(Pick { order, index: index.unwrap_or(0) }),
            (None, Some(_)) => return Err("index needs pick=smallest or pick=largest".to_owned()),
            (None, None) => None,
        };
        Ok(Self { text: text.trim().to_owned(), conditions: builder.conditions, pick })
    }
}

/// A key, an operator and a value, none of which has been checked.
struct Term<'a> {
    key: String,
    operator: Comparison,
    value: &'a str,
    /// What follows the `&` that ends it, if one does.
    rest: Option<&'a str>,
}

impl<'a> Term<'a> {
    /// The term at the start of `text`.
    fn read(text: &'a str) -> Result<Self, String> {
        let key_len = text.find(['=', '<', '>', '&']).unwrap_or(text.len());
        let (key, after_key) = text.split_at(key_len);
        let key = key.trim().to_ascii_lowercase();
        let mut operators = Comparison::ALL.iter().copied();
        let Some(operator) = operators.find(|operator| after_key.starts_with(operator.word()))
        else {
            return Err(match key.as_str() {
                "" => "an & must stand between two conditions".to_owned(),
                _ => format!("{key:?} is not a condition such as type=ssd or size>=200G"),
            });
        };
        let after_operator = after_key[operator.word().len()..].trim_start();
        let end = value_end(after_operator, TextProperty::from_word(&key).is_some());
        let value = unquoted(&after_operator[..end]);
        Ok(Self { key, operator, value, rest: after_operator.get(end + 1..) })
    }

    fn keyword<T: Keyword>(&self) -> Result<T, String> {
        T::from_word(self.value).ok_or_else(|| {
            let words: Vec<_> = T::ALL.iter().map(|value| value.word()).collect();
            format!("{} is one of {}, and not {:?}", self.key, words.join(", "), self.value)
        })
    }
}

/// The position of the `&` that ends the value at the start of `text`, or else the length of `text`.
fn value_end(text: &str, is_free_text: bool) -> usize {
    let quoted_len = text.strip_prefix('"').and_then(|inner| inner.find('"'));
    let closing_quote = quoted_len.map_or(0, |len| len + 1);
    let mut ampersands = text.match_indices('&').map(|(position, _)| position);
    // A model such as "AT&T Flash" keeps its `&`, because no condition follows that.
    let ends_value = |position: &usize| {
        *position >= closing_quote && (!is_free_text || starts_with_term(&text[position + 1..]))
    };
    ampersands.find(ends_value).unwrap_or(text.len())
}

/// Whether `text` starts with a word and an operator. The word may be misspelt.
fn starts_with_term(text: &str) -> bool {
    let text = text.trim_start();
    let after_word = text.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '!');
    after_word.len() < text.len() && after_word.trim_start().starts_with(OPERATOR_STARTS)
}

/// The value after an `=`. blkid and lsblk print values in quotes, and people paste them.
pub(super) fn unquoted(value: &str) -> &str {
    value.trim().trim_matches('"')
}

/// The terms that have been read so far.
#[derive(Default)]
struct Builder {
    conditions: Vec<DiskCondition>,
    order: Option<PickOrder>,
    index: Option<usize>,
    /// Those keys among them that a rule can have only once.
    single_keys: Vec<String>,
}

impl Builder {
    fn add(&mut self, term: &Term) -> Result<(), String> {
        let Term { key, operator, value, .. } = term;
        let property = TextProperty::from_word(key);
        let is_single = ["type", "transport", "pick", "index"].contains(&key.as_str());
        if property.is_none() && !is_single && key != "size" {
            return Err(format!("a disk rule has no key {key:?}, only {KEYS}"));
        }
        if value.is_empty() {
            return Err(format!("{key} has nothing after the {}", operator.word()));
        }
        if *operator != Comparison::Equal && key != "size" {
            return Err(format!("{key} takes =; only size takes {}", operator.word()));
        }
        if is_single {
            if self.single_keys.contains(key) {
                return Err(format!("a rule can have {key} only once"));
            }
            self.single_keys.push(key.clone());
        }

        match (property, key.as_str()) {
            (Some(TextProperty::Path), _) => self.conditions.push(path_condition(value)?),
            (Some(property), _) => {
                self.conditions.push(DiskCondition::Text(property, (*value).to_owned()));
            }
            (None, "size") => self.conditions.push(DiskCondition::Size(*operator, value.parse()?)),
            (None, "type") => self.conditions.push(DiskCondition::Type(term.keyword()?)),
            (None, "transport") => self.conditions.push(DiskCondition::Transport(term.keyword()?)),
            (None, "pick") => self.order = Some(term.keyword()?),
            (None, _) => {
                let invalid = |_| format!("index is a whole number from 0, and not {value:?}");
                self.index = Some(value.parse().map_err(invalid)?);
            }
        }
        Ok(())
    }
}

/// `path=…`, which is about a slot. The kernel's names for disks change from boot to boot.
fn path_condition(value: &str) -> Result<DiskCondition, String> {
    let slot = value.strip_prefix(UDEV_PATHS).unwrap_or(value);
    if slot.starts_with("/dev/") {
        return Err(format!(
            "path takes a name from {UDEV_PATHS}, such as pci-0000:3b:00.0-*; to name a device, \
             write its path with no key"
        ));
    }
    Ok(DiskCondition::Text(TextProperty::Path, slot.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conditions(text: &str) -> Vec<String> {
        let rule: DiskRule = text.parse().unwrap();
        rule.conditions().iter().map(ToString::to_string).collect()
    }

    #[test]
    fn conditions_take_any_case_and_spacing() {
        let text = "Type = SSD & size >= 200G&size<2Ti&transport=sata&index=1&PICK=largest";
        assert_eq!(conditions(text), ["type=ssd", "size>=200G", "size<2Ti", "transport=sata"]);
        let pick = text.parse::<DiskRule>().unwrap().pick();
        assert_eq!(pick, Some(Pick { order: PickOrder::Largest, index: 1 }));
    }

    #[test]
    fn an_ampersand_is_text_unless_a_condition_follows_it_outside_quotes() {
        assert_eq!(conditions("model=AT&T Flash"), ["model=AT&T Flash"]);
        assert_eq!(conditions("model=R & D&size>1T"), ["model=R & D", "size>1T"]);
        assert_eq!(conditions("serial=\"a&b=c\"&type=hdd"), ["serial=a&b=c", "type=hdd"]);
        assert_eq!(conditions("model=3.5\" Disk&type=hdd"), ["model=3.5\" Disk", "type=hdd"]);
        assert_eq!(conditions("serial==a<b&"), ["serial==a<b&"]);
    }

    #[test]
    fn a_path_may_be_udevs_whole_link() {
        assert_eq!(conditions("path=/dev/disk/by-path/pci-*-ata-1"), ["path=pci-*-ata-1"]);
    }

    #[test]
    fn each_mistake_has_its_reason() {
        for (text, reason) in [
            ("model=a&sixe>1T", "no key \"sixe\""),
            ("model=a&type!=hdd", "no key \"type!\""),
            ("type=flash", "type is one of ssd, hdd, nvme"),
            ("type=ssd,size>1T", "type is one of"),
            ("type=ssd&", "between two conditions"),
            ("type=ssd&&size>1T", "between two conditions"),
            ("type=ssd&smallest", "\"smallest\" is not a condition"),
            ("type=ssd&type=hdd", "only once"),
            ("size>=200", "with a unit"),
            ("size>", "nothing after the >"),
            ("serial=\"\"", "nothing after the ="),
            ("serial>=a", "only size takes >="),
            ("index=1", "index needs pick"),
            ("pick=smallest&index=-1", "whole number"),
            ("path=/dev/sda", "with no key"),
        ] {
            let error = text.parse::<DiskRule>().unwrap_err();
            assert!(error.contains(reason), "{text}: {error}");
        }
    }
}
