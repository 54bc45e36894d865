//! The command away from the checkout: as an installed binary, and as packages.

use std::path::Path;

use tinplate_rig::{Finished, needs, paths, talos};

use crate::checkout;
use crate::docker::Image;
use crate::fixture::Fixture;
use crate::workflow::{Step, template};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The command's crate and those that it needs, by their folders in `crates/`.
fn published_crates() -> Vec<String> {
    let mut folders = vec!["tinplate".to_owned()];
    folders.extend(checkout::all_dependencies("crates/tinplate"));
    folders
}

/// The name of the package in `folder`.
fn package(folder: &str) -> String {
    if folder == "tinplate" { folder.into() } else { format!("tinplate-{folder}") }
}

/// Puts the command in `prefix/bin`, and gives a registry of which Docker has no image.
fn install(fixture: &Fixture) -> String {
    let built = paths::built("tinplate").unwrap();
    fixture.sh(&format!("mkdir empty; install -D {built:?} prefix/bin/tinplate"));
    // The end of the scratch directory's name is random.
    fixture.sh("echo ${PWD##*-}.test").to_lowercase()
}

/// Runs `script` in a directory of its own, as a user whose home is in the fixture.
fn as_user(fixture: &Fixture, script: &str) -> Finished {
    let user = "unset XDG_DATA_HOME TINPLATE_IMAGES
        export HOME=$PWD/home TINPLATE_CACHE=$PWD/cache PATH=$PWD/prefix/bin:$PATH";
    fixture.shell(&format!("exec 2>&1; {user}; cd empty; {script}")).output().into()
}

#[track_caller]
fn assert_succeeded_with(finished: &Finished, texts: &[&str]) {
    finished.assert_succeeded();
    finished.assert_logged(texts);
}

