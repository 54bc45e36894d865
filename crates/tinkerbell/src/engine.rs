//! Go's template engine, set up as Tinkerbell sets it up.

use std::sync::LazyLock;

use tinplate_gotemplate::{Engine, Host};

use crate::functions::FUNCTIONS;
use crate::schema::SPEC;

/// Tinkerbell's limit on a rendered template.
const MAX_OUTPUT: usize = 256 << 10;

/// The engine that renders every template.
pub static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    Engine::new(Host {
        name: "Tinkerbell",
        functions: FUNCTIONS,
        max_output: MAX_OUTPUT,
        data_source: "the Hardware",
        path_example: "formatPartition \"/dev/sda\" 1",
        list_example: ".Hardware.Disks",
        withdrawn_message,
        find_field,
    })
});

fn withdrawn_message(function: &str) -> String {
    format!(
        "Tinkerbell has had no function {function} since v0.25; give the value in the Hardware or \
         the hardwareMap"
    )
}

/// The path from `.Hardware` to a nested field with this Go name. Of the fields at the top of
/// `spec` it has only some, so those are not suggested.
fn find_field(name: &str) -> Option<String> {
    let path = SPEC.path_to(name)?;
    let is_nested = path.matches('.').count() > 1;
    // `.Hardware.Disks` is a list of strings, so a template cannot reach the fields of `spec.disks`.
    let is_reachable = !path.starts_with(".Disks");
    (is_nested && is_reachable).then(|| format!(".Hardware{path}"))
}
