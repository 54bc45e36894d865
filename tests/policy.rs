//! The project's own configuration, under the programs that check such files.

use tinplate_rig::{Finished, conda, paths};

use crate::checkout;
use crate::fixture::Fixture;

/// Runs `script` in the checkout with the checkers on its path. `$WORK` is the fixture's directory.
fn check(fixture: &Fixture, script: &str) -> Option<Finished> {
    let packages = ["actionlint=1.7.12", "cargo-deny=0.19.0", "shellcheck=0.11.0"];
    let programs = conda::programs(&packages).unwrap()?;
    let script =
        format!("PATH={programs:?}:$PATH WORK=$PWD; cd {:?}; {script}", paths::workspace(""));
    Some(fixture.shell(&script).output().into())
}

/// Makes the file `changed`: a copy of `file` with a mistake, which shows that its checker can
/// fail.
fn changed(fixture: &Fixture, file: &str, from: &str, to: &str) {
    let text = checkout::read(file);
    assert!(text.contains(from), "{file} has no {from}");
    fixture.put("changed", text.replace(from, to));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn dependencies_keep_to_the_allowed_licences_versions_and_sources() {
    let fixture = &Fixture::new();
    let deny = |config| {
        check(
            fixture,
            &format!(
                "cargo-deny --locked check --deny warnings --config {config} bans licenses sources"
            ),
        )
    };
    let Some(finished) = deny("deny.toml") else { return };
    finished.assert_succeeded();
    changed(fixture, "deny.toml", "\"MIT\",", "");
    deny("$WORK/changed").unwrap().assert_logged(&["licenses FAILED"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_github_workflow_and_the_scripts_pass_their_linters() {
    let fixture = &Fixture::new();
    let Some(finished) =
        check(fixture, "actionlint .github/workflows/*; shellcheck .ci/run fuzz/run")
    else {
        return;
    };
    finished.assert_succeeded();
    changed(fixture, ".github/workflows/ci.yml", "needs: [lint,", "needs: [lints,");
    check(fixture, "actionlint - <$WORK/changed").unwrap().assert_logged(&["does not exist"]);
}
