//! The two Talos templates from end to end, with the simulator as the installed system.

use tinplate_rig::{needs, paths, talos};

use crate::vm::{hardware, run};

fn shipped(name: &str) -> String {
    std::fs::read_to_string(paths::workspace("templates").join(name)).unwrap()
}

rig_tests! {
    fn the_talos_template_boots_from_nvme_under_cgroup_v1_and_the_node_takes_the_user_data(bench) {
        let site = site!(bench, &[]);
        let config = site.text("controlplane.yaml") + "# é\n";
        hardware(bench, &["/dev/vda"], &config);
        bench.put("config", config);
        let digest = bench.sh("md5sum <config | cut -c -32");
        let options = format!(
            "--hardware hardware.json --disk-bus nvme --cgroup v1 --console --disk disk --image {:?} --expect 'phase Preparing' <<<'echoed by the tty'",
            talos::image().unwrap()
        );
        let finished = site.checked(run(bench, &shipped("talos.yaml"), &options));
        finished.assert_succeeded();
        finished.assert_logged(&[
            "tinplate installer", "wrote", "/dev/nvme0n1", "Workflow SUCCESS", "Starting new kernel", talos::COMMAND_LINE,
            "talos.config=http://192.0.2.1", &digest, "took its config", "takes your lines", "echoed by the tty",
        ]);
        assert!(bench.sh("sgdisk -v disk").starts_with("No problems found"));
    }

    fn the_standalone_template_takes_a_blank_machine_to_a_cluster(bench) {
        let site = site!(bench, &[]);
        if !needs::docker() {
            return;
        }
        site.generate("https://192.0.2.10:6443 -o config; mkdir output");
        let options = format!(
            "--volume /srv/talos/config=config --volume /srv/talos/output=output --image {:?} --expect 'founded a cluster' --boot-timeout 600",
            talos::image().unwrap()
        );
        let finished = site.checked(run(bench, &shipped("talos-standalone.yaml"), &options));
        finished.assert_succeeded();
        finished.assert_logged(&["on the worker talos-52:54:00:12:34:56", "Starting new kernel", "leaves maintenance", "is healthy", "Workflow SUCCESS"]);
        let info = site.sh("talosctl --talosconfig output/talosconfig config info");
        assert!(info.contains("192.0.2.10") && info.contains("os:admin"), "{info}");
        assert!(site.text("output/kubeconfig").contains("https://192.0.2.10:6443"));
    }

    /// kexec finds the UKI on the FAT partition, which needs no mount.
    fn without_a_machine_the_standalone_template_meets_a_simulated_node(bench) {
        let site = site!(bench, &[]);
        if !needs::docker() {
            return;
        }
        site.generate("https://192.0.2.10:6443 -o config");
        let options = format!("--volume /srv/talos/config=config --image {:?}", talos::image().unwrap());
        let finished = site.checked(crate::local::run(bench, &shipped("talos-standalone.yaml"), &options));
        finished.assert_succeeded();
        finished.assert_logged(&["/srv/talos/output is an empty one", "\"jump\":\"kexec\"", "leaves maintenance", "is healthy", "Workflow SUCCESS"]);
    }

    fn the_compose_file_runs_the_worker_that_the_template_names(bench) {
        let found = bench.run("docker compose version >/dev/null 2>&1 && echo docker compose || command -v docker-compose");
        if !needs::have("Docker Compose", found.is_ok()) {
            return;
        }
        let file = paths::workspace("templates/talos-standalone/compose.yaml");
        let compose = format!("{} -f {file:?} config", found.unwrap());
        let config = bench.sh(&format!("MACHINE=52:54:00:12:34:56 TINKERBELL=192.0.2.1:42113 {compose}"));
        let workflow = bench.sh(&format!("{:?} render {:?}", paths::built("tinplate").unwrap(), paths::workspace("templates/talos-standalone.yaml")));
        for shared in ["talos-52:54:00:12:34:56", "/srv/talos/config", "/srv/talos/output"] {
            assert!(config.contains(shared) && workflow.contains(shared), "{shared}:\n{config}");
        }
        assert!(bench.run(&compose).is_err());
    }
}
