//! Settings that require or exclude each other.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A rule on which settings are set together.
///
/// A setting counts as set if it is not empty. A boolean must also be true, and a list must have an
/// item.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Constraint {
    /// What must hold.
    #[serde(flatten)]
    pub requirement: Requirement,
    /// What to do if it does not, as a clause that follows a semicolon.
    #[serde(default)]
    pub advice: String,
    /// Whether the action checks it in the course of its work, because on some machines it has
    /// nothing to do. All other constraints are checked before the action starts.
    #[serde(default)]
    pub is_checked_late: bool,
}

/// What a [`Constraint`] demands. Where there are alternatives, the first is the one to suggest.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Requirement {
    /// At least one of these is set.
    AnyOf(Vec<String>),
    /// At most one of these is set.
    AtMostOneOf(Vec<String>),
    /// If one setting is set, so is at least one of some others.
    Requires {
        /// The setting that needs another.
        setting: String,
        /// How many items it must have for that to apply. It is 1 for all but lists.
        from_items: usize,
        /// The settings of which it needs one.
        any_of: Vec<String>,
    },
    /// This is not set. The action reads it only to say that it is not supported.
    Unsupported(String),
}

impl Requirement {
    /// The settings that the demand is made of.
    pub fn variables(&self) -> &[String] {
        match self {
            Self::AnyOf(variables)
            | Self::AtMostOneOf(variables)
            | Self::Requires { any_of: variables, .. } => variables,
            Self::Unsupported(variable) => std::slice::from_ref(variable),
        }
    }
}

fn owned(variables: &[&str]) -> Vec<String> {
    variables.iter().map(|variable| (*variable).to_owned()).collect()
}

impl Constraint {
    fn new(requirement: Requirement, advice: &str) -> Self {
        Self { requirement, advice: advice.to_owned(), is_checked_late: false }
    }

    /// At least one of `variables` must be set.
    pub fn any_of(variables: &[&str], advice: &str) -> Self {
        Self::new(Requirement::AnyOf(owned(variables)), advice)
    }

    /// At most one of `variables` may be set.
    pub fn at_most_one_of(variables: &[&str]) -> Self {
        Self::new(Requirement::AtMostOneOf(owned(variables)), "")
    }

    /// If `setting` is set, one of `any_of` must be.
    pub fn requires(setting: &str, any_of: &[&str], advice: &str) -> Self {
        let setting = setting.to_owned();
        Self::new(Requirement::Requires { setting, from_items: 1, any_of: owned(any_of) }, advice)
    }

    /// If the list `setting` has several items, one of `any_of` must be set.
    pub fn several_require(setting: &str, any_of: &[&str], advice: &str) -> Self {
        let setting = setting.to_owned();
        Self::new(Requirement::Requires { setting, from_items: 2, any_of: owned(any_of) }, advice)
    }

    /// `variable` must not be set.
    pub fn unsupported(variable: &str, advice: &str) -> Self {
        Self::new(Requirement::Unsupported(variable.to_owned()), advice)
    }

    /// Leaves the check to the action's own code. Lint still reports a violation.
    pub fn checked_late(self) -> Self {
        Self { is_checked_late: true, ..self }
    }

    /// Every setting that it names.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        let condition = match &self.requirement {
            Requirement::Requires { setting, .. } => Some(setting),
            _ => None,
        };
        self.requirement.variables().iter().chain(condition).map(String::as_str)
    }

    /// Checks it. `item_count` gives the number of values that a variable has, and 0 if it is not
    /// set.
    pub fn check(&self, item_count: &dyn Fn(&str) -> usize) -> Result<(), Violation<'_>> {
        let variables = self.requirement.variables();
        let set_count = variables.iter().filter(|variable| item_count(variable) > 0).count();
        let holds = match &self.requirement {
            Requirement::AnyOf(_) => set_count > 0,
            Requirement::AtMostOneOf(_) => set_count <= 1,
            Requirement::Requires { setting, from_items, .. } => {
                item_count(setting) < *from_items || set_count > 0
            }
            Requirement::Unsupported(_) => set_count == 0,
        };
        if holds { Ok(()) } else { Err(Violation(self)) }
    }
}

/// A constraint that does not hold. It displays as the action's error message.
#[derive(Debug)]
pub struct Violation<'a>(pub &'a Constraint);

impl fmt::Display for Violation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Constraint { requirement, advice, .. } = self.0;
        let suggested = requirement.variables().first().map_or("", String::as_str);
        match requirement {
            // Advice says when the others serve. Without any, they are simply listed.
            Requirement::AnyOf(variables) if advice.is_empty() => {
                write!(f, "{} must be set; --help has an example", variables.join(" or "))?;
            }
            Requirement::AnyOf(_) => write!(f, "{suggested} must be set")?,
            Requirement::AtMostOneOf(variables) => {
                write!(f, "set only one of {}", variables.join(", "))?;
            }
            Requirement::Requires { setting, from_items: 1, .. } => {
                write!(f, "{setting} needs {suggested}")?;
            }
            Requirement::Requires { setting, .. } => {
                write!(f, "with several {setting}, {suggested} must be set")?;
            }
            Requirement::Unsupported(variable) => write!(f, "{variable} is not supported")?,
        }
        if !advice.is_empty() {
            write!(f, "; {advice}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The error for settings of which each name in `set` adds one item.
    fn error(constraint: &Constraint, set: &[&str]) -> Option<String> {
        let item_count = |variable: &str| set.iter().filter(|name| **name == variable).count();
        constraint.check(&item_count).err().map(|violation| violation.to_string())
    }

    #[test]
    fn any_of_needs_one_and_suggests_the_first() {
        let constraint = Constraint::any_of(&["A", "B"], "or set B");
        assert_eq!(error(&constraint, &[]).unwrap(), "A must be set; or set B");
        assert_eq!(error(&constraint, &["B"]), None);
    }

    #[test]
    fn at_most_one_of_allows_none_and_refuses_two() {
        let constraint = Constraint::at_most_one_of(&["A", "B", "C"]);
        assert_eq!(error(&constraint, &[]), None);
        assert_eq!(error(&constraint, &["C"]), None);
        assert_eq!(error(&constraint, &["A", "C"]).unwrap(), "set only one of A, B, C");
    }

    #[test]
    fn a_requirement_applies_only_if_its_setting_is_set() {
        let constraint = Constraint::requires("A", &["B"], "set both");
        assert_eq!(error(&constraint, &[]), None);
        assert_eq!(error(&constraint, &["A", "B"]), None);
        assert_eq!(error(&constraint, &["A"]).unwrap(), "A needs B; set both");
    }

    #[test]
    fn a_list_may_need_another_setting_only_from_its_second_item() {
        let constraint = Constraint::several_require("A", &["B"], "");
        assert_eq!(error(&constraint, &["A"]), None);
        assert_eq!(error(&constraint, &["A", "A"]).unwrap(), "with several A, B must be set");
    }

    #[test]
    fn an_unsupported_setting_may_only_be_left_unset() {
        let constraint = Constraint::unsupported("A", "use B");
        assert_eq!(error(&constraint, &[]), None);
        assert_eq!(error(&constraint, &["A"]).unwrap(), "A is not supported; use B");
    }
}
