//! The functions that templates can call: Go's, Sprig's and Tinkerbell's.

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
mod tinkerbell;
mod words;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use self::arguments::Argument;
use self::arguments::Arguments;
use crate::go::{Cause, Fault, Result, Value};
use crate::spelling;

/// A function's names, its parameters as [`Arguments::check`] spells them, and its body.
type Function = (&'static str, &'static str, fn(&Arguments) -> Result<Value>);

const TABLES: [&[Function]; 11] = [
    builtin::FUNCTIONS,
    defaults::FUNCTIONS,
    dicts::FUNCTIONS,
    encoding::FUNCTIONS,
    lists::FUNCTIONS,
    math::FUNCTIONS,
    paths::FUNCTIONS,
    patterns::FUNCTIONS,
    strings::FUNCTIONS,
    tinkerbell::FUNCTIONS,
    words::FUNCTIONS,
];

static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
    let named =
        |function: &'static Function| function.0.split(' ').map(move |name| (name, function));
    TABLES.into_iter().flatten().flat_map(named).collect()
});

/// Sprig's functions that Tinkerbell has and tinplate does not.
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

/// The fault of naming a function that Tinkerbell does not have.
pub fn undefined(name: &str) -> Option<Fault> {
    if BY_NAME.contains_key(name) || is_among(LACKING, name) {
        return None;
    }
    if is_among(WITHDRAWN, name) {
        return Some(Cause::Withdrawn.because(format!(
            "Tinkerbell has had no function {name} since v0.25; give the value in the Hardware or \
             the hardwareMap"
        )));
    }
    let advice = match spelling::closest(name, BY_NAME.keys().copied()) {
        _ if is_among("include lookup required toToml tpl", name) => {
            "it is Helm's, so do without".into()
        }
        Some(meant) => format!("write {meant}"),
        None => format!("write .{name} for data, or \"{name}\" for text"),
    };
    Some(Cause::Syntax.because(format!("Tinkerbell has no function {name}; {advice}")))
}

/// Whether the function changes the map that it is given.
pub fn changes_its_argument(name: &str) -> bool {
    matches!(
        name,
        "set" | "unset" | "merge" | "mustMerge" | "mergeOverwrite" | "mustMergeOverwrite"
    )
}

pub fn call(name: &str, arguments: Vec<Argument>) -> Result<Value> {
    let Some((_, parameters, body)) = BY_NAME.get(name) else {
        if is_among(LACKING, name) {
            return Err(Cause::Limit.because(format!("Sprig's function {name} is not built in")));
        }
        // The parser has reported it.
        return Ok(Value::Unknown);
    };
    let is_constant = name != "fail" && arguments.iter().all(|argument| argument.is_literal);
    Arguments::check(parameters, arguments).and_then(|checked| body(&checked)).map_err(|fault| {
        let cause =
            if is_constant && fault.cause == Cause::Data { Cause::Syntax } else { fault.cause };
        cause.because(format!("{name}: {}", fault.message))
    })
}

/// A failure that depends on the values that a function was given.
fn refuse<T>(problem: impl Into<String>) -> Result<T> {
    Err(Cause::Data.because(problem))
}

fn text(text: impl AsRef<str>) -> Result<Value> {
    Ok(text.as_ref().into())
}
