//! `cargo xtask push` to Debian's docker-registry, and what Docker then gets from it.

use tinplate_rig::{Finished, needs, paths};

use crate::checkout;
use crate::docker::Image;
use crate::fixture::Fixture;
use crate::registry;

/// Runs `cargo xtask push` with the Docker logins in the fixture's directory `docker`.
fn push(fixture: &Fixture, arguments: &str) -> Finished {
    let xtask = paths::built("xtask").unwrap();
    let archives = paths::tested_for(paths::MULTI);
    let script =
        format!("DOCKER_CONFIG=$PWD/docker {xtask:?} push --from {archives:?} {arguments}");
    fixture.shell(&script).output().into()
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn one_command_pushes_every_action_and_docker_pulls_amd64_and_arm64() {
    let fixture = &Fixture::new();
    if !crate::arm64::is_built() || !needs::docker() {
        return;
    }
    fixture.sh("htpasswd -cbB users user hunter2");
    let service = registry::start(fixture, "auth: {htpasswd: {realm: test, path: users}}");
    let host = format!("127.0.0.1:{}", service.port);
    let arguments = format!("{host}/lab/tinplate --tag tried --ca-file registry-ca.crt");
    let refused = push(fixture, &arguments);
    assert_eq!(refused.code, Some(1), "{}", refused.log);
    refused.assert_logged(&["0 of", "docker login"]);

    let docker = |arguments: &str| fixture.sh(&format!("docker --config docker {arguments}"));
    docker(&format!("login {host} --username user --password-stdin <<<hunter2"));
    let pushed = push(fixture, &arguments);
    pushed.assert_succeeded();
    let references: Vec<_> = pushed.log.lines().map(|line| line.split_once('@').unwrap()).collect();
    let actions = paths::actions().unwrap();
    assert_eq!(references.len(), actions.len());
    for (action, (name, digest)) in actions.iter().zip(references) {
        assert_eq!(name, format!("{host}/lab/tinplate/{action}:tried"));
        let archived = fixture.sh(&format!(
            "tar -xOf {:?} index.json",
            paths::tested_for(paths::MULTI).join(format!("{action}.tar"))
        ));
        assert!(archived.contains(digest), "{archived}");
        assert!(docker(&format!("pull {name}")).contains(digest));
        Image::named(fixture, name)
            .run("-e TEXT_LOGGING=maybe -e DRY_RUN=true")
            .assert_failed_with(&[action]);
    }

    let name = format!("{host}/lab/tinplate/kexec:tried");
    docker(&format!("pull --platform linux/arm64 {name}"));
    let description = Image::named(fixture, &name).description();
    let binary = fixture.sha256(paths::tested_for("arm64").join("kexec"));
    assert!(
        description.starts_with("arm64 ")
            && description.contains(&binary)
            && description.contains("image.title:kexec"),
        "{description}"
    );
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_manuals_loop_fills_a_registry_from_the_amd64_and_arm64_archives() {
    let fixture = &Fixture::new();
    if !crate::arm64::is_built() {
        return;
    }
    let service = registry::start(fixture, "");
    let host = format!("127.0.0.1:{}", service.port);
    let page = checkout::read("docs/images.md");
    let script = checkout::code_blocks(&page, "sh").find(|block| block.contains("oras")).unwrap();
    let script = script.replace("registry.example.com", &host);
    let index = fixture.sh(&format!(
        "export SSL_CERT_FILE=$PWD/registry-ca.crt HOME=$PWD VERSION={}
             cd {:?}; {{ {script} }} >&2
             oras manifest fetch {host}/tinplate/writefile:$VERSION",
        env!("CARGO_PKG_VERSION"),
        paths::tested_for(paths::MULTI)
    ));
    assert!(index.contains("\"amd64\"") && index.contains("\"arm64\""), "{index}");
}

/// Such a path would make the binary depend on where it was built.
#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn no_amd64_or_arm64_binary_holds_a_path_of_the_machine_that_built_it() {
    let fixture = &Fixture::new();
    if !crate::arm64::is_built() {
        return;
    }
    let dependencies = paths::cargo_home().unwrap().join("registry");
    let workspace = paths::workspace("");
    for arch in ["amd64", "arm64"] {
        // How many of the binaries hold `text`.
        let count = |text: &std::path::Path| {
            let found = fixture.sh(&format!(
                "grep -rlF --exclude '*.tar' {text:?} {:?} || [ $? = 1 ]",
                paths::tested_for(arch)
            ));
            found.lines().count()
        };
        assert_eq!(
            [&*dependencies, &workspace, "/rustlib/src/".as_ref()].map(count),
            [0; 3],
            "{arch}"
        );
        // Each has the neutral path instead, which also shows that the search works.
        assert_eq!(count("/cargo/registry".as_ref()), paths::actions().unwrap().len(), "{arch}");
    }
}
