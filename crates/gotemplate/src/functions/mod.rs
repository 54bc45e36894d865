//! The functions that templates can call: Go's, Sprig's and the host's.

mod arguments;
mod builtin;
mod defaults;
mod dicts;
mod encoding;
mod lists;
mod math;
mod paths;
mod patterns;
mod strings;
mod words;

use std::collections::HashMap;

pub(crate) use self::arguments::Argument;
pub use self::arguments::Arguments;
use crate::spelling;
use crate::{ErrorKind, Host, Result, TemplateError, Value};

/// A function's names, its parameters as [`Arguments::check`] spells them, and its body.
pub type Function = (&'static str, &'static str, fn(&Arguments) -> Result<Value>);

const TABLES: [&[Function]; 10] = [
    builtin::FUNCTIONS,
    defaults::FUNCTIONS,
    dicts::FUNCTIONS,
    encoding::FUNCTIONS,
    lists::FUNCTIONS,
    math::FUNCTIONS,
    paths::FUNCTIONS,
    patterns::FUNCTIONS,
    strings::FUNCTIONS,
    words::FUNCTIONS,
];

/// Sprig's functions that the host has and tinplate does not.
const LACKING: &str = "ago bcrypt buildCustomCert decryptAES derivePassword duration durationRound \
    encryptAES genCA genCAWithKey genPrivateKey genSelfSignedCert genSelfSignedCertWithKey \
    genSignedCert genSignedCertWithKey htpasswd mustDateModify mustToDate must_date_modify randInt \
    semver semverCompare shuffle toDate unixEpoch urlJoin urlParse";

/// Sprig's functions that depend on the clock, chance or the host.
const WITHDRAWN: &str = "date dateInZone dateModify date_in_zone date_modify env expandenv \
    getHostByName htmlDate htmlDateInZone now randAlpha randAlphaNum randAscii randBytes randNumeric \
    uuidv4";

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// Whether the function changes the map that it is given.
pub(crate) fn changes_its_argument(name: &str) -> bool {
    matches!(
        name,
        "set" | "unset" | "merge" | "mustMerge" | "mergeOverwrite" | "mustMergeOverwrite"
    )
}

pub(crate) struct FunctionTable {
    by_name: HashMap<&'static str, &'static Function>,
}

impl FunctionTable {
    pub fn new(host_functions: &'static [Function]) -> Self {
        let named =
            |function: &'static Function| function.0.split(' ').map(move |name| (name, function));
        Self {
            by_name: TABLES.into_iter().flatten().chain(host_functions).flat_map(named).collect(),
        }
    }

    /// The fault of naming a function that the host does not have.
    pub fn undefined(&self, host: &Host, name: &str) -> Option<TemplateError> {
        if self.by_name.contains_key(name) || is_among(LACKING, name) {
            return None;
        }
        if is_among(WITHDRAWN, name) {
            return Some(ErrorKind::Withdrawn.because((host.withdrawn_message)(name)));
        }
        let advice = match spelling::closest(name, self.by_name.keys().copied()) {
            _ if is_among("include lookup required toToml tpl", name) => {
                "it is Helm's, so do without".into()
            }
            Some(meant) => format!("write {meant}"),
            None => format!("write .{name} for data, or \"{name}\" for text"),
        };
        Some(ErrorKind::Syntax.because(format!("{} has no function {name}; {advice}", host.name)))
    }

    pub fn call(&self, name: &str, arguments: Vec<Argument>) -> Result<Value> {
        let Some((_, parameters, body)) = self.by_name.get(name) else {
            if is_among(LACKING, name) {
                return Err(
                    ErrorKind::Limit.because(format!("Sprig's function {name} is not built in"))
                );
            }
            // The parser has reported it.
            return Ok(Value::Unknown);
        };
        let is_constant = name != "fail" && arguments.iter().all(|argument| argument.is_literal);
        Arguments::check(parameters, arguments).and_then(|checked| body(&checked)).map_err(
            |fault| {
                let cause = if is_constant && fault.kind == ErrorKind::Data {
                    ErrorKind::Syntax
                } else {
                    fault.kind
                };
                cause.because(format!("{name}: {}", fault.message))
            },
        )
    }
}

/// A failure that depends on the values that a function was given.
pub fn refuse<T>(problem: impl Into<String>) -> Result<T> {
    Err(ErrorKind::Data.because(problem))
}

/// A string as the result of a function.
pub fn text(text: impl AsRef<str>) -> Result<Value> {
    Ok(text.as_ref().into())
}
