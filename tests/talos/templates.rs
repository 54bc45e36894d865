//! The two Talos templates from end to end, with the simulator as the installed system.

use tinplate_rig::{needs, paths, talos};

use super::site::Site;
use crate::checkout;
use crate::fixture::Fixture;
use crate::run_in_vm::run;
use crate::workflow::write_hardware;

/// A template in `templates/`.
fn shipped(name: &str) -> String {
    checkout::read(&format!("templates/{name}"))
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_talos_template_boots_from_nvme_under_cgroup_v1_and_the_node_takes_the_user_data() {
    let fixture = &Fixture::new();
    let Some(site) = Site::new(fixture, &[]) else { return };
    let config = site.text("controlplane.yaml") + "# é\n";
    write_hardware(fixture, &["/dev/vda"], &config);
    fixture.put("config", config);
    let digest = fixture.sh("md5sum <config | cut -c -32");
    let options = format!(
        "--hardware hardware.json --disk-bus nvme --cgroup v1 --console --disk disk --image {:?} --expect 'phase Preparing' <<<'echoed by the tty'",
        talos::image().unwrap()
    );
    let finished = site.assert_no_secrets(run(fixture, &shipped("talos.yaml"), &options));
    finished.assert_succeeded();
    finished.assert_logged(&[
        "tinplate installer",
        "wrote",
        "/dev/nvme0n1",
        "Workflow SUCCESS",
        "Starting new kernel",
        talos::COMMAND_LINE,
        "talos.config=http://192.0.2.1",
        &digest,
        "took its config",
        "takes your lines",
        "echoed by the tty",
    ]);
    assert!(fixture.sh("sgdisk -v disk").starts_with("No problems found"));
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_standalone_template_takes_a_blank_machine_to_a_cluster() {
    let fixture = &Fixture::new();
    let Some(site) = Site::new(fixture, &[]) else { return };
    if !needs::docker() {
        return;
    }
    site.generate_configs("https://192.0.2.10:6443 -o config; mkdir output");
    let options = format!(
        "--volume /srv/talos/config=config --volume /srv/talos/output=output --image {:?} --expect 'founded a cluster' --boot-timeout 600",
        talos::image().unwrap()
    );
    let finished =
        site.assert_no_secrets(run(fixture, &shipped("talos-standalone.yaml"), &options));
    finished.assert_succeeded();
    finished.assert_logged(&[
        "on the worker talos-52:54:00:12:34:56",
        "Starting new kernel",
        "leaves maintenance",
        "is healthy",
        "Workflow SUCCESS",
    ]);
    let info = site.sh("talosctl --talosconfig output/talosconfig config info");
    assert!(info.contains("192.0.2.10") && info.contains("os:admin"), "{info}");
    assert!(site.text("output/kubeconfig").contains("https://192.0.2.10:6443"));
}

/// kexec finds the UKI on the FAT partition, which needs no mount.
#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn without_a_machine_the_standalone_template_meets_a_simulated_node() {
    let fixture = &Fixture::new();
    let Some(site) = Site::new(fixture, &[]) else { return };
    if !needs::docker() {
        return;
    }
    site.generate_configs("https://192.0.2.10:6443 -o config");
    let options =
        format!("--volume /srv/talos/config=config --image {:?}", talos::image().unwrap());
    let finished = site.assert_no_secrets(crate::run_in_docker::run(
        fixture,
        &shipped("talos-standalone.yaml"),
        &options,
    ));
    finished.assert_succeeded();
    finished.assert_logged(&[
        "/srv/talos/output is an empty one",
        "\"jump\":\"kexec\"",
        "leaves maintenance",
        "is healthy",
        "Workflow SUCCESS",
    ]);
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn the_compose_file_runs_the_worker_that_the_template_names() {
    let fixture = &Fixture::new();
    let found = fixture.run("docker compose version >/dev/null 2>&1 && echo docker compose || command -v docker-compose");
    if !needs::have("Docker Compose", found.is_ok()) {
        return;
    }
    let file = paths::workspace("templates/talos-standalone/compose.yaml");
    let compose = format!("{} -f {file:?} config", found.unwrap());
    let config =
        fixture.sh(&format!("MACHINE=52:54:00:12:34:56 TINKERBELL=192.0.2.1:42113 {compose}"));
    let workflow = fixture.sh(&format!(
        "{:?} render {:?}",
        paths::built("tinplate").unwrap(),
        paths::workspace("templates/talos-standalone.yaml")
    ));
    for shared in ["talos-52:54:00:12:34:56", "/srv/talos/config", "/srv/talos/output"] {
        assert!(config.contains(shared) && workflow.contains(shared), "{shared}:\n{config}");
    }
    assert!(fixture.run(&compose).is_err());
}
