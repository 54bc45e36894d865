//! The contract as data, in the form that `--describe` prints.

use serde::{Deserialize, Serialize};

use crate::constraint::Constraint;
use crate::kind::ValueKind;
use crate::role::{Purpose, Role};
use crate::values;

/// All that other programs may know of an action.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Contract {
    /// The action's name, which is also the last part of its image's name.
    pub name: String,
    /// One sentence on what it does.
    #[serde(default)]
    pub about: Option<String>,
    /// The example at the end of its `--help`.
    #[serde(default)]
    pub example: Option<String>,
    /// Its settings, in the order of its `--help`.
    pub settings: Vec<Setting>,
    /// What it does and needs.
    #[serde(default)]
    pub roles: Vec<Role>,
    /// Which settings require or exclude each other.
    #[serde(default)]
    pub constraints: Vec<Constraint>,
}

/// One variable, and the flag that stands for it.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Setting {
    /// The environment variable.
    pub variable: String,
    /// The flag, without its dashes.
    pub flag: Option<String>,
    /// A rough form of `kind`, for programs that need no more: `bool`, `seconds`, `number`,
    /// `choice` or `text`.
    #[serde(rename = "type")]
    pub rough_kind: String,
    /// Whether the action fails without it.
    pub required: bool,
    /// The value that is used if it is not set.
    pub default: Option<String>,
    /// The values that it takes, if they are few.
    pub choices: Vec<String>,
    /// Its line in `--help`.
    pub help: Option<String>,
    /// How its value is read.
    pub kind: ValueKind,
    /// Whether it takes several such values, separated by commas or white space.
    pub is_list: bool,
    /// Whether white space around the value is part of it. Otherwise that is trimmed.
    pub is_verbatim: bool,
    /// Whether a value that cannot be read means the default, and not a failure.
    pub is_lenient: bool,
    /// Further spellings of `choices`, which are not advertised.
    pub choice_aliases: Vec<String>,
    /// Whether a choice must be spelt in the case of `choices`.
    pub is_case_sensitive: bool,
    /// The limits of an integer.
    pub range: Option<IntegerRange>,
    /// What it is for.
    pub purpose: Option<Purpose>,
}

/// The least and the greatest value of an integer setting.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct IntegerRange {
    /// The least value.
    pub min: i64,
    /// The greatest value.
    pub max: u64,
}

impl Setting {
    /// How many values `text` gives the setting, as a [`Constraint`] counts them. `text` is not
    /// empty.
    pub fn item_count(&self, text: &str) -> usize {
        if self.is_list {
            values::list_items(text).count()
        } else if self.kind == ValueKind::Boolean {
            usize::from(values::boolean(text) == Ok(true))
        } else {
            1
        }
    }
}

impl Contract {
    /// Whether the action has `role`.
    pub fn has_role(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    /// The setting that is read from `variable`.
    pub fn setting(&self, variable: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.variable == variable)
    }

    /// The setting that serves `purpose`.
    pub fn setting_for(&self, purpose: Purpose) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.purpose == Some(purpose))
    }

    /// Finds the mistakes in a declaration that the compiler cannot see.
    pub fn validate(&self) -> Result<(), String> {
        let name = &self.name;
        for constraint in &self.constraints {
            if constraint.requirement.variables().is_empty() {
                return Err(format!("a constraint of {name} names no setting"));
            }
            let mut variables = constraint.variables();
            if let Some(unknown) = variables.find(|variable| self.setting(variable).is_none()) {
                return Err(format!("a constraint of {name} names {unknown}, which is no setting"));
            }
        }
        for setting in &self.settings {
            let variable = &setting.variable;
            if variable.is_empty() {
                return Err(format!("a setting of {name} has no variable; give it `env`"));
            }
            let first_with_purpose = setting.purpose.and_then(|purpose| self.setting_for(purpose));
            if let Some(first) = first_with_purpose.filter(|first| first.variable != *variable) {
                return Err(format!("{name} gives {} and {variable} one purpose", first.variable));
            }
        }
        Ok(())
    }
}
