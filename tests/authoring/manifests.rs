//! What `tinplate new` prints, given to talosctl and to an API server.

use std::process::Command;

use tinplate_rig::kubernetes::Cluster;
use tinplate_rig::{conda, manifests, paths};
use tinplate_vm::process::{output, shell_quote};
use tinplate_yaml::Node;

use crate::fixture::Fixture;

/// What `tinplate new` prints for `arguments`.
fn new(arguments: &str) -> String {
    output(Command::new(paths::built("tinplate").unwrap()).arg("new").args(arguments.split(' ')))
        .unwrap()
}

/// As much of Tinkerbell's Template CRD as the test needs. `cargo xtask crds` uses the real ones.
const DEFINITION: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: templates.tinkerbell.org}
spec:
  group: tinkerbell.org
  scope: Namespaced
  names: {kind: Template, plural: templates}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {data: {type: string}}}
";

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn talosctl_accepts_each_role_only_with_its_patches() {
    let fixture = &Fixture::new();
    let Some(programs) = conda::programs(&["talosctl=1.12.6"]).unwrap() else { return };
    let talosctl = shell_quote(programs.join("talosctl").display());
    fixture.sh(&format!("{talosctl} gen secrets"));
    for (options, interface) in [
        ("--vip 192.0.2.77", "physical: true"),
        ("--vip 192.0.2.77 --vip-interface eth1 --talos-version 1.9.5", "interface: eth1"),
    ] {
        let resources =
            tinplate_yaml::parse(&new(&format!("talos --as cluster {options}"))).unwrap();
        // Where a TalosControlPlane and a TalosConfigTemplate keep their config.
        let places = [["spec", "controlPlaneConfig", "controlplane"], ["spec", "template", "spec"]];
        let configs = resources
            .iter()
            .flat_map(|resource| places.iter().filter_map(|path| resource.at(path)));
        let mut roles = Vec::new();
        for config in configs.filter(|config| config.at(&["generateType"]).is_some()) {
            let [role, version] = ["generateType", "talosVersion"]
                .map(|key| config.at(&[key]).and_then(Node::text).unwrap());
            // Generates the config as the bootstrap provider does, with no install disk.
            let validate = |patches: &str| {
                fixture.run(&format!(
                "{talosctl} gen config c https://192.0.2.77:6443 --install-disk '' --with-secrets secrets.yaml \
                     --talos-version {version} --kubernetes-version 1.32.0 --with-docs=false --with-examples=false \
                     --output-types {role} --output config.yaml --force {patches}
                     {talosctl} validate --mode metal --config config.yaml"
            ))
            };
            let refusal = validate("").unwrap_err().to_string();
            assert!(refusal.contains("install disk or diskSelector"), "{refusal}");

            // The patches name the disk.
            let mut patches = String::new();
            for (index, patch) in
                config.at(&["strategicPatches"]).unwrap().items().iter().enumerate()
            {
                fixture.put(&format!("{index}.yaml"), patch.text().unwrap());
                patches += &format!(" --config-patch @{index}.yaml");
            }
            validate(&patches).unwrap();
            let made = fixture.sh("cat config.yaml");
            assert!(made.contains("provider-id: PROVIDER_ID"), "{role}");
            assert_eq!(
                made.contains("ip: 192.0.2.77") && made.contains(interface),
                role == "controlplane"
            );
            roles.push(role);
        }
        assert_eq!(roles, ["controlplane", "worker"]);
    }
}

#[test]
#[ignore = "needs the rig; run `cargo xtask test`"]
fn an_api_server_validates_strictly_and_gives_the_template_back() {
    let fixture = &Fixture::new();
    let Some(cluster) = Cluster::start(fixture).unwrap() else { return };
    fixture.put("definitions/template.yaml", DEFINITION);
    manifests::define(&cluster, &fixture.path("definitions")).unwrap();
    let manifest = new("talos --as resource --namespace default --name 007");
    let validate = |text: &str| {
        fixture.put("manifest.yaml", text);
        manifests::validate(&cluster, &fixture.path("manifest.yaml"))
            .map_err(|error| error.to_string())
    };
    assert!(
        validate(&manifest.replace("  data:", "  date:"))
            .unwrap_err()
            .contains("unknown field \"spec.date\"")
    );
    assert!(
        validate(&new("talos --as machine-template")).unwrap_err().contains("no matches for kind")
    );
    assert_eq!(validate(&manifest).unwrap(), ["template.tinkerbell.org/007"]);

    cluster.kubectl("create --filename manifest.yaml").unwrap();
    let tinplate = shell_quote(paths::built("tinplate").unwrap().display());
    let expected = fixture.sh(&format!("{tinplate} render manifest.yaml"));
    for format in ["yaml", "json"] {
        assert_eq!(
            cluster
                .kubectl(&format!("get templates --output {format} | {tinplate} render -"))
                .unwrap(),
            expected
        );
    }
}