/// Writes `wait.yaml`, whose one action asks the stand-in server, and gives its image.
fn waiting_template(fixture: &Fixture, registry: &str) -> String {
    let image = format!("{registry}/tinplate/wait-for-endpoint:1");
    let settings = "environment: {ENDPOINT: 'http://192.0.2.1:7080/2009-04-04/user-data'}";
    fixture.put("empty/wait.yaml", template(&[Step::new(&image, settings)]));
    image
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_installed_command_names_the_missing_images_and_then_finds_them_in_its_prefix() {
    let fixture = &Fixture::new();
    if !needs::docker() {
        return;
    }
    let registry = install(fixture);
    let written = as_user(
        fixture,
        &format!("tinplate new talos --registry {registry} --tag 7 >a.yaml; tinplate lint a.yaml"),
    );
    assert_succeeded_with(&written, &["0 errors"]);
    let run = format!("tinplate run a.yaml --image {:?}", talos::image().unwrap());
    for options in ["--privileged", "--vm"] {
        let finished = as_user(fixture, &format!("{run} {options}"));
        finished.assert_logged(&[
            "bootargs, image2disk, kexec",
            "/home/.local/share/tinplate/images",
            "/prefix/share/tinplate/images",
            &format!("checkout of tinplate {VERSION}"),
            "cargo xtask dist",
            &format!("docker pull {registry}/tinplate/kexec:7"),
        ]);
        finished.assert_failed_with(&["--images"]);
    }
    fixture.sh(&format!("install -D -t prefix/share/tinplate/images {:?}/*.tar", paths::tested()));
    assert_succeeded_with(
        &as_user(fixture, &format!("{run} --privileged")),
        &["wrote", "Workflow SUCCESS"],
    );
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn a_docker_that_cannot_be_asked_is_not_said_to_lack_the_images() {
    let fixture = &Fixture::new();
    waiting_template(fixture, &install(fixture));
    fixture.put(
        "empty/other.yaml",
        template(&[Step::new("images.test/other:1", "environment: {A: b}")]),
    );
    for (file, advice) in [("wait.yaml", "--images"), ("other.yaml", "--load")] {
        let finished = as_user(
            fixture,
            &format!("DOCKER_HOST=unix://$PWD/stopped.sock tinplate run --vm {file}"),
        );
        finished.assert_logged(&["cannot ask this host's Docker", "stopped.sock"]);
        finished.assert_failed_with(&[advice]);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_cp_that_the_error_advises_puts_the_images_where_they_are_found() {
    let fixture = &Fixture::new();
    if !needs::docker() {
        return;
    }
    waiting_template(fixture, &install(fixture));
    let run = "XDG_DATA_HOME=\"$HOME/it's data\" tinplate run wait.yaml";
    let advice = as_user(fixture, run).log;
    let copy = advice.lines().find(|line| line.contains(" cp ")).unwrap();
    fixture.sh(&format!(
        "mkdir -p checkout/target/dist; cd checkout; ln -s {:?} target/dist/amd64; {copy}",
        paths::tested()
    ));
    assert!(fixture.path("home/it's data/tinplate/images/kexec.tar").is_file());
    assert_succeeded_with(&as_user(fixture, run), &["Workflow SUCCESS"]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_installed_command_takes_a_pulled_image_from_docker_and_leaves_it_there() {
    let fixture = &Fixture::new();
    if !needs::docker() {
        return;
    }
    let image = Image::named(fixture, &waiting_template(fixture, &install(fixture)));
    let import = format!("docker import -c 'ENTRYPOINT [\"/wait-for-endpoint\"]' - {}", image.name);
    fixture.sh(&format!("tar -c -C {:?} wait-for-endpoint | {import}", paths::tested()));
    assert_succeeded_with(
        &as_user(fixture, "tinplate run wait.yaml"),
        &["from this host's Docker", "Workflow SUCCESS"],
    );
    fixture.sh(&format!("docker image inspect {}", image.name));
}

/// The files of the checkout that went into the command, from the list that cargo leaves beside it.
fn sources_of_the_command() -> Vec<String> {
    let dep_info = paths::built("tinplate").unwrap().with_extension("d");
    // The file is a rule for make: the target, a colon, and paths with their spaces escaped.
    let rule = std::fs::read_to_string(dep_info).unwrap();
    let (_, prerequisites) = rule.split_once(": ").unwrap();
    // A NUL, which no path holds, keeps an escaped space from splitting its path.
    let prerequisites = prerequisites.replace("\\ ", "\0");
    let sources = prerequisites.split_whitespace().map(|path| path.replace('\0', " "));
    // What build scripts generate lies in the target directory.
    let generated = paths::debug_directory().unwrap();
    sources.filter(|path| !Path::new(path).starts_with(&generated)).collect()
}

/// Building the packages takes minutes, so they are held against cargo's list of the files
/// that went into the command.
#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_packages_hold_every_file_that_the_command_is_built_from() {
    let fixture = &Fixture::new();
    let crates = published_crates();
    let packages: Vec<_> = crates.iter().map(|folder| package(folder)).collect();
    let packages = packages.join(" --package ");
    fixture.sh(&format!(
        "{:?} package --locked --offline --allow-dirty --no-verify --target-dir . --manifest-path {:?} --package {packages}
             for crate in package/*.crate; do tar -xf $crate; done",
        env!("CARGO"), paths::workspace("Cargo.toml")
    ));
    let sources = sources_of_the_command();
    assert!(sources.iter().any(|path| path.ends_with("talos-cluster.yaml")), "{sources:?}");
    for source in sources {
        let packaged = crates.iter().find_map(|folder| {
            let inside =
                Path::new(&source).strip_prefix(paths::workspace("crates").join(folder)).ok()?;
            Some(fixture.path(&format!("{}-{VERSION}", package(folder))).join(inside))
        });
        let packaged =
            packaged.unwrap_or_else(|| panic!("{source} is outside the packaged crates"));
        fixture.sh(&format!("diff -r {source:?} {packaged:?}"));
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_templates_are_built_in_from_a_package_and_from_a_checkout_without_links() {
    let fixture = &Fixture::new();
    let script = paths::workspace("crates/tinplate/build.rs");
    let templates = paths::workspace("templates");
    // Where git cannot make symbolic links, it writes a file that holds the link's target.
    fixture.sh(&format!(
        "{:?} --edition 2024 -o build {script:?}
             mkdir -p {{package,checkout/crates/tinplate}}/src/new; cp -r {templates:?} package; cp -r {templates:?} checkout
             printf ../../templates >checkout/crates/tinplate/templates",
        Path::new(env!("CARGO")).with_file_name("rustc")
    ));
    for folder in ["package", "checkout/crates/tinplate"] {
        let output = fixture.sh(&format!(
            "cd {folder}; OUT_DIR=. {:?}; grep -q 'name: flatcar' templates.rs",
            fixture.path("build")
        ));
        let included = output
            .lines()
            .find_map(|line| line.strip_prefix("cargo::rustc-env=TEMPLATES="))
            .unwrap();
        assert!(
            fixture.path(&format!("{folder}/src/new/{included}/cluster-api")).is_dir(),
            "{output}"
        );
    }
}
