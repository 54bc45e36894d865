//! The project's own configuration, under the programs that check such files.

use tinplate_rig::{Finished, conda, paths};

use crate::bench::Bench;

/// Runs `script` in the checkout with the checkers on its path. `$WORK` is the bench's directory.
fn check(bench: &Bench, script: &str) -> Option<Finished> {
    let packages = ["actionlint=1.7.12", "cargo-deny=0.19.0", "shellcheck=0.11.0"];
    let programs = conda::programs(&packages).unwrap()?;
    let script =
        format!("PATH={programs:?}:$PATH WORK=$PWD; cd {:?}; {script}", paths::workspace(""));
    Some(bench.shell(&script).output().into())
}

fn changed(bench: &Bench, file: &str, from: &str, to: &str) {
    let text = std::fs::read_to_string(paths::workspace(file)).unwrap();
    assert!(text.contains(from), "{file} has no {from}");
    bench.put("changed", text.replace(from, to));
}

rig_tests! {
    fn dependencies_keep_to_the_allowed_licences_versions_and_sources(bench) {
        let deny = |config| check(bench, &format!("cargo-deny --locked check --deny warnings --config {config} bans licenses sources"));
        let Some(finished) = deny("deny.toml") else { return };
        finished.assert_succeeded();
        changed(bench, "deny.toml", "\"MIT\",", "");
        deny("$WORK/changed").unwrap().assert_logged(&["licenses FAILED"]);
    }

    fn the_github_workflow_and_the_scripts_pass_their_linters(bench) {
        let Some(finished) = check(bench, "actionlint .github/workflows/*; shellcheck .ci/run fuzz/run") else { return };
        finished.assert_succeeded();
        changed(bench, ".github/workflows/ci.yml", "needs: test", "needs: tests");
        check(bench, "actionlint - <$WORK/changed").unwrap().assert_logged(&["does not exist"]);
    }
}
